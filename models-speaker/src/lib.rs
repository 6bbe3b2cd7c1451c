//! CAM++ (Wang and others, 2023), which gives an embedding of the voice in some speech.
//!
//! A [`CamPlusPlus`] is a checkpoint in the layout of 3D-Speaker and FunASR. A [`SpeakerModel`] is
//! one that runs on a device, and is a [`SpeakerEmbedder`](latimer_speech::SpeakerEmbedder).

#![forbid(unsafe_code)]

mod build;
mod import;
mod model;

pub use import::CamPlusPlus;
pub use model::SpeakerModel;

/// The bands of its features.
const MELS: usize = 80;
