//! Whisper one window at a time, for a caller that makes its own features and prompts. The results
//! are CTranslate2's.

mod align;
mod options;
mod rules;
mod search;

use std::sync::Arc;

use latimer_engine_core::engine::{Decode, Decoded, Encoding, Group, Pending, Probe, Source};
use latimer_engine_core::{Result, ensure_request};

pub use align::Alignment;
pub use options::SearchOptions;
pub(crate) use rules::Suppressions;
pub use search::{Found, Sequence};

use crate::WhisperModel;

/// An encoded window on a device. Clones share it.
#[derive(Clone, Debug)]
pub struct EncodedWindow {
    // Dropped in this order, so that the last holder of a model has let go of its memory.
    encoding: Encoding,
    model: Arc<WhisperModel>,
}

impl EncodedWindow {
    /// Encodes log-mel `features`, which hold the frames of one band after another.
    pub fn encode(model: &Arc<WhisperModel>, features: &[f32]) -> Result<Pending<Self>> {
        let (mels, most) = (model.mels(), model.window_frames);
        let frames = features.len() / mels;
        ensure_request!(
            features.len().is_multiple_of(mels) && (1..=most).contains(&frames),
            "the model takes {mels} mel bands of 1 to {most} frames, which {} numbers are not",
            features.len()
        );
        let frame = |index| features[index..].iter().step_by(frames).copied();
        Ok(Self::submit(model, Source::Features((0..frames).flat_map(frame).collect())))
    }

    /// Puts what [`read`](Self::read) gave back on a device.
    pub fn restore(model: &Arc<WhisperModel>, rows: Vec<f32>) -> Pending<Self> {
        Self::submit(model, Source::Encoded(rows))
    }

    /// The number of rows in the encoder's output.
    pub fn rows(&self) -> usize {
        self.encoding.rows()
    }

    /// The encoder's output, row after row.
    pub fn read(&self) -> Pending<Vec<f32>> {
        self.model.engine().read(&self.encoding)
    }

    /// Each language's code and its probability among them all, the likeliest first.
    pub fn languages(&self) -> Result<Pending<Vec<(String, f32)>>> {
        let vocabulary = &self.model.vocabulary;
        let (codes, tokens): (Vec<_>, Vec<_>) = vocabulary.languages.iter().cloned().unzip();
        ensure_request!(!codes.is_empty(), "this model knows only English; it detects no language");
        let probes = vec![Probe::new(0, tokens)];
        let request = Decode { prompt: vec![vocabulary.start], probes, ..Decode::default() };
        Ok(self.decode(request).map(|decoded| {
            let log_probs = decoded.probes.concat();
            let best = log_probs.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            let weights = log_probs.iter().map(|log_prob| (log_prob - best).exp());
            let total: f32 = weights.clone().sum();
            let mut ranked: Vec<_> = codes.into_iter().zip(weights.map(|w| w / total)).collect();
            ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
            ranked
        }))
    }

    fn submit(model: &Arc<WhisperModel>, source: Source) -> Pending<Self> {
        let (pending, model) =
            (model.engine().encode(source, &Group::default()), Arc::clone(model));
        pending.map(|encoding| Self { encoding, model })
    }

    fn decode(&self, request: Decode) -> Pending<Decoded> {
        self.model.engine().decode(Decode { encoding: Some(self.encoding.clone()), ..request })
    }
}
