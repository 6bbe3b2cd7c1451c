//! Times for words, from where some heads of the decoder attend when it is fed the text.

mod dtw;
mod forced;
mod grouping;
mod phrase;
mod trimming;

use latimer_engine_core::engine::Encoding;
use latimer_engine_core::{Result, TokenId};

pub(crate) use forced::ForcedDecoding;
pub(crate) use grouping::words as group;
pub(crate) use phrase::{Phrase, is_final};

use crate::context::Context;
use crate::model::{FRAMES_PER_TIMESTAMP, TIMESTAMP_RATE};
use latimer_speech::Word;

/// A window whose text is known.
pub(crate) struct Aligner<'a> {
    pub cx: &'a Context<'a>,
    pub encoding: &'a Encoding,
    pub language: &'a str,
    /// When the window starts, and the frames of audio that it has.
    pub start: f64,
    pub frames: usize,
}

impl Aligner<'_> {
    /// Finds the words of `phrases`, and fits each phrase's time to them. The speech before them
    /// ended at `last_end`. Returns when each token starts, and when the last ends.
    pub(crate) async fn time(&self, phrases: &mut [Phrase], last_end: f64) -> Result<Vec<f64>> {
        let (vocabulary, options) = (&self.cx.model.vocabulary, self.cx.options());
        let texts: Vec<_> =
            phrases.iter().map(|phrase| vocabulary.text_only(&phrase.tokens)).collect();
        let (starts, probabilities) = self.align(&texts.concat()).await?;

        let mut next = 0;
        for (phrase, text) in phrases.iter_mut().zip(&texts) {
            let pieces = text.iter().map(|&token| vocabulary.bytes(token));
            for (text, count) in grouping::words(pieces, self.language) {
                let probability = probabilities[next..][..count].iter().sum::<f32>() / count as f32;
                phrase.words.push((
                    Word::new(starts[next]..starts[next + count], text, probability),
                    count,
                ));
                next += count;
            }
        }
        let pace = trimming::Pace::of(phrases);
        pace.trim_at_stops(phrases);
        let mut last_end = last_end;
        for phrase in phrases {
            phrase.words = grouping::attach_marks(std::mem::take(&mut phrase.words), options);
            pace.fit(phrase, last_end);
            last_end = phrase.time.end;
        }
        Ok(starts)
    }

    /// When each token of `text` starts, and when the last ends; and each one's probability.
    async fn align(&self, text: &[TokenId]) -> Result<(Vec<f64>, Vec<f32>)> {
        let (model, task) = (self.cx.model, self.cx.prepared.task);
        let instruction = model.instruction(self.language, task);
        let (forced, request) = ForcedDecoding::request(&model.vocabulary, &instruction, text);
        let decoded = self.cx.decode(self.encoding, request).await?;

        let keys = (self.frames / FRAMES_PER_TIMESTAMP).max(1);
        let steps = forced.steps(&decoded, self.encoding.rows(), keys, dtw::REACH);
        Ok((
            steps.iter().map(|steps| self.start + steps.start as f64 / TIMESTAMP_RATE).collect(),
            ForcedDecoding::probabilities(&decoded),
        ))
    }
}
