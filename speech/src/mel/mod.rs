//! Log-mel features of 16 kHz samples, a hundred frames to the second.

mod filter;
mod kaldi;
mod nemo;
mod whisper;

pub use kaldi::KaldiFeatures;
pub use nemo::NemoFeatures;
pub use whisper::Spectrogram;

use crate::SAMPLE_RATE;

/// The samples in a frame, centred on its time.
pub const FRAME: usize = 400;
/// The samples from one frame to the next.
pub const HOP: usize = 160;
/// The frames in a second.
pub const FRAME_RATE: f64 = SAMPLE_RATE / HOP as f64;
