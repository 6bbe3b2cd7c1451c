//! Finds what a model cannot read or write: markup, and characters outside its vocabulary.
//!
//! At the ends of a sentence these are left out of the model's input, as [`blanked`] shows. Inside
//! one, they are [`Masked`].

mod masked;
mod respelling;

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

pub(crate) use self::masked::Masked;
use super::sentences::lacks_spaces;
use super::{Direction, markup};

/// A longer run of characters without a space is an address or a code, in a script that has spaces.
const LONGEST_WORD: usize = 100;
/// The punctuation around an address that is no part of it.
const SURROUNDING: &[char] =
    &['(', ')', '"', '\'', '“', '”', '«', '»', ',', '.', ';', ':', '!', '?'];

struct Span {
    range: Range<usize>,
    kind: Kind,
}

#[derive(PartialEq)]
enum Kind {
    Tag,
    /// Such as an emoji. It has no part in the grammar.
    Symbol,
    /// A word or an address, which is copied.
    Word,
    /// A word or a mark that the model can read in this other spelling.
    Respelled(Box<str>),
}

/// `line` with spaces for the bytes of its tags and unspellable symbols. The tag of a block starts
/// with a line break instead.
pub(crate) fn blanked(line: &str, direction: &Direction) -> String {
    let mut blanked = String::with_capacity(line.len());
    for Span { range, kind } in spans(line, direction) {
        if matches!(kind, Kind::Tag | Kind::Symbol) {
            blanked.push_str(&line[blanked.len()..range.start]);
            let breaks = kind == Kind::Tag && markup::is_block(&line[range.clone()]);
            blanked.push(if breaks { '\n' } else { ' ' });
            blanked.extend(std::iter::repeat_n(' ', range.len() - 1));
        }
    }
    blanked.push_str(&line[blanked.len()..]);
    blanked
}

/// In order, and without overlaps.
fn spans(text: &str, direction: &Direction) -> Vec<Span> {
    let mut finder = Finder { direction, is_latin: respelling::is_latin(text), spans: Vec::new() };
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        let is_path = markup::is_path(rest);
        let tag = |text| markup::tag(text).or_else(|| markup::escape(text).filter(|_| !is_path));
        let length = if let Some(tag) = tag(rest) {
            finder.add(start, tag, Kind::Tag);
            tag.len()
        } else {
            let ends = |&(at, c): &(usize, char)| c.is_whitespace() || tag(&rest[at..]).is_some();
            let length = rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at);
            finder.examine(start, &rest[..length]);
            length
        };
        rest = rest[length..].trim_start();
    }
    finder.spans
}

struct Finder<'a> {
    direction: &'a Direction,
    /// Whether most of the text's letters are.
    is_latin: bool,
    spans: Vec<Span>,
}

impl Finder<'_> {
    /// `run` has no space and no tag, and lies at `start`. Chinese may have an address inside one.
    fn examine(&mut self, mut start: usize, mut run: &str) {
        while !run.is_empty() {
            let is_spaced = !run.starts_with(lacks_spaces);
            let length = run.find(|c| lacks_spaces(c) == is_spaced).unwrap_or(run.len());
            self.examine_script(start, &run[..length], is_spaced);
            (start, run) = (start + length, &run[length..]);
        }
    }

    /// The same for a `run` that is all in scripts with spaces, or all in those without.
    fn examine_script(&mut self, start: usize, run: &str, is_spaced: bool) {
        let is_long = is_spaced && run.chars().nth(LONGEST_WORD).is_some();
        if !is_long && self.direction.can_encode(run) {
            return;
        }
        if is_long || (is_spaced && self.is_code(run)) {
            let from = run.len() - run.trim_start_matches(SURROUNDING).len();
            return self.add(start + from, run.trim_matches(SURROUNDING), Kind::Word);
        }
        let mut at = 0;
        for word in run.split_word_bounds().flat_map(split_elisions) {
            if !self.direction.can_encode(word) {
                self.add(start + at, word, self.kind_of(word));
            } else if let Ok(sign) = word.parse::<char>()
                && !sign.is_alphanumeric()
                && !self.spells_at(run, at, word)
            {
                let plain = respelling::plain(sign).map(String::from);
                self.add(
                    start + at,
                    word,
                    plain.map_or(Kind::Symbol, |plain| Kind::Respelled(plain.into())),
                );
            }
            at += word.len();
        }
    }

    /// Whether an unspellable sign holds `run` together, as in `me@example.org`, `{name}` or `5€`.
    fn is_code(&self, run: &str) -> bool {
        let is_binding = |(at, sign): (usize, &str)| {
            let binds = sign.starts_with(|c: char| c.is_ascii_graphic())
                || run[..at].ends_with(char::is_numeric)
                || run[at + sign.len()..].starts_with(char::is_numeric);
            binds && !self.spells_at(run, at, sign)
        };
        run.contains(char::is_alphanumeric)
            && run.match_indices(|c: char| !c.is_alphanumeric()).any(is_binding)
    }

    /// Whether the model can spell `sign` at its place in `run`. It may have it only after a space.
    fn spells_at(&self, run: &str, at: usize, sign: &str) -> bool {
        let previous = &run[run.floor_char_boundary(at.saturating_sub(1))..at];
        let context = if self.direction.can_encode(previous) { previous } else { "" };
        self.direction.can_encode(&format!("{context}{sign}"))
    }

    fn kind_of(&self, word: &str) -> Kind {
        let has_letters = word.contains(char::is_alphanumeric);
        // A word in another script than its sentence's is a quotation, and is not translated.
        let is_quoted = has_letters && respelling::is_latin(word) != self.is_latin;
        match respelling::respelled(word, self.direction).filter(|_| !is_quoted) {
            Some(spelling) => Kind::Respelled(spelling.into()),
            None if has_letters => Kind::Word,
            None => Kind::Symbol,
        }
    }

    fn add(&mut self, start: usize, text: &str, kind: Kind) {
        let range = start..start + text.len();
        match self.spans.last_mut() {
            _ if text.is_empty() => {}
            Some(last)
                if last.range.end == start
                    && last.kind == kind
                    && matches!(kind, Kind::Symbol | Kind::Word) =>
            {
                last.range.end = range.end;
            }
            _ => self.spans.push(Span { range, kind }),
        }
    }
}

/// Splits `l'Ørsted` and `Wałęsa's` on both sides of the apostrophe.
fn split_elisions(word: &str) -> impl Iterator<Item = &str> {
    const APOSTROPHES: [char; 2] = ['\'', '’'];
    let parts = word
        .split_inclusive(APOSTROPHES)
        .map(|part| part.split_at(part.strip_suffix(APOSTROPHES).unwrap_or(part).len()));
    parts.flat_map(<[&str; 2]>::from).filter(|part| !part.is_empty())
}
