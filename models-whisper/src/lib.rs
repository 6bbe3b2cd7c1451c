//! Whisper, on Latimer's Transformer: from 16 kHz samples to timed text.
//!
//! A recording is cut at its pauses into `passage`s, which are decoded side by side, or else it is
//! one long passage. A `walk` takes a passage window by window. It checks for the `presence` of
//! speech, makes `attempt`s until one looks right, and times the `words` if they are needed. A window
//! whose text `repeats` itself or fails its `review` is decoded again in parts. `transcription` has
//! the threads that do this while the recording is still being read. `window` serves callers that do
//! all that themselves.

#![forbid(unsafe_code)]

mod attempt;
mod byte_pairs;
mod heard;
mod language;
mod mel;
mod model;
mod options;
mod pace;
mod passage;
mod piece;
mod placing;
mod preflight;
mod presence;
mod prompt;
mod repeats;
mod review;
mod rules;
mod segment;
mod settling;
mod span;
mod training;
mod transcription;
mod vocabulary;
mod walk;
pub mod window;
mod words;

pub use mel::Spectrogram;
pub use model::WhisperModel;
pub use options::{Task, TranscribeOptions};
pub use passage::Monitor;
pub use preflight::preflight;
pub use segment::{Segment, Word};
pub use transcription::{Recording, Samples, Track, Transcription, Transcriptions, WarningSource};
