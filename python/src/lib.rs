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

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

/// What `latimer doctor` finds, as JSON.
#[pyfunction]
fn survey(py: Python<'_>) -> PyResult<String> {
    log::collect();
    serde_json::to_string(&py.detach(latimer::doctor::Machine::survey))
        .map_err(|error| PyRuntimeError::new_err(error.to_string()))
}

/// Whether `path` has the extension or the headers of an audio or video file.
#[pyfunction]
fn is_recording(py: Python<'_>, path: PathBuf) -> bool {
    py.detach(|| latimer::Audio::is_recording(&path))
}

/// Runs the `latimer` command, and gives its exit status. Nothing may have been loaded before.
#[pyfunction]
fn run_command(py: Python<'_>, command_line: Vec<OsString>) -> u8 {
    let status = py.detach(|| latimer_cli::latimer(command_line.into_iter()));
    // Rust does this at the end of its own `main` only. The command has reported any failure to write.
    _ = std::io::stdout().flush();
    (0..=u8::MAX).find(|&number| status == number.into()).unwrap_or(1)
}

#[pyfunction]
fn trim_heap(py: Python<'_>) {
    py.detach(latimer::trim_heap);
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
        run_command,
        segment::lay_out,
        stream::{Stream, shut_down},
        survey,
        transcriber::Transcriber,
        translator::Translator,
        trim_heap,
        wav2vec2::Wav2Vec2,
        window::{EncodedWindow, Whisper},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
