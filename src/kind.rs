//! Tells which type opens a model.

use std::path::Path;

use latimer_models_transformer::Family;

use crate::locate::locate;
use crate::whisper::SHORT_NAMES;
use crate::{LoadOptions, Result};

/// The kinds of model, each named for the type that opens it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ModelKind {
    /// [`Whisper`](crate::Whisper).
    Whisper,
    /// [`Wav2Vec2`](crate::Wav2Vec2).
    Wav2Vec2,
    /// [`Translator`](crate::Translator).
    Translator,
    /// [`Generator`](crate::Generator).
    Generator,
    /// [`Encoder`](crate::Encoder).
    Encoder,
}

impl ModelKind {
    /// That of a directory, a hub id or a short name. The model is downloaded if need be, but not loaded.
    pub fn of(model: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        let (_, transformer) = locate(model.as_ref(), SHORT_NAMES, options)?;
        Ok(match transformer.spec.family {
            Family::Whisper => Self::Whisper,
            Family::Wav2Vec2 => Self::Wav2Vec2,
            Family::Generator => Self::Generator,
            Family::Encoder => Self::Encoder,
            _ => Self::Translator,
        })
    }
}
