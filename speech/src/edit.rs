//! Changes a segment's text, and keeps the times of its words.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::{Segment, Word};

/// Only two long texts with little in common take this long to compare. Their remaining words are
/// then spread over the time as if all had changed.
const DIFF_LIMIT: Duration = Duration::from_secs(1);

/// Bytes of a text, and what takes their place. Those of a list are in order, and do not overlap.
pub(crate) type Edit = (Range<usize>, String);

impl Segment {
    /// Makes the words spell the text, after that was edited. Unchanged words keep their times, and
    /// new ones share the time of those that they replace. Returns whether anything differed.
    pub fn fit_words_to_text(&mut self) -> bool {
        let old = spelling(&self.words);
        if self.words.is_empty() || old == self.text {
            return false;
        }
        self.words = edited_words(&self.words, &differences(&old, &self.text));
        true
    }

    pub(crate) fn edit(&mut self, edits: &[Edit]) {
        self.fit_words_to_text();
        self.words = edited_words(&self.words, edits);
        self.text = edited(&self.text, 0..self.text.len(), edits);
    }
}

/// The words of `text`, which share `time` by their widths.
pub(crate) fn spread(text: &str, time: Range<f64>, probability: f32) -> Vec<Word> {
    let mut pieces: Vec<String> = Vec::new();
    for token in text.split_word_bounds() {
        let is_wide = |c: char| unicode_width::UnicodeWidthChar::width(c) == Some(2);
        let starts_word = |last: &str| {
            token.starts_with(char::is_whitespace)
                || token.starts_with(char::is_alphanumeric)
                    && (token.starts_with(is_wide) || last.ends_with(is_wide))
                    && !token.starts_with(is_hangul)
        };
        match pieces.last_mut() {
            Some(last) if last.ends_with(char::is_whitespace) || !starts_word(last) => {
                *last += token;
            }
            _ => pieces.push(token.into()),
        }
    }
    share(pieces, time, probability)
}

/// A word for each piece, whose part of `time` follows its width.
pub(crate) fn share(pieces: Vec<String>, time: Range<f64>, probability: f32) -> Vec<Word> {
    let total: usize = pieces.iter().map(|piece| piece.width().max(1)).sum();
    let at = |columns: usize| {
        let seconds = time.start + (time.end - time.start) * columns as f64 / total as f64;
        (seconds * 1000.0).round() / 1000.0
    };
    let mut reached = 0;
    let place = |piece: String| {
        let start = at(reached);
        reached += piece.width().max(1);
        Word::new(start..at(reached), piece, probability)
    };
    pieces.into_iter().map(place).collect()
}

/// Korean is wide, but has spaces between its words.
fn is_hangul(c: char) -> bool {
    ('\u{AC00}'..='\u{D7A3}').contains(&c)
}

fn spelling(words: &[Word]) -> String {
    words.iter().map(|word| &*word.text).collect()
}

fn differences(old: &str, new: &str) -> Vec<Edit> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_word_bounds()));
    let deadline = Some(Instant::now() + DIFF_LIMIT);
    let (mut edits, mut offset) = (Vec::new(), 0);
    for step in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
        let bytes: usize = old[step.old_range()].iter().map(|token| token.len()).sum();
        if step.tag() != DiffTag::Equal {
            edits.push((offset..offset + bytes, new[step.new_range()].concat()));
        }
        offset += bytes;
    }
    edits
}

/// The `part` of `text`, with `edits`, which are all inside it.
fn edited(text: &str, part: Range<usize>, edits: &[Edit]) -> String {
    let (mut result, mut copied) = (String::new(), part.start);
    for (range, replacement) in edits {
        result.extend([&text[copied..range.start], replacement]);
        copied = range.end;
    }
    result + &text[copied..part.end]
}

/// Each run of words that `edits` touch is divided into words anew.
fn edited_words(words: &[Word], mut edits: &[Edit]) -> Vec<Word> {
    let (text, mut result) = (spelling(words), Vec::new());
    let (mut next, mut end) = (0, 0);
    while next < words.len() {
        let (first, start, mut touching) = (next, end, 0);
        (next, end) = (next + 1, end + words[next].text.len());
        while let Some((range, _)) = edits.get(touching)
            && (range.start < end || next == words.len())
        {
            while end < range.end {
                (next, end) = (next + 1, end + words[next].text.len());
            }
            touching += 1;
        }
        let (run, own) = (&words[first..next], &edits[..touching]);
        edits = &edits[touching..];
        if own.is_empty() {
            result.extend_from_slice(run);
            continue;
        }
        let probability = run.iter().map(|word| word.probability).sum::<f32>() / run.len() as f32;
        let time = run[0].start..run[run.len() - 1].end.max(run[0].start);
        result.extend(spread(&edited(&text, start..end, own), time, probability));
    }
    result
}
