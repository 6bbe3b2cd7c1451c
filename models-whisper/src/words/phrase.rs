//! A segment before it is put on the recording's clock, and the ways to divide it.

use std::ops::Range;

use latimer_engine_core::TokenId;

use crate::speaking_rate::letters;
use crate::vocabulary::Vocabulary;
use latimer_speech::Word;

/// A phrase that lasts longer than this many seconds holds more than a sentence.
const LONGEST: f64 = 12.0;
/// Its parts last no longer than this.
const LONGEST_PART: f64 = 8.0;
/// In letters to the second.
const USUAL_PACE: f64 = 18.0;
const SENTENCE_ENDS: [char; 9] = ['.', '!', '?', '…', '。', '！', '？', '؟', '।'];
const CLAUSE_ENDS: [char; 8] = [',', ';', ':', '，', '、', '；', '：', '،'];
/// A full stop after a capitalised word of up to this many letters may end a title or an initial.
const ABBREVIATION: usize = 3;

/// A piece, with its times in seconds from the start of its window.
#[derive(Clone, Debug, Default)]
pub(crate) struct Phrase {
    pub time: Range<f64>,
    pub tokens: Vec<TokenId>,
    /// Empty until they have been timed. Each has the number of text tokens that it takes.
    pub words: Vec<(Word, usize)>,
}

impl Phrase {
    pub(crate) fn letters(&self, vocabulary: &Vocabulary) -> f64 {
        letters(&vocabulary.decode(&self.tokens))
    }

    pub(crate) fn is_long(&self) -> bool {
        self.time.end - self.time.start > LONGEST
    }

    /// Keeps the words that `kept` says. If any goes, so do the timestamps among the tokens.
    pub(crate) fn retain_words(&mut self, kept: Vec<bool>, vocabulary: &Vocabulary) {
        if kept.contains(&false) {
            let words = self.clone().split(&Vec::from_iter(1..kept.len()), vocabulary);
            let words = Vec::from_iter(words.into_iter().zip(kept).filter(|&(_, is_kept)| is_kept));
            self.tokens = words.iter().flat_map(|(word, _)| &word.tokens).copied().collect();
            self.words = words.into_iter().flat_map(|(word, _)| word.words).collect();
            self.time = time_of(&self.words);
        }
    }

    /// Starts a new phrase at each of the words at `cuts`, which rise. Parts have no timestamps.
    pub(crate) fn split(self, cuts: &[usize], vocabulary: &Vocabulary) -> Vec<Self> {
        if cuts.is_empty() {
            return vec![self];
        }
        let (mut tokens, count) =
            (vocabulary.text_only(&self.tokens).into_iter(), self.words.len());
        let bounds = [0].iter().chain(cuts).zip(cuts.iter().chain([&count]));
        let parts = bounds.map(|(&start, &end)| &self.words[start..end]).map(|words| Self {
            time: time_of(words),
            tokens: tokens.by_ref().take(words.iter().map(|(_, count)| count).sum()).collect(),
            words: words.to_vec(),
        });
        parts.collect()
    }

    /// Divides a long phrase into its sentences, and those that are still long into clauses.
    pub(crate) fn into_sentences(self, vocabulary: &Vocabulary) -> Vec<Self> {
        if self.is_long() { self.divide(vocabulary) } else { vec![self] }
    }

    fn divide(self, vocabulary: &Vocabulary) -> Vec<Self> {
        let starts = self.free_starts(1..self.words.len());
        let mut cuts =
            Vec::from_iter(starts.filter(|&at| ends_sentence(&self.words[at - 1].0.text)));
        if cuts.is_empty() && self.time.end - self.time.start > LONGEST_PART {
            cuts.extend(self.best_cut());
        }
        if cuts.is_empty() {
            return vec![self];
        }
        let parts = self.split(&cuts, vocabulary).into_iter();
        parts.flat_map(|part| part.divide(vocabulary)).collect()
    }

    /// Those of the words at `indices` that do not continue the one before, as the parts of "3.75" do.
    fn free_starts(&self, indices: Range<usize>) -> impl Iterator<Item = usize> {
        indices.filter(|&at| self.words[at].0.text.starts_with(|c: char| c == ' ' || !c.is_ascii()))
    }

    /// The word in the middle half that follows the end of a clause, or else the longest pause. A
    /// pause is often counted in the word after it.
    fn best_cut(&self) -> Option<usize> {
        let count = self.words.len();
        let merit = |at: usize| {
            let (before, word) = (&self.words[at - 1].0, &self.words[at].0);
            let pause = word.end - before.end - letters(&word.text) / USUAL_PACE;
            (before.text.ends_with(CLAUSE_ENDS), pause)
        };
        let starts = self.free_starts((count / 4).max(1)..count - count / 4);
        starts.reduce(|a, b| if merit(b) > merit(a) { b } else { a })
    }
}

/// Whether `word` ends a sentence or a clause.
pub(crate) fn is_final(word: &str) -> bool {
    word.ends_with(SENTENCE_ENDS) || word.ends_with(CLAUSE_ENDS)
}

fn ends_sentence(word: &str) -> bool {
    let is_abbreviation = word.trim().strip_suffix('.').is_some_and(|stem| {
        stem.starts_with(char::is_uppercase) && stem.chars().count() <= ABBREVIATION
    });
    word.ends_with(SENTENCE_ENDS) && !is_abbreviation
}

fn time_of(words: &[(Word, usize)]) -> Range<f64> {
    let ends = words.first().zip(words.last());
    ends.map_or(0.0..0.0, |((first, _), (last, _))| first.start..last.end)
}
