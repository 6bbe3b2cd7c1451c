//! Spells a word with the nearest characters that a model has, and puts the original back.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::text::Direction;

/// In bytes. Nothing longer is a word.
const LONGEST: usize = 400;
/// A shorter word could be one of the target language's by chance.
const SHORTEST_RESTORED: usize = 3;
/// The letters that a language may add to a name, as in `Dvořáks`.
const LONGEST_ENDING: usize = 2;

/// Whether at least half of the letters of `text` are Latin ones.
pub(super) fn is_latin(text: &str) -> bool {
    let letters = text.chars().filter(|c| c.is_alphabetic());
    let vote = |c| if matches!(c, ..'\u{250}' | '\u{1e00}'..='\u{1eff}') { 1 } else { -1 };
    letters.map(vote).sum::<isize>() >= 0
}

/// `word` with each unspellable letter in lower case or without its accent, and plain dashes and
/// quotes for typographic ones, if the model can spell that.
pub(super) fn respelled(word: &str, direction: &Direction) -> Option<String> {
    if word.len() > LONGEST {
        return None;
    }
    let nearest = |c: char| {
        if is_invisible(c) {
            return Some(String::new());
        }
        let own = c.to_string();
        let (lower, bare) = (own.to_lowercase(), unaccented(&own));
        let letters =
            [lower, bare].into_iter().filter(|_| c.is_alphabetic() || is_combining_mark(c));
        let mut choices = [own].into_iter().chain(letters).chain(plain(c).map(String::from));
        choices.find(|choice| direction.can_encode(choice))
    };
    let spelling = word.nfc().map(nearest).collect::<Option<String>>()?;
    (!spelling.is_empty() && direction.can_encode(&spelling)).then_some(spelling)
}

/// A word of the source that the model saw in another spelling.
pub(super) struct Respelling {
    pub(super) original: String,
    /// That spelling, in lower case.
    pub(super) spelling: String,
    /// Whether it has a capital in mid-sentence.
    pub(super) is_name: bool,
}

impl Respelling {
    /// The original for `word` of a translation, if that is the model's copy of this one.
    pub(super) fn restore(&self, word: &str) -> Option<String> {
        let length = self.spelling.chars().count();
        let (stem, ending) =
            word.split_at(word.char_indices().nth(length).map_or(word.len(), |(at, _)| at));
        let stem = stem.to_lowercase();
        let is_copy = match self.is_name {
            true => unaccented(&stem) == unaccented(&self.spelling),
            false => stem == self.spelling,
        };
        let may_end = if self.is_capitalised() { LONGEST_ENDING } else { 0 };
        if !is_copy || length < SHORTEST_RESTORED || ending.chars().count() > may_end {
            return None;
        }
        let mut letters = self.original.chars();
        let capital = word.starts_with(char::is_uppercase).then(|| letters.next()).flatten();
        Some(
            capital
                .into_iter()
                .flat_map(char::to_uppercase)
                .chain(letters)
                .chain(ending.chars())
                .collect(),
        )
    }

    /// Whether a translation without the word may have garbled a name, and not just translated it.
    pub(super) fn is_expected(&self) -> bool {
        self.is_capitalised() && self.original.to_lowercase() != self.spelling
    }

    fn is_capitalised(&self) -> bool {
        self.original.starts_with(char::is_uppercase)
    }
}

fn unaccented(text: &str) -> String {
    text.nfd().filter(|&c| !is_combining_mark(c)).collect()
}

/// Soft hyphens, and marks of direction and of joining.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}')
}

/// The ASCII dash or quote for a typographic one.
pub(super) fn plain(mark: char) -> Option<char> {
    match mark {
        '‐'..='―' | '−' => Some('-'),
        '‘'..='‛' | '‹' | '›' => Some('\''),
        '“'..='‟' | '«' | '»' => Some('"'),
        _ => None,
    }
}
