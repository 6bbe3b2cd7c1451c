//! One run of a model over the recent speech of a live session.

use crate::{Segment, TimedWord, Window, edit};

/// Letters of the known text, up to this many, that each count for so many seconds when they match.
const MATCHED_LETTERS: usize = 16;
const SECONDS_PER_LETTER: f64 = 0.1;

/// What a live session asks of a model. Times are in seconds, on the window's clock.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Pass<'a> {
    /// Speech that already has its final text, and then speech that has none.
    pub window: &'a Window,
    /// That final text.
    pub known: &'a [TimedWord],
    /// Where the speech without final text starts.
    pub start: f64,
    /// The words that end by this time become final whatever they are, so they deserve the model's
    /// every check. It is the window's end if the speaker has paused.
    pub decided: f64,
}

impl Pass<'_> {
    /// Those of `all` the window's words that come after the known ones. A model may spell and time
    /// those differently in each pass, so the place is judged by both.
    pub fn new_words(&self, mut all: Vec<TimedWord>) -> Vec<TimedWord> {
        if self.start <= 0.0 {
            return all;
        }
        let cost = |count: usize| {
            let middle = |word: &TimedWord| word.start.midpoint(word.end);
            let too_late = all[..count].last().map_or(0.0, |last| middle(last) - self.start);
            let too_early = all.get(count).map_or(0.0, |next| self.start - middle(next));
            let pairs = letters_backwards(&all[..count]).zip(letters_backwards(self.known));
            let matched = pairs.take(MATCHED_LETTERS).take_while(|(a, b)| a == b).count();
            too_late.max(too_early).max(0.0) - SECONDS_PER_LETTER * matched as f64
        };
        let count = (0..=all.len()).min_by(|&a, &b| cost(a).total_cmp(&cost(b)));
        all.split_off(count.unwrap_or(0))
    }

    /// The words of `segments`, which are on the recording's clock. They have no tokens, and their
    /// times are estimated in a segment that lacks them.
    pub fn words_of(&self, segments: &[Segment]) -> Vec<TimedWord> {
        let words = segments.iter().flat_map(|segment| match &segment.words[..] {
            [] => edit::spread(&segment.text, segment.start..segment.end, 1.0),
            words => words.to_vec(),
        });
        let time = |time| self.window.timeline().in_window(time);
        let timed = words.map(|word| TimedWord {
            start: time(word.start),
            end: time(word.end),
            text: word.text,
            tokens: Vec::new(),
        });
        timed.collect()
    }
}

/// The letters and digits of `text`, in lower case.
pub(super) fn letters(text: &str) -> impl DoubleEndedIterator<Item = char> {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
}

fn letters_backwards(words: &[TimedWord]) -> impl Iterator<Item = char> {
    words.iter().flat_map(|word| letters(&word.text)).rev()
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Words of 0.3 s from `start` on. A `|` divides two without a space.
    pub(in crate::live) fn timed(text: &str, start: f64) -> Vec<TimedWord> {
        let text = text.replace(' ', "| ");
        let words = text.split('|').filter(|word| !word.is_empty()).zip(0..);
        let word = |(text, index): (&str, u32)| {
            let start = start + 0.3 * f64::from(index);
            TimedWord { text: text.into(), start, end: start + 0.3, tokens: Vec::new() }
        };
        words.map(word).collect()
    }

    fn new_text(known: &str, all: &str, shift: f64) -> String {
        let (window, known) = (&Window::unscored(0, 3000), &timed(known, 1.0));
        let pass = Pass { window, known, start: known[known.len() - 1].end, decided: 0.0 };
        pass.new_words(timed(all, 1.0 + shift)).into_iter().map(|word| word.text).collect()
    }

    #[test]
    fn known_words_are_found_though_their_times_or_their_spelling_changed() {
        assert_eq!(new_text(" we met on Monday.", " We met on monday and left", 0.5), " and left");
        assert_eq!(new_text(" we met on Monday", " we met on Monday and left", -0.5), " and left");
        assert_eq!(new_text(" I cannot", " I can not go", 0.0), " go");
        assert_eq!(new_text(" feed the cat", " feed the cap now", 0.0), " now");
    }

    #[test]
    fn a_repeated_word_is_neither_lost_nor_doubled() {
        assert_eq!(new_text(" no no", " no no no no", 0.1), " no no");
        assert_eq!(new_text(&" no".repeat(12), &" no".repeat(15), 0.1), " no no no");
    }
}
