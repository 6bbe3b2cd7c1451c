//! NVIDIA's Parakeet: a FastConformer encoder under a CTC, an RNN-T or a TDT head.
//!
//! A [`Conformer`] is a model's files, imported. A [`ParakeetModel`] is one that runs on a device,
//! and is a [`Recognizer`](latimer_speech::Recognizer). One graph takes a window from its features
//! to its tokens.

#![forbid(unsafe_code)]

mod build;
mod config;
mod hotwords;
mod import;
mod languages;
mod model;
mod padding;
mod recognizer;
mod recovery;
mod vocabulary;

pub use import::Conformer;
pub use model::{ParakeetModel, load_encoder};
