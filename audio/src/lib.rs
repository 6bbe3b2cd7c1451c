//! Turns a recording into the 16 kHz mono samples that speech models take, a chunk at a time.
//!
//! ```no_run
//! # fn main() -> Result<(), latimer_audio::Error> {
//! let mut samples = 0;
//! for chunk in latimer_audio::Reader::open("interview.m4a".as_ref())? {
//!     samples += chunk?.len();
//! }
//! let seconds = samples as f64 / f64::from(latimer_audio::SAMPLE_RATE);
//! # Ok(())
//! # }
//! ```
//!
//! A [`Recording`] also reads pipes and raw PCM, chooses a track, and can keep channels apart.
//!
//! The stages are: demuxer (packets and timestamps), codec (samples at the recording's rate),
//! timeline (trimming and gap filling), channel selection and resampler.

#![forbid(unsafe_code)]

mod buffer;
mod channels;
mod codec;
mod container;
mod converter;
mod damage;
mod decoder;
mod error;
mod extensions;
mod ffmpeg;
mod fields;
mod input;
mod language;
mod layout;
mod pcm_converter;
mod raw;
mod reader;
mod recording;
mod resampler;
mod timeline;
mod tracks;
mod warnings;

#[cfg(feature = "fuzzing")]
pub use container::fuzzing;
pub use error::Error;
use error::ErrorKind;
pub use extensions::{is_named_like_a_recording, starts_like_a_recording};
pub use language::{find_language, language_code};
pub use pcm_converter::PcmConverter;
pub use raw::{RawPcm, SampleFormat};
pub use reader::{Reader, SplitReader};
pub use recording::{OpenOptions, Recording};
pub use resampler::plan_real_fft;
pub use tracks::TrackChoice;
pub use warnings::Warnings;

/// The rate of every sample that a [`Reader`] yields, in hertz.
pub const SAMPLE_RATE: u32 = 16_000;

/// The `tracing` target of the messages, at the level `INFO`, that a person would want to see.
pub const NOTES: &str = "latimer::note";
