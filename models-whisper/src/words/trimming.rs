//! Takes pauses out of words. The path through the audio gives every moment to some token, so a
//! word beside a pause comes out too long. The limits are those of Whisper's reference decoder.

use super::Phrase;
use latimer_speech::Word;

const STOPS: [&str; 6] = [".", "。", "!", "！", "?", "？"];
/// No speaker's usual word is taken to last longer than this, in seconds.
const SLOWEST: f64 = 0.7;
/// How far a word may reach past its phrase's timestamp before that is trusted instead.
const OVERHANG: f64 = 0.5;

/// How long a window's words last.
pub(super) struct Pace {
    usual: f64,
    longest: f64,
}

fn length(word: &Word) -> f64 {
    word.end - word.start
}

impl Pace {
    pub(super) fn of(phrases: &[Phrase]) -> Self {
        let words = phrases.iter().flat_map(|phrase| &phrase.words);
        let mut lengths: Vec<f64> =
            words.map(|(word, _)| length(word)).filter(|&length| length > 0.0).collect();
        lengths.sort_by(f64::total_cmp);
        let usual = match lengths.len() {
            0 => 0.0,
            count => f64::midpoint(lengths[(count - 1) / 2], lengths[count / 2]).min(SLOWEST),
        };
        Self { usual, longest: 2.0 * usual }
    }

    /// The pause after a sentence belongs neither to its full stop nor to the next word.
    pub(super) fn trim_at_stops(&self, phrases: &mut [Phrase]) {
        let mut after_stop = false;
        for (word, _) in phrases.iter_mut().flat_map(|phrase| &mut phrase.words) {
            let is_stop = STOPS.contains(&word.text.as_str());
            if is_stop {
                word.end = word.end.min(word.start + self.longest);
            } else if after_stop {
                self.keep_end(word);
            }
            after_stop = is_stop;
        }
    }

    /// Makes `phrase` and its words begin and end together, and none of them before `last_end`.
    pub(super) fn fit(&self, phrase: &mut Phrase, last_end: f64) {
        self.trim_after_pause(&mut phrase.words, last_end);
        let time = phrase.time.clone();
        if let Some((first, _)) = phrase.words.first_mut()
            && (first.start + OVERHANG..first.end).contains(&time.start)
        {
            first.start = time.start.min(first.end - self.usual);
        }
        if let Some((last, _)) = phrase.words.last_mut()
            && last.start < time.end
            && time.end + OVERHANG < last.end
        {
            last.end = time.end.max(last.start + self.usual);
        }
        let mut reached = last_end;
        for (word, _) in &mut phrase.words {
            word.start = word.start.max(reached);
            word.end = word.end.max(word.start);
            reached = word.end;
        }
        if let Some((first, _)) = phrase.words.first() {
            phrase.time = first.start..reached;
        }
    }

    /// A pause before a phrase may have gone to either of its first two words.
    fn trim_after_pause(&self, words: &mut [(Word, usize)], last_end: f64) {
        let [(first, _), rest @ ..] = words else { return };
        let second = rest.first_mut().map(|(second, _)| second);
        let pair_is_long =
            second.as_ref().is_some_and(|second| second.end - first.start > 2.0 * self.longest);
        if first.end - last_end <= 4.0 * self.usual
            || !(pair_is_long || length(first) > self.longest)
        {
            return;
        }
        if let Some(second) = second {
            self.keep_end(second);
            first.end = first.end.max(second.start);
        }
        first.start = first.end - self.longest;
    }

    fn keep_end(&self, word: &mut Word) {
        word.start = word.start.max(word.end - self.longest);
    }
}
