//! Decides which of a pass's words are final.

use super::pass::letters;
use crate::TimedWord;
use crate::format::{continues, is_unspaced};

/// Two passes time the same word within this many seconds.
const NEAR: f64 = 0.6;
/// A less probable word is not final by agreement, so that it gets the checks of a decided one.
const PROBABLE: f32 = 0.25;

/// How many seconds of speech must follow a word before it is final.
#[derive(Clone, Copy)]
pub(super) struct Delays {
    /// If the pass before had it too.
    pub agreed: f64,
    /// In any case.
    pub any: f64,
    /// If it may be part of a longer word. Speech without any word is given up after as long.
    pub longest: f64,
}

impl Delays {
    /// For windows of up to `seconds`.
    pub(super) fn within(seconds: f64) -> Self {
        let longest = (seconds / 2.0).min(6.0);
        Self { agreed: longest / 4.0, any: longest / 2.0, longest }
    }

    /// How many of `words` are final, in a window that ends at `end` while the speaker goes on.
    /// `previous` are those that the pass before left provisional.
    pub(super) fn count_final(
        self,
        words: &[TimedWord],
        previous: &[TimedWord],
        end: f64,
    ) -> usize {
        let is_agreed = |word: &TimedWord| {
            let mut near = previous.iter().filter(|other| (other.end - word.end).abs() <= NEAR);
            word.probability() >= PROBABLE
                && near.any(|other| letters(&other.text).eq(letters(&word.text)))
        };
        let is_ripe = |word: &&TimedWord| {
            end - word.end >= if is_agreed(word) { self.agreed } else { self.any }
        };
        let ripe = words.iter().take_while(is_ripe).count();
        let whole = (1..=ripe).rfind(|&count| ends_word(words, count)).unwrap_or(0);
        match words.get(whole) {
            Some(first) if end - first.start > self.longest => ripe.max(whole + 1),
            _ => whole,
        }
    }
}

/// Whether a reader's word ends after the first `count` of `words`. In a script without spaces, only
/// punctuation shows that.
fn ends_word(words: &[TimedWord], count: usize) -> bool {
    let Some(next) = words.get(count) else { return true };
    let last = &words[count - 1].text;
    let is_letter = |c: char| is_unspaced(c) && c.is_alphanumeric();
    !continues(last, &next.text) && (next.text.starts_with(' ') || !last.ends_with(is_letter))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::pass::tests::timed;

    fn final_text(previous: &str, words: &str, end: f64) -> String {
        let words = timed(words, 0.0);
        let count = Delays::within(30.0).count_final(&words, &timed(previous, 0.0), end);
        words[..count].iter().map(|word| &*word.text).collect()
    }

    #[test]
    fn words_are_final_once_two_passes_agree_or_they_are_old() {
        assert_eq!(final_text(" a b c d", " A, b c d", 2.2), " A, b");
        assert_eq!(final_text(" a x c d", " a b c d", 2.8), " a");
        assert_eq!(final_text("", " a b c d", 3.7), " a b");
    }

    #[test]
    fn no_word_is_cut() {
        let text = " to 15|.1|% in";
        assert_eq!(final_text(text, text, 2.5), " to");
        assert_eq!(final_text(text, text, 2.8), " to 15.1%");
        let text = "你|好，|世|界|很|大";
        assert_eq!(final_text(text, text, 2.5), "你好，");
    }

    #[test]
    fn an_endless_word_does_not_hold_up_the_rest() {
        assert_eq!(final_text("", &"a|".repeat(30), 6.1).len(), 10);
    }
}
