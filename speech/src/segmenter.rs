//! Groups words into segments by their pauses and their sentences, for a model that times every word.

use std::ops::Range;

use crate::format::continues;
use crate::{Segment, Window, Word};

/// A segment ends at a pause of the first number of seconds, once it has lasted the second.
const BREAKS: [(f64, f64); 3] = [(1.0, 0.0), (0.3, 5.0), (0.0, 15.0)];
/// The same within a sentence, where the model marks sentences. The first is for the end of a clause.
const BREAKS_IN_SENTENCE: [(f64, f64); 4] = [(0.0, 10.0), (2.0, 0.0), (0.3, 15.0), (0.0, 20.0)];
/// The same in live text, where a segment is a subtitle.
const LIVE_BREAKS: [(f64, f64); 4] = [(0.0, 4.0), (1.0, 0.0), (0.3, 5.0), (0.0, 7.0)];
/// After this many seconds a segment ends even between the pieces of a word.
const LONGEST: f64 = 30.0;
const CLAUSE_ENDS: [char; 7] = [',', ';', ':', '，', '、', '；', '،'];

/// A word with its tokens.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TimedWord {
    /// With any space before it.
    pub text: String,
    /// Its ids, each with its probability.
    pub tokens: Vec<(u32, f32)>,
    /// In seconds.
    pub start: f64,
    /// In seconds.
    pub end: f64,
}

impl TimedWord {
    /// The mean of its tokens'. One without tokens counts as certain.
    pub fn probability(&self) -> f32 {
        match self.tokens.len() {
            0 => 1.0,
            count => {
                self.tokens.iter().map(|&(_, probability)| probability).sum::<f32>() / count as f32
            }
        }
    }
}

/// Takes words in order, on the recording's clock.
#[derive(Debug, Default)]
pub struct Segmenter {
    words: Vec<TimedWord>,
    /// The breaks within a sentence, if sentences are marked.
    in_sentence: Option<[(f64, f64); 4]>,
}

impl Segmenter {
    /// One for a model that writes punctuation, whose sentences each end a segment.
    pub fn by_sentences() -> Self {
        Self { in_sentence: Some(BREAKS_IN_SENTENCE), ..Self::default() }
    }

    pub(crate) fn for_live_text() -> Self {
        Self { in_sentence: Some(LIVE_BREAKS), ..Self::default() }
    }

    /// The segments of all the `words` of `window`, which are timed on its own clock.
    pub fn segments_of(mut self, window: &Window, words: Vec<TimedWord>) -> Vec<Segment> {
        let placed = words.into_iter().map(|word| {
            let Range { start, end } = window.timeline().place(word.start..word.end);
            TimedWord { start, end, ..word }
        });
        let segments = Vec::from_iter(placed.filter_map(|word| self.add(word)));
        segments.into_iter().chain(self.close()).collect()
    }

    /// Takes the next word, and gives the segment that ends before it, if one does.
    pub fn add(&mut self, word: TimedWord) -> Option<Segment> {
        let segment = if self.breaks_before(&word) { self.close() } else { None };
        self.words.push(word);
        segment
    }

    /// Ends the current segment.
    pub fn close(&mut self) -> Option<Segment> {
        segment_of(std::mem::take(&mut self.words))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Whether the current segment ends before `word`.
    pub(crate) fn breaks_before(&self, word: &TimedWord) -> bool {
        self.words.first().zip(self.words.last()).is_some_and(|(first, last)| {
            let (pause, length) = (word.start - last.end, last.end - first.start);
            let breaks = match &self.in_sentence {
                Some(_) if continues(&last.text, &word.text) && length < LONGEST => return false,
                Some(_) if ends_sentence(&last.text, &word.text) => return true,
                Some(breaks) => &breaks[usize::from(!last.text.ends_with(CLAUSE_ENDS))..],
                None => &BREAKS,
            };
            breaks.iter().any(|&least| pause >= least.0 && length >= least.1)
        })
    }
}

/// The segment that `words` make, if there are any.
pub(crate) fn segment_of(words: Vec<TimedWord>) -> Option<Segment> {
    let (start, end) = (words.first()?.start, words.last()?.end);
    let seek = (start * 100.0) as usize;
    let mut segment = Segment { start, end, seek, ..Segment::default() };
    for word in words {
        let (probability, TimedWord { text, tokens, start, end }) = (word.probability(), word);
        segment.avg_logprob += tokens.iter().map(|(_, probability)| probability.ln()).sum::<f32>();
        segment.tokens.extend(tokens.iter().map(|&(id, _)| id));
        segment.text += &text;
        segment.words.push(Word { text, start, end, probability });
    }
    segment.avg_logprob /= segment.tokens.len().max(1) as f32;
    Some(segment)
}

/// A full stop after an initial, a short title such as `Mrs.` or an ordinal such as `3.` ends none.
pub(crate) fn ends_sentence(word: &str, next: &str) -> bool {
    let Some(stem) = word.trim().strip_suffix(['.', '?', '!', '…', '。', '？', '！', '؟', '।'])
    else {
        return false;
    };
    let is_vowel = |letter: char| "aeiouy".contains(letter) || !letter.is_ascii();
    let is_abbreviation = word.ends_with('.')
        && (stem.chars().count() <= 3 || stem.contains('.'))
        && !stem.starts_with(char::is_lowercase)
        && !stem.chars().skip(1).any(is_vowel);
    !is_abbreviation && !next.trim_start().starts_with(char::is_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_ends_a_segment_and_an_abbreviation_does_not() {
        let sentences = [
            " Mrs. Hale met J. Smith in the U.S. Navy, etc. and left.",
            " Was it?",
            " No.",
            " Am 3. Mai.",
        ];
        let (text, mut segmenter) = (sentences.concat(), Segmenter::by_sentences());
        let words = text.split_whitespace().map(|word| TimedWord {
            text: format!(" {word}"),
            tokens: vec![(0, 1.0)],
            ..TimedWord::default()
        });
        let mut segments = Vec::from_iter(words.filter_map(|word| segmenter.add(word)));
        segments.extend(segmenter.close());
        assert_eq!(Vec::from_iter(segments.into_iter().map(|it| it.text)), sentences);
    }
}
