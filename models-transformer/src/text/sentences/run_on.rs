//! Cuts text that runs on past any sentence's length, as speech models write it. A model that is
//! given it whole translates the start, and stops.

use std::cmp::Reverse;

use unicode_normalization::char::is_combining_mark;

use super::{marks, words};

/// Lengths are counted in fifths of a word, which is about a letter of Thai.
const WORD: usize = 5;
/// A character of Chinese or Japanese.
const IDEOGRAPH: usize = 3;
/// The longest sentence that is left whole, and the longest that has no punctuation at all.
const LONGEST: usize = 80 * WORD;
const LONGEST_BARE: usize = 32 * WORD;
/// The bounds of a part.
const SHORTEST_PART: usize = 8 * WORD;
const LONGEST_PART: usize = 20 * WORD;
/// A part may be this long if it then ends at punctuation.
const LONGEST_CLAUSE: usize = 40 * WORD;

/// How good a place is for a cut, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    InsideWords,
    Space,
    BeforeConjunction,
    BeforeOpener,
    AfterComma,
    AfterStop,
}

/// `sentence` itself if its length is usual, or else its parts. Only spaces are left out.
pub fn clauses(sentence: &str) -> Vec<&str> {
    let is_bare = !sentence.contains(|c| marks::is_stop(c) || marks::is_pause(c));
    let mut left: usize = units(sentence).map(|(_, length)| length).sum();
    if left <= if is_bare { LONGEST_BARE } else { LONGEST } {
        return vec![sentence];
    }
    let (mut parts, mut rest) = (Vec::new(), sentence);
    while left > LONGEST_PART
        && let Some((at, length)) = best_cut(rest, left)
    {
        parts.push(rest[..at].trim_end());
        (rest, left) = (&rest[at..], left.saturating_sub(length));
    }
    parts.push(rest);
    parts
}

/// Where the first part of `text`, whose length is `total`, should end; and that part's length.
fn best_cut(text: &str, total: usize) -> Option<(usize, usize)> {
    let cuts = units(text)
        .scan(0, |so_far, (at, length)| Some((at, std::mem::replace(so_far, *so_far + length))));
    cuts.take_while(|&(_, length)| length <= LONGEST_CLAUSE && length + SHORTEST_PART <= total)
        .filter(|&(_, length)| length >= SHORTEST_PART)
        .map(|(at, length)| (place(text, at), at, length))
        .filter(|&(place, _, length)| length <= LONGEST_PART || place >= Place::AfterComma)
        .max_by_key(|&(place, _, length)| {
            (place, length <= LONGEST_PART, Reverse(length.abs_diff(LONGEST_PART)))
        })
        .map(|(_, at, length)| (at, length))
}

/// The start and the length of each word, or of each character in a script without spaces.
fn units(text: &str) -> impl Iterator<Item = (usize, usize)> {
    let mut previous = ' ';
    text.char_indices().filter_map(move |(at, c)| {
        let follows_space = std::mem::replace(&mut previous, c).is_whitespace();
        if marks::lacks_spaces(c) && c.is_alphanumeric() && !is_combining_mark(c) {
            Some((at, if marks::is_unspaced(c) { IDEOGRAPH } else { 1 }))
        } else {
            (follows_space && !c.is_whitespace()).then_some((at, WORD))
        }
    })
}

fn place(text: &str, at: usize) -> Place {
    let (before, after) = text.split_at(at);
    let next = after.split(|c: char| !c.is_alphabetic() || marks::lacks_spaces(c)).next();
    let next = next.unwrap_or_default();
    if before.trim_end().ends_with(marks::is_stop) {
        Place::AfterStop
    } else if before.trim_end().ends_with(marks::is_pause) {
        Place::AfterComma
    } else if !before.ends_with(char::is_whitespace) {
        Place::InsideWords
    } else if words::opens_sentences(next) && next != "I" {
        Place::BeforeOpener
    } else if words::opens_clauses(next) {
        Place::BeforeConjunction
    } else {
        Place::Space
    }
}
