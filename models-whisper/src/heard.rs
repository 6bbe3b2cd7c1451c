//! The first look at a window: its encoding, its language, and whether it has speech.

use latimer_engine_core::Result;
use latimer_engine_core::engine::Encoding;

use crate::language::Language;
use crate::mel::FRAME_RATE;
use crate::passage::Passage;
use crate::presence::Signs;
use crate::span::Span;
use crate::transcription::Worker;

/// In a short window the model is more often wrong, and only a surer guess is believed.
const SURE_WHEN_SHORT: f32 = 0.9;

/// A window with speech.
pub(crate) struct Heard {
    pub encoding: Encoding,
    pub language: Language,
}

impl Heard {
    /// Encodes the window at frame `seek`, padded to `span` unless that leaves it in doubt. A caller
    /// that `detects` goes by the language. Returns nothing if the window has no speech.
    pub(crate) fn at(
        worker: &Worker,
        passage: &Passage,
        seek: usize,
        span: Span,
        detects: bool,
    ) -> Result<Option<Self>> {
        let encoding = worker.encode(passage, seek, span)?;
        let signs = Signs::of(worker, &encoding)?;
        let language = Language::likeliest(worker, &signs.languages);
        let is_unsure = detects && language.probability < SURE_WHEN_SHORT;
        if worker.is_short(&encoding) && (is_unsure || signs.are_doubtful()) {
            drop(encoding);
            return Self::at(worker, passage, seek, Span::Whole, detects);
        }
        let time = seek as f64 / FRAME_RATE..passage.time().end;
        let is_speech = signs.show_speech(worker, &encoding, passage, time, &language)?;
        Ok(is_speech.then_some(Self { encoding, language }))
    }
}
