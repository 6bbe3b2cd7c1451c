//! A recording, as callers hand it over.

mod tee;
mod track;

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use latimer_audio::{OpenOptions, RawPcm, Reader};
use latimer_engine_core::{Error as EngineError, ensure_request};
use latimer_models_whisper::{Recording, Samples, Track};

pub use self::track::AudioTrack;
use crate::{Error, ErrorKind, Result};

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
pub struct SampleFormat(latimer_audio::SampleFormat);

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

    /// Has [`AudioTrack::Auto`] prefer a track in any of these languages. [`Whisper`](crate::Whisper)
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
        }
    }

    pub(crate) fn open(self) -> Result<Recording, EngineError> {
        let most = self.max_duration;
        let check = move |seconds: f64| {
            ensure_request!(seconds <= most, "the recording is longer than the limit of {most} s");
            Ok(())
        };
        let Recording { tracks, duration, warnings } = self.tracks().map_err(unreadable)?;
        duration.map_or(Ok(()), check)?;
        let limit = |Track { channel, samples }| {
            let mut count = 0;
            let samples = samples.map(move |chunk| {
                count += chunk.as_ref().map_or(0, Vec::len);
                check(count as f64 / f64::from(latimer_audio::SAMPLE_RATE)).and(chunk)
            });
            Track { channel, samples: Box::new(samples) }
        };
        Ok(Recording { tracks: tracks.into_iter().map(limit).collect(), duration, warnings })
    }

    fn tracks(self) -> Result<Recording, latimer_audio::Error> {
        use latimer_audio::Recording as Container;
        let one = |reader: Reader, channel| vec![Track { channel, samples: samples(reader) }];
        let options = OpenOptions { raw: self.raw, track: self.track.choice(self.languages) };
        let file = match self.source {
            Source::File(path) => Container::open_with(&path, options),
            Source::Opened(file, name) => Container::from_file(file, &name, options),
            Source::Stream(source, name) => Container::from_pipe_with(source, &name, options),
            Source::Samples(samples, rate) => {
                let duration = Some(samples.len() as f64 / f64::from(rate));
                return Ok(Recording {
                    tracks: one(Reader::from_samples(samples, rate)?, None),
                    duration,
                    warnings: Box::new(Vec::new),
                });
            }
        }?;
        let duration = file.duration_hint().map(|duration| duration.as_secs_f64());
        let warnings = file.warnings();
        let tracks = match self.channels {
            Channels::Mix => one(file.mix(), None),
            Channels::One(number) => one(file.channel(number)?, Some(number)),
            Channels::Split => {
                let count = file.channels();
                let branches =
                    tee::branches(file.split()?.map(|chunks| chunks.map_err(unreadable)), count);
                (1..)
                    .zip(branches)
                    .map(|(number, samples)| Track { channel: Some(number), samples })
                    .collect()
            }
        };
        Ok(Recording { tracks, duration, warnings: Box::new(move || warnings.to_vec()) })
    }
}

fn samples(reader: Reader) -> Samples {
    Box::new(reader.map(|chunk| chunk.map_err(unreadable)))
}

fn unreadable(error: latimer_audio::Error) -> EngineError {
    EngineError::Request(error.to_string())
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
            _ => Err(Error::new(
                ErrorKind::InvalidOption,
                format!("unknown channel {name:?}; choose mix, split, or a number counting from 1"),
            )),
        }
    }
}

impl FromStr for SampleFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        name.parse().map(Self).map_err(|error| Error::new(ErrorKind::InvalidOption, error))
    }
}
