//! Whisper, on Latimer's Transformer, as a [`Recognizer`](latimer_speech::Recognizer).
//!
//! The `seek` loop decodes a window, and goes on from the last timestamp if speech is left. Each pass
//! checks for `no_speech`, decodes with temperature `fallback`, and times the `words` if they are
//! needed. Text that `repeats` itself or fails its `review` is decoded again in parts. [`window`]
//! serves callers that do all that themselves.

#![forbid(unsafe_code)]

mod bpe;
mod context;
mod encoded;
mod fallback;
mod generation_config;
mod language;
mod live;
mod model;
mod no_speech;
mod ordering;
mod prompt;
mod recognizer;
mod repeats;
mod review;
mod rules;
mod seek;
mod segments;
mod short_context;
mod speaking_rate;
mod timestamps;
mod vocabulary;
pub mod window;
mod words;

pub use model::WhisperModel;
