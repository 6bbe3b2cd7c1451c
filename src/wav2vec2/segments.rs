//! Groups words into segments, by the pauses between them.

use latimer_models_transformer::ctc::TimedWord;

use crate::{Segment, Word};

/// ISO 639's code for a language that has not been determined.
pub(super) const LANGUAGE: &str = "und";

/// A segment ends at a pause of the first number of seconds, once it has lasted the second.
const BREAKS: [(f64, f64); 3] = [(1.0, 0.0), (0.3, 5.0), (0.0, 15.0)];

pub(super) struct Segmenter {
    channel: Option<usize>,
    words: Vec<TimedWord>,
}

impl Segmenter {
    pub(super) fn new(channel: Option<usize>) -> Self {
        Self { channel, words: Vec::new() }
    }

    /// That of the segment which is still open.
    pub(super) fn start(&self) -> Option<f64> {
        self.words.first().map(|word| word.start)
    }

    /// The segments that `words` complete. No later word starts before `settled`.
    pub(super) fn add(&mut self, words: Vec<TimedWord>, settled: f64) -> Vec<Segment> {
        let mut segments = Vec::new();
        for word in words {
            segments.extend(self.close_before(word.start));
            self.words.push(word);
        }
        segments.extend(self.close_before(settled));
        segments
    }

    fn close_before(&mut self, next: f64) -> Option<Segment> {
        let (start, end) = (self.start()?, self.words.last()?.end);
        BREAKS.iter().find(|&&(pause, length)| next - end >= pause && end - start >= length)?;
        let mut segment = Segment::default();
        (segment.start, segment.end, segment.channel) = (start, end, self.channel);
        (segment.seek, segment.language) = ((start * 100.0) as usize, LANGUAGE.into());
        for timed in self.words.drain(..) {
            let (mut word, letters) = (Word::default(), timed.probabilities.iter());
            word.probability = letters.clone().sum::<f32>() / letters.len() as f32;
            segment.avg_logprob += letters.map(|probability| probability.ln()).sum::<f32>();
            segment.tokens.extend(timed.tokens);
            segment.text += &timed.text;
            (word.text, word.start, word.end) = (timed.text, timed.start, timed.end);
            segment.words.push(word);
        }
        segment.avg_logprob /= segment.tokens.len() as f32;
        Some(segment)
    }
}
