//! Greedy CTC decoding into words. Each frame counts as its likeliest id, and a run of one id as one letter.

use latimer_speech::TimedWord;
use ndarray::ArrayView1;

use super::Alphabet;

/// A script without spaces has no delimiter, so a word also ends at a pause or at a length of
/// this many seconds.
const LONGEST_PAUSE: f64 = 1.0;
const LONGEST_WORD: f64 = 10.0;

#[derive(Debug)]
pub(super) struct GreedyDecoder<'a> {
    alphabet: &'a Alphabet,
    /// In seconds: the first frame's start, and a frame's length.
    origin: f64,
    frame_seconds: f64,
    frames: usize,
    last: Option<usize>,
    /// Whether the next word has a space before it.
    is_spaced: bool,
    word: Option<TimedWord>,
}

impl<'a> GreedyDecoder<'a> {
    pub(super) fn new(alphabet: &'a Alphabet, origin: f64, frame_seconds: f64) -> Self {
        Self { alphabet, origin, frame_seconds, frames: 0, last: None, is_spaced: true, word: None }
    }

    /// Takes the next frame's `logits`, and gives the word that it ends.
    pub(super) fn add(&mut self, logits: ArrayView1<'_, f32>) -> Option<TimedWord> {
        let (id, &best) = logits.iter().enumerate().min_by(|a, b| b.1.total_cmp(a.1))?;
        let [start, end] = [self.frames, self.frames + 1]
            .map(|frame| self.origin + frame as f64 * self.frame_seconds);
        self.frames += 1;
        let is_new = self.last.replace(id) != Some(id);
        let letter = &self.alphabet.letters[id];
        if *letter == self.alphabet.delimiter || letter == " " {
            self.is_spaced = true;
            return self.close();
        }
        let is_over = |word: &mut TimedWord| {
            start - word.end >= LONGEST_PAUSE || (is_new && start - word.start >= LONGEST_WORD)
        };
        let ended = self.word.take_if(is_over);
        if id != self.alphabet.blank {
            let word = self.word.get_or_insert_with(|| TimedWord {
                text: if std::mem::take(&mut self.is_spaced) { " " } else { "" }.into(),
                tokens: Vec::new(),
                start,
                end,
            });
            word.end = end;
            if is_new {
                word.text +=
                    &if self.alphabet.lowers_case { letter.to_lowercase() } else { letter.clone() };
                let total: f32 = logits.iter().map(|x| (x - best).exp()).sum();
                word.tokens.push((id as u32, total.recip()));
            }
        }
        ended
    }

    pub(super) fn close(&mut self) -> Option<TimedWord> {
        self.word.take()
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array1;

    use super::*;

    fn words(frames: &str) -> Vec<(String, f64, f64)> {
        let letters = Vec::from_iter("_|AL".chars().map(String::from));
        let alphabet = Alphabet { letters, blank: 0, delimiter: "|".into(), lowers_case: false };
        let mut decoder = GreedyDecoder::new(&alphabet, 0.0, 0.25);
        let one_hot =
            |letter| Array1::from_iter("_|AL".chars().map(|each| f32::from(each == letter)));
        let mut words =
            Vec::from_iter(frames.chars().filter_map(|letter| decoder.add(one_hot(letter).view())));
        words.extend(decoder.close());
        words.into_iter().map(|word| (word.text, word.start, word.end)).collect()
    }

    #[test]
    fn only_a_blank_doubles_a_letter() {
        assert_eq!(words("_AAL_LL|_|A"), [(" ALL".into(), 0.25, 1.75), (" A".into(), 2.5, 2.75)]);
    }

    #[test]
    fn a_pause_ends_a_word_without_making_a_space() {
        assert_eq!(words("A_____L"), [(" A".into(), 0.0, 0.25), ("L".into(), 1.5, 1.75)]);
    }
}
