//! All that holds for any speech model.
//!
//! ```text
//! Audio → samples → voice detection → Windows → Recognizer → Segments → Formatter
//! ```
//!
//! A model implements [`Recognizer`]. A [`Pipeline`] reads recordings, cuts their speech into
//! windows, has the model recognise many at once, and puts the segments back in order.

#![forbid(unsafe_code)]

mod align;
mod audio;
mod capabilities;
mod edit;
mod format;
mod glossary;
mod live;
pub mod mel;
mod options;
mod pipeline;
mod pool;
mod recognizer;
mod segmenter;
mod speakers;
mod transcript;
mod translation;
mod utterance;
mod vad;
mod votes;
mod window;

pub use audio::{Audio, AudioTrack, Channels, Clips, SampleFormat};
pub use capabilities::Capabilities;
pub use format::{Format, FormatOptions, Formatter};
pub use glossary::Glossary;
pub use latimer_audio::{NOTES, find_language};
pub use live::{LiveEvent, LiveInput, LiveSession, LiveStopper, Pass};
pub use options::{OptionInfo, Setter, Task, TranscribeOptions};
pub use pipeline::{Pipeline, Transcription, Transcriptions};
pub use recognizer::{Language, Output, Recognizer, Request};
pub use segmenter::{Segmenter, TimedWord};
pub use speakers::{SpeakerEmbedder, Speakers};
pub use transcript::{Origin, Segment, Transcript, Word};
pub use translation::Subtitles;
pub use utterance::Utterance;
pub use votes::Votes;
pub use window::{Pause, Timeline, Window};

/// The samples in a second of the audio that models are given.
pub const SAMPLE_RATE: f64 = latimer_audio::SAMPLE_RATE as f64;
