//! Checks options before a model has been downloaded.

use latimer_audio::language_code;
use latimer_engine_core::{Result, ensure_request};

use crate::TranscribeOptions;

/// In seconds.
const LONGEST_WINDOW: f64 = 30.0;

/// Checks the ranges of `options`, and for a model that `is_whisper`, that each language is one.
/// Another model may take longer chunks, and any word as the label of its language.
pub fn preflight(options: &TranscribeOptions, is_whisper: bool) -> Result<()> {
    if !is_whisper {
        let chunk_length = options.chunk_length.min(LONGEST_WINDOW);
        return options.clone().chunk_length(chunk_length).check();
    }
    options.check()?;
    let given = options.language.iter().filter(|name| !name.trim().eq_ignore_ascii_case("auto"));
    for name in given.chain(&options.allowed_languages) {
        ensure_request!(
            language_code(name).is_some(),
            "unknown language {name:?}; give a language's name or code, such as German or de"
        );
    }
    Ok(())
}
