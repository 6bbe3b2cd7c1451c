//! A recording, as callers hand it over.

mod clips;
mod pcm;
mod reader;
mod track;

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use latimer_audio::RawPcm;
use latimer_engine_core::{Error, Result};

pub use self::clips::Clips;
pub(crate) use self::clips::Progress;
pub(crate) use self::pcm::PcmStream;
pub(crate) use self::reader::{Opened, Samples};
pub use self::track::AudioTrack;

/// A recording: a file, a stream, or samples in memory. Any path converts into one.
///
/// It is read as it is transcribed, so memory does not grow with its length.
pub struct Audio {
    source: Source,
    raw: Option<RawPcm>,
    track: AudioTrack,
    /// The languages whose tracks are preferred.
    languages: Vec<String>,
    channels: Channels,
    max_duration: f64,
    ffmpeg: bool,
}

enum Source {
    File(PathBuf),
    Opened(File, PathBuf),
    Stream(Box<dyn Read + Send>, PathBuf),
    Samples(Vec<f32>, u32),
}

/// What to do with a recording's channels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Channels {
    /// Transcribe their mean, or in surround sound a mix that favours the centre and drops the
    /// low-frequency channel.
    #[default]
    Mix,
    /// Transcribe this one, counting from 1. In stereo, 1 is the left.
    One(usize),
    /// Transcribe each on its own, and label its segments.
    Split,
}

/// How raw samples are stored. It is parsed from one of `u8`, `s16le` (the default), `s16be`,
/// `s24le`, `s32le`, `f32le`, `f64le`, `alaw` and `mulaw`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SampleFormat(pub(crate) latimer_audio::SampleFormat);

impl Audio {
    /// An audio or video file, which is recognised by its content.
    pub fn file(path: impl AsRef<Path>) -> Self {
        Self::new(Source::File(path.as_ref().to_owned()))
    }

    /// The same from a file that is open already, such as a temporary one that has no path. It is
    /// read from its start. Messages call it `name`.
    pub fn opened(file: File, name: &str) -> Self {
        Self::new(Source::Opened(file, name.into()))
    }

    /// The same from a source that cannot seek, such as a pipe. Messages call it `name`.
    pub fn stream(source: impl Read + Send + 'static, name: &str) -> Self {
        Self::new(Source::Stream(Box::new(source), name.into()))
    }

    /// Mono samples between -1 and 1, `rate` to the second.
    pub fn samples(samples: impl Into<Vec<f32>>, rate: u32) -> Self {
        Self::new(Source::Samples(samples.into(), rate))
    }

    /// Says that a file or stream has no header, and holds these interleaved samples.
    #[must_use]
    pub fn raw(self, rate: u32, channels: u16, format: SampleFormat) -> Self {
        Self { raw: Some(RawPcm { rate, channels, format: format.0 }), ..self }
    }

    /// Which audio track of a file or stream to read. If there are several, a `tracing` event with
    /// the target [`NOTES`](crate::NOTES) lists them.
    #[must_use]
    pub fn track(self, track: AudioTrack) -> Self {
        Self { track, ..self }
    }

    /// Has [`AudioTrack::Auto`] prefer a track in any of these languages. Transcribing
    /// adds those that its options name.
    #[must_use]
    pub fn prefer_languages(mut self, languages: impl IntoIterator<Item: Into<String>>) -> Self {
        self.languages.extend(languages.into_iter().map(Into::into));
        self
    }

    /// What to do with the channels of a file or stream.
    #[must_use]
    pub fn channels(self, channels: Channels) -> Self {
        Self { channels, ..self }
    }

    /// Makes a recording of more than `seconds` an error: at once if it says that it is longer, and
    /// otherwise when that much has been read.
    #[must_use]
    pub fn max_duration(self, seconds: f64) -> Self {
        Self { max_duration: seconds, ..self }
    }

    /// Whether a format that Latimer cannot decode goes through the `ffmpeg` on the path, as it does by
    /// default. FFmpeg can then read this recording and nothing else.
    #[must_use]
    pub fn ffmpeg(self, is_allowed: bool) -> Self {
        Self { ffmpeg: is_allowed, ..self }
    }

    /// Whether `path` has the extension of an audio or video file, for walking a folder.
    pub fn is_likely(path: &Path) -> bool {
        latimer_audio::is_named_like_a_recording(path)
    }

    /// Whether `path` has such an extension, or else is a file whose headers are a recording's.
    /// A format that cannot be decoded counts, so that it gets an error instead of being left out.
    pub fn is_recording(path: &Path) -> bool {
        Self::is_likely(path) || latimer_audio::starts_like_a_recording(path)
    }

    fn new(source: Source) -> Self {
        Self {
            source,
            raw: None,
            track: AudioTrack::Auto,
            languages: Vec::new(),
            channels: Channels::Mix,
            max_duration: f64::INFINITY,
            ffmpeg: true,
        }
    }
}

pub(crate) fn unreadable(error: impl fmt::Display) -> Error {
    Error::Request(error.to_string())
}

impl<P: AsRef<Path>> From<P> for Audio {
    fn from(path: P) -> Self {
        Self::file(path)
    }
}

impl fmt::Debug for Audio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match &self.source {
            Source::File(name) | Source::Opened(_, name) | Source::Stream(_, name) => Some(name),
            Source::Samples(..) => None,
        };
        f.debug_struct("Audio")
            .field("name", &name)
            .field("track", &self.track)
            .field("channels", &self.channels)
            .finish_non_exhaustive()
    }
}

impl FromStr for Channels {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match (name, name.parse()) {
            ("mix", _) => Ok(Self::Mix),
            ("split", _) => Ok(Self::Split),
            (_, Ok(number @ 1..)) => Ok(Self::One(number)),
            _ => Err(Error::Request(format!(
                "unknown channel {name:?}; choose mix, split, or a number counting from 1"
            ))),
        }
    }
}

impl FromStr for SampleFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        name.parse().map(Self).map_err(unreadable)
    }
}
