//! What every step of decoding a window needs: the model, the request, and the window's features.

use std::sync::Arc;

use latimer_engine_core::Result;
use latimer_engine_core::engine::{Decode, Decoded, Encoding, Source};
use latimer_speech::mel::Spectrogram;
use latimer_speech::{Request, Task, TranscribeOptions, Window};

use crate::WhisperModel;
use crate::model::FRAMES_PER_TIMESTAMP;
use crate::prompt::PromptTokens;
use crate::rules::WhisperRules;
use crate::short_context::Padding;

/// What is derived from a transcription's options, once.
#[derive(Debug)]
pub(crate) struct Prepared {
    pub task: Task,
    pub prompts: PromptTokens,
    pub rules: Arc<WhisperRules>,
    /// The most frames of audio that are encoded at once.
    pub window_frames: usize,
}

pub(crate) struct Context<'a> {
    pub model: &'a WhisperModel,
    pub request: &'a Request,
    pub prepared: &'a Prepared,
}

/// A window and its log-mel features.
pub(crate) struct Features {
    pub window: Window,
    pub spectrogram: Spectrogram,
}

impl Context<'_> {
    pub(crate) fn options(&self) -> &TranscribeOptions {
        &self.request.options
    }

    pub(crate) fn features(&self, window: &Window) -> Features {
        let mut spectrogram = Spectrogram::new(self.model.mels());
        spectrogram.push(&window.samples());
        spectrogram.finish();
        Features { window: window.clone(), spectrogram }
    }

    /// The frames of audio that are encoded from frame `seek` on.
    pub(crate) fn frames(&self, input: &Features, seek: usize) -> usize {
        self.prepared.window_frames.min(input.spectrogram.frames() - seek)
    }

    /// Encodes `input` from frame `seek` on.
    pub(crate) async fn encode(
        &self,
        input: &Features,
        seek: usize,
        padding: Padding,
    ) -> Result<Encoding> {
        let frames = self.frames(input, seek);
        let padded = padding.frames(frames, self.model.window_frames);
        self.encode_features(input.spectrogram.window(seek..seek + frames, padded)).await
    }

    /// Encodes nothing but padding.
    pub(crate) async fn encode_silence(&self) -> Result<Encoding> {
        self.encode_features(vec![0.0; self.model.window_frames * self.model.mels()]).await
    }

    /// Whether `encoding` has less than the full padding.
    pub(crate) fn is_short(&self, encoding: &Encoding) -> bool {
        encoding.rows() * FRAMES_PER_TIMESTAMP < self.model.window_frames
    }

    pub(crate) async fn decode(&self, encoding: &Encoding, request: Decode) -> Result<Decoded> {
        let (encoding, group) = (Some(encoding.clone()), self.request.group.clone());
        self.model.engine().decode(Decode { encoding, group, ..request }).await
    }

    async fn encode_features(&self, features: Vec<f32>) -> Result<Encoding> {
        self.model.engine().encode(Source::Features(features), &self.request.group).await
    }
}
