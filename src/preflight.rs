//! Checks that need no model, so that a mistake need not wait for a download.

use std::path::Path;

use crate::locate::is_short_name;
use crate::{Audio, Error, GenerateOptions, Result, TranscribeOptions, TranslateOptions};

/// Checks that `audio` can be opened and has the chosen track and channel. Only its start is read.
pub fn check_audio(audio: Audio) -> Result<()> {
    audio.check().map_err(Error::input)
}

/// Checks as much of `options` as can be known from the name of the speech `model`.
pub fn check_transcribe_options(
    model: impl AsRef<Path>,
    options: &TranscribeOptions,
) -> Result<()> {
    // Another model may take longer windows, and any word as the label of its language.
    if !is_short_name(model.as_ref()) {
        return Ok(options.check_ranges(options.chunk_length)?);
    }
    Ok(options
        .check_ranges(TranscribeOptions::default().chunk_length)
        .and_then(|()| options.check_languages())?)
}

/// Checks that `options` are in range for some model.
pub fn check_translate_options(options: &TranslateOptions) -> Result<()> {
    options.check().map_err(Error::from)
}

/// Checks that `options` are in range for some model.
pub fn check_generate_options(options: &GenerateOptions) -> Result<()> {
    options.check().map_err(Error::from)
}
