//! `latimer._native`: the `latimer` crate, for the Python package to call.
//!
//! Whatever takes time returns a `Stream` at once, and works on a thread that never touches Python.
//! Options come as dictionaries whose keys are the names of the crate's setters.

#![cfg(feature = "extension")]
#![forbid(unsafe_code)]

mod encoder;
mod error;
mod floats;
mod generator;
mod live;
mod load;
mod log;
mod options;
mod reranker;
mod resident;
mod search;
mod segment;
mod stream;
mod transcriber;
mod translator;
mod wav2vec2;
mod window;

use std::path::PathBuf;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

/// What `latimer doctor` finds, as JSON.
#[pyfunction]
fn survey(py: Python<'_>) -> PyResult<String> {
    serde_json::to_string(&py.detach(latimer::doctor::Machine::survey))
        .map_err(|error| PyRuntimeError::new_err(error.to_string()))
}

/// Whether `path` has the extension or the headers of an audio or video file.
#[pyfunction]
fn is_recording(py: Python<'_>, path: PathBuf) -> bool {
    py.detach(|| latimer::Audio::is_recording(&path))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        encoder::Encoder,
        generator::Generator,
        is_recording,
        live::LiveInput,
        load::convert,
        reranker::Reranker,
        segment::lay_out,
        stream::{Stream, shut_down},
        survey,
        transcriber::Transcriber,
        translator::Translator,
        wav2vec2::Wav2Vec2,
        window::{EncodedWindow, Whisper},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init() {
        crate::log::collect();
    }
}
