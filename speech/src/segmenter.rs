//! Groups words into segments by the pauses between them, for a model that times every word.

use crate::{Segment, Word};

/// A segment ends at a pause of the first number of seconds, once it has lasted the second.
const BREAKS: [(f64, f64); 3] = [(1.0, 0.0), (0.3, 5.0), (0.0, 15.0)];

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

/// Takes words in order, on the recording's clock.
#[derive(Debug, Default)]
pub struct Segmenter(Vec<TimedWord>);

impl Segmenter {
    /// Takes the next word, and gives the segment that ends before it, if one does.
    pub fn add(&mut self, word: TimedWord) -> Option<Segment> {
        let is_break = self.0.first().zip(self.0.last()).is_some_and(|(first, last)| {
            let (pause, length) = (word.start - last.end, last.end - first.start);
            BREAKS.iter().any(|&least| pause >= least.0 && length >= least.1)
        });
        let segment = if is_break { self.close() } else { None };
        self.0.push(word);
        segment
    }

    /// Ends the current segment.
    pub fn close(&mut self) -> Option<Segment> {
        let (start, end) = (self.0.first()?.start, self.0.last()?.end);
        let seek = (start * 100.0) as usize;
        let mut segment = Segment { start, end, seek, ..Segment::default() };
        for TimedWord { text, tokens, start, end } in self.0.drain(..) {
            let probabilities = tokens.iter().map(|&(_, probability)| probability);
            let probability = probabilities.clone().sum::<f32>() / tokens.len() as f32;
            segment.avg_logprob += probabilities.map(f32::ln).sum::<f32>();
            segment.tokens.extend(tokens.iter().map(|&(id, _)| id));
            segment.text += &text;
            segment.words.push(Word { text, start, end, probability });
        }
        segment.avg_logprob /= segment.tokens.len() as f32;
        Some(segment)
    }
}
