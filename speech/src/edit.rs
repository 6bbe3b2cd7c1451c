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

/// By how many seconds words may reach outside their segment. openai-whisper's sometimes do.
const SLACK: f64 = 0.5;

/// Bytes of a text, and what takes their place. Those of a list are in order, and do not overlap.
pub(crate) type Edit = (Range<usize>, String);

impl Segment {
    /// Makes the words agree with the text and the times, after those were edited. Unchanged words
    /// keep their times, and new ones share the time of those that they replace. Words that reach
    /// well outside the segment are moved into it. Returns whether anything differed.
    pub fn fit_words_to_text(&mut self) -> bool {
        let is_edited = !self.words.is_empty() && spelling(&self.words) != self.text;
        if is_edited {
            // Each part of a segment that was divided still has the words of the whole.
            let is_inside = |word: &Word| word.end > self.start && word.start < self.end;
            if self.words.iter().any(is_inside) {
                self.words.retain(is_inside);
            }
            let edits = differences(&spelling(&self.words), &self.text);
            self.words = edited_words(&self.words, &edits);
        }
        self.move_words_inside() || is_edited
    }

    fn move_words_inside(&mut self) -> bool {
        let first = self.words.iter().map(|word| word.start).fold(f64::INFINITY, f64::min);
        let last = self.words.iter().map(|word| word.end).fold(0.0, f64::max);
        if self.words.is_empty() || first >= self.start - SLACK && last <= self.end + SLACK {
            return false;
        }
        let scale = (self.end - self.start) / (last - first).max(0.001);
        let moved = |time: f64| to_milliseconds(self.start + (time - first) * scale);
        for word in &mut self.words {
            (word.start, word.end) = (moved(word.start), moved(word.end));
        }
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
        to_milliseconds(time.start + (time.end - time.start) * columns as f64 / total as f64)
    };
    let mut reached = 0;
    let place = |piece: String| {
        let start = at(reached);
        reached += piece.width().max(1);
        Word::new(start..at(reached), piece, probability)
    };
    pieces.into_iter().map(place).collect()
}

fn to_milliseconds(seconds: f64) -> f64 {
    (seconds * 1000.0).round() / 1000.0
}

/// Korean is wide, but has spaces between its words.
fn is_hangul(c: char) -> bool {
    ('\u{AC00}'..='\u{D7A3}').contains(&c)
}

fn spelling(words: &[Word]) -> String {
    words.iter().map(|word| &*word.text).collect()
}

/// Unicode's words and signs, each with any space before it, as a [`Word`] has.
fn tokens(text: &str) -> Vec<&str> {
    let bounds = text.split_word_bound_indices().filter(|(_, token)| !token.trim().is_empty());
    let mut ends = Vec::from_iter(bounds.map(|(offset, token)| offset + token.len()));
    ends.extend((ends.last().unwrap_or(&0) < &text.len()).then_some(text.len()));
    let mut start = 0;
    ends.into_iter().map(|end| &text[std::mem::replace(&mut start, end)..end]).collect()
}

fn differences(old: &str, new: &str) -> Vec<Edit> {
    let [old, new] = [old, new].map(tokens);
    let [from, to] = [&old, &new].map(|side| Vec::from_iter(side.iter().map(|token| token.trim())));
    let deadline = Some(Instant::now() + DIFF_LIMIT);
    let (mut edits, mut offset) = (Vec::new(), 0);
    let mut compare = |old: &[&str], new: &[&str]| {
        let bytes: usize = old.iter().map(|token| token.len()).sum();
        edits.extend((old != new).then(|| (offset..offset + bytes, new.concat())));
        offset += bytes;
    };
    for step in similar::capture_diff_slices_deadline(Algorithm::Myers, &from, &to, deadline) {
        let (old, new) = (&old[step.old_range()], &new[step.new_range()]);
        match step.tag() {
            // These may still differ in their spaces.
            DiffTag::Equal => old.chunks(1).zip(new.chunks(1)).for_each(|(a, b)| compare(a, b)),
            _ => compare(old, new),
        }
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
