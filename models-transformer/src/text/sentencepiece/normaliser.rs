//! Brings text into the form that a SentencePiece model was trained on.

use std::iter;

use super::SPACE;
use super::file::Normalisation;
use crate::text::charsmap::Charsmap;
use crate::text::piece_table::PieceTable;

pub(super) struct Normaliser {
    rules: Charsmap,
    space: char,
    squeezes_spaces: bool,
    adds_leading_space: bool,
    adds_trailing_space: bool,
}

impl Normaliser {
    /// `None` if the rules are damaged.
    pub(super) fn new(stored: &Normalisation, space_is_suffix: bool) -> Option<Self> {
        Some(Self {
            rules: match stored.rules.is_empty() {
                true => Charsmap::default(),
                false => Charsmap::parse(&stored.rules)?,
            },
            space: if stored.marks_spaces() { SPACE } else { ' ' },
            squeezes_spaces: stored.squeezes_spaces(),
            adds_leading_space: stored.adds_space() && !space_is_suffix,
            adds_trailing_space: stored.adds_space() && space_is_suffix,
        })
    }

    /// The rules leave user-defined `symbols` alone.
    pub(super) fn apply(&self, text: &str, symbols: &PieceTable) -> String {
        let is_squeezed = |part: &&str| self.squeezes_spaces && *part == " ";
        let mut parts = self.rewrite(text, symbols).skip_while(is_squeezed).peekable();
        if parts.peek().is_none() {
            return String::new();
        }
        let mut normal = String::from_iter(self.adds_leading_space.then_some(self.space));
        let mut follows_space = true;
        for mut part in parts {
            if self.squeezes_spaces && follows_space {
                part = part.trim_start_matches(' ');
            }
            if !part.is_empty() {
                follows_space = part.ends_with(' ');
                normal.extend(part.chars().map(|c| if c == ' ' { self.space } else { c }));
            }
        }
        if self.squeezes_spaces {
            normal.truncate(normal.trim_end_matches(self.space).len());
        }
        normal.extend(self.adds_trailing_space.then_some(self.space));
        normal
    }

    fn rewrite<'a>(
        &'a self,
        mut text: &'a str,
        symbols: &PieceTable,
    ) -> impl Iterator<Item = &'a str> {
        iter::from_fn(move || {
            let verbatim = |length: usize| (length, &text[..length]);
            let (length, part) = (symbols.longest_prefix(text).map(verbatim))
                .or_else(|| self.rules.longest(text))
                .or_else(|| Some(verbatim(text.chars().next()?.len_utf8())))?;
            text = &text[length..];
            Some(part)
        })
    }
}
