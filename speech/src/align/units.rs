//! Cuts a script and a transcript alike into words, or into characters where a script has no spaces.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

use crate::format::{ends_sentence, is_unspaced, one_line};
use crate::{Segment, Word, edit};

/// A heard pause of this many seconds is as good as a sentence's end.
const LONG_PAUSE: f64 = 0.4;
/// Models write these in digits or in words as they please. Other numbers are timed by their neighbours.
const NUMBERS: &str = "zero one two three four five six seven eight nine ten eleven twelve";

#[derive(Debug, Default)]
pub(super) struct Unit {
    /// With its marks, and any space before it.
    pub text: String,
    /// A hash of its letters and digits, without case or accents.
    pub key: u64,
    /// A bit for each adjacent pair of those.
    bigrams: u128,
    /// About how long it takes to say, in letters.
    pub length: f64,
    /// Whether it is the last of a sentence or of a line.
    pub ends_sentence: bool,
    /// In a script, counting from 1.
    pub line: usize,
    /// As it was heard.
    pub time: Range<f64>,
    pub probability: f32,
}

impl Unit {
    fn new(text: String) -> Self {
        let plain = text.nfkd().flat_map(char::to_lowercase);
        let letters =
            Vec::from_iter(plain.filter(|&c| c.is_alphanumeric() && !is_combining_mark(c)));
        let weight = |&c: &char| if c.is_numeric() || is_unspaced(c) { 3.0 } else { 1.0 };
        let length = 1.0 + letters.iter().map(weight).sum::<f64>();
        let number = NUMBERS.split(' ').position(|name| name.chars().eq(letters.iter().copied()));
        let letters = number.map_or(letters, |number| number.to_string().chars().collect());
        let padded = [&[' '], &letters[..], &[' ']].concat();
        let bit = |bigram: &[char]| 1 << (hash(bigram) % 128);
        Self {
            key: hash(&letters),
            bigrams: padded.windows(2).map(bit).fold(0, |all, bit: u128| all | bit),
            length,
            text,
            ..Self::default()
        }
    }

    /// From 0 to 1, by the pairs of letters that they share.
    pub(super) fn likeness(&self, other: &Self) -> f32 {
        let (a, b) = (self.bigrams, other.bigrams);
        (2 * (a & b).count_ones()) as f32 / (a.count_ones() + b.count_ones()) as f32
    }
}

fn hash(letters: &[char]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(letters)
}

pub(super) fn of_script(script: &str) -> Vec<Unit> {
    let (mut units, script) =
        (Vec::<Unit>::new(), script.replace("\r\n", "\n").replace('\u{feff}', ""));
    for (line, text) in (1..).zip(script.split(['\n', '\r', '\u{2028}', '\u{2029}'])) {
        let text = Vec::from_iter(one_line(text).split_whitespace().map(str::to_owned)).join(" ");
        let space = if text.is_empty() || text.starts_with(is_unspaced) { "" } else { " " };
        let pieces = pieces(&format!("{space}{text}"));
        for (index, piece) in pieces.iter().enumerate() {
            let ends_sentence = pieces.get(index + 1).is_none_or(|next| ends_sentence(piece, next));
            units.push(Unit { line, ends_sentence, ..Unit::new(piece.clone()) });
        }
    }
    units
}

pub(super) fn of_segments(segments: &[Segment]) -> Vec<Unit> {
    let mut units = Vec::<Unit>::new();
    let estimated = |it: &Segment| edit::spread(&it.text, it.start..it.end, 1.0);
    let words = |it: &Segment| if it.words.is_empty() { estimated(it) } else { it.words.clone() };
    for word in segments.iter().flat_map(words) {
        for Word { text, start, end, probability } in
            edit::share(pieces(&word.text), word.start..word.end, word.probability)
        {
            let reached = units.last().map_or(0.0, |last| last.time.end);
            if let Some(last) = units.last_mut() {
                last.ends_sentence =
                    ends_sentence(&last.text, &text) || start - reached >= LONG_PAUSE;
            }
            let time = start.max(reached)..end.max(reached);
            units.push(Unit { time, probability, ..Unit::new(text) });
        }
    }
    units
}

/// Marks stay with the letters before them, or after a space, with those that follow.
fn pieces(text: &str) -> Vec<String> {
    let (mut pieces, mut open, mut last) = (Vec::new(), String::new(), None);
    for character in text.graphemes(true) {
        if let Some(letter) = character.chars().next().filter(|c| c.is_alphanumeric()) {
            if let Some((end, before)) = last {
                let marks = &open[end..];
                let is_dash = marks.contains(['—', '–']) || marks.contains("--");
                let at_once =
                    (is_dash || is_unspaced(before) || is_unspaced(letter)).then_some(marks.len());
                if let Some(cut) = marks.rfind(' ').or(at_once) {
                    let rest = open.split_off(end + cut);
                    pieces.push(std::mem::replace(&mut open, rest));
                }
            }
            last = Some((open.len() + character.len(), letter));
        }
        open += character;
    }
    pieces.extend(Some(open).filter(|open| !open.is_empty()));
    pieces
}
