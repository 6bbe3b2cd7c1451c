//! Lends the models to a bounded number of threads.
//!
//! A thread may be stuck reading a pipe when its transcription is dropped, so nobody waits for
//! threads. They hold a model only while they work, though, and that is waited for. So no device is
//! still busy, or being freed, when the program ends.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use latimer_engine_core::engine::{Decode, Decoded, Encoding, Engine, Source};
use latimer_engine_core::{Error, Result};

use crate::mel::FRAME_RATE;
use crate::model::FRAMES_PER_TIMESTAMP;
use crate::passage::Passage;
use crate::prompt::Briefing;
use crate::rules::WhisperRules;
use crate::span::Span;
use crate::{TranscribeOptions, WhisperModel};

/// What the threads of some transcriptions share.
pub(crate) struct Crew {
    pub options: TranscribeOptions,
    /// The most workers at a time.
    pub size: usize,
    pub mels: usize,
    /// The most frames of audio in a window.
    pub window_frames: usize,
    pub(super) briefing: Briefing,
    rules: Arc<WhisperRules>,
    roster: Mutex<Roster>,
    changed: Condvar,
}

struct Roster {
    /// Empty once the crew is dismissed.
    models: Vec<Arc<WhisperModel>>,
    working: usize,
}

/// Dismisses a crew when it is dropped.
pub(super) struct Employer(pub Arc<Crew>);

/// A crew at work on one recording, for as long as someone wants the result.
#[derive(Clone)]
pub(crate) struct Job {
    pub crew: Arc<Crew>,
    pub cancelled: Arc<AtomicBool>,
}

/// The loan of a model.
pub(crate) struct Worker {
    // Dropped in this order, so that the model is back before the loan is seen to end.
    model: Arc<WhisperModel>,
    loan: Loan,
    /// Whether its windows go ahead of others.
    pub(super) urgent: bool,
}

struct Loan(Job);

impl Crew {
    /// `models` are at least one copy of a model that has resolved `options`.
    pub(super) fn new(models: Vec<Arc<WhisperModel>>, options: &TranscribeOptions) -> Self {
        let model = &models[0];
        Self {
            options: options.clone(),
            size: options.batch_size.unwrap_or(model.batch_size() * models.len()),
            mels: model.mels(),
            window_frames: model.window_frames.min((options.chunk_length * FRAME_RATE) as usize),
            briefing: Briefing::new(model, options),
            rules: Arc::new(WhisperRules::new(&model.vocabulary, &model.annotations, options)),
            roster: Mutex::new(Roster { models, working: 0 }),
            changed: Condvar::new(),
        }
    }

    pub(super) fn is_dismissed(&self) -> bool {
        self.roster().models.is_empty()
    }

    fn roster(&self) -> MutexGuard<'_, Roster> {
        self.roster.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while(&self, busy: impl FnMut(&mut Roster) -> bool) -> MutexGuard<'_, Roster> {
        self.changed.wait_while(self.roster(), busy).unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Employer {
    fn drop(&mut self) {
        let _models = std::mem::take(&mut self.0.roster().models);
        self.0.changed.notify_all();
        drop(self.0.wait_while(|roster| roster.working > 0));
    }
}

impl Job {
    pub(crate) fn is_wanted(&self) -> bool {
        let cancelled = self.cancelled.load(Ordering::Relaxed);
        !(cancelled || self.crew.is_dismissed() || self.crew.options.cancellation.has_come())
    }

    /// Waits for a place, and takes the model that the fewest hold.
    pub(super) fn hire(&self) -> Result<Worker> {
        let size = self.crew.size;
        let mut roster =
            self.crew.wait_while(|roster| roster.working == size && !roster.models.is_empty());
        let model = roster.models.iter().min_by_key(|model| Arc::strong_count(model)).cloned();
        let model = model.ok_or_else(cancelled)?;
        roster.working += 1;
        Ok(Worker { model, loan: Loan(self.clone()), urgent: false })
    }
}

pub(super) fn cancelled() -> Error {
    Error::Compute("the transcription was cancelled".into())
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.0.crew.roster().working -= 1;
        self.0.crew.changed.notify_all();
    }
}

impl Worker {
    pub(crate) fn model(&self) -> &WhisperModel {
        &self.model
    }

    pub(crate) fn crew(&self) -> &Crew {
        &self.loan.0.crew
    }

    pub(crate) fn options(&self) -> &TranscribeOptions {
        &self.loan.0.crew.options
    }

    pub(crate) fn briefing(&self) -> &Briefing {
        &self.loan.0.crew.briefing
    }

    pub(crate) fn rules(&self) -> Arc<WhisperRules> {
        self.loan.0.crew.rules.clone()
    }

    pub(crate) fn window_frames(&self) -> usize {
        self.loan.0.crew.window_frames
    }

    /// Encodes the window at frame `seek`, padded to `span`.
    pub(crate) fn encode(&self, passage: &Passage, seek: usize, span: Span) -> Result<Encoding> {
        let frames = self.window_frames().min(passage.spectrogram.frames() - seek);
        let padded = span.frames(frames, self.model.window_frames);
        self.encode_features(passage.spectrogram.window(seek..seek + frames, padded))
    }

    /// Encodes a window that is all padding.
    pub(crate) fn encode_nothing(&self) -> Result<Encoding> {
        self.encode_features(vec![0.0; self.model.window_frames * self.model.mels()])
    }

    fn encode_features(&self, features: Vec<f32>) -> Result<Encoding> {
        let encode = if self.urgent { Engine::encode_urgently } else { Engine::encode };
        let pending = encode(self.model.engine(), Source::Features(features));
        pending.wait_unless(|| !self.loan.0.is_wanted())
    }

    /// Whether `encoding` is of less than a whole window.
    pub(crate) fn is_short(&self, encoding: &Encoding) -> bool {
        encoding.rows() * FRAMES_PER_TIMESTAMP < self.model.window_frames
    }

    pub(crate) fn decode(&self, encoding: &Encoding, request: Decode) -> Result<Decoded> {
        let pending =
            self.model.engine().decode(Decode { encoding: Some(encoding.clone()), ..request });
        pending.wait_unless(|| !self.loan.0.is_wanted())
    }
}
