//! Why a recording could not be read.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::SampleFormat;
use crate::codec::MAX_CHANNELS;
use crate::recording::MAX_SPLIT_CHANNELS;
use crate::resampler::RATES;

/// A recording that could not be read. It displays as one line, which names the file.
#[derive(Debug)]
#[non_exhaustive]
pub struct Error {
    /// The file or the name of the pipe, unless the samples came from memory.
    pub path: Option<PathBuf>,
    /// What was wrong.
    pub kind: ErrorKind,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => write!(f, "cannot read {}: {}", path.display(), self.kind),
            None => write!(f, "cannot use the samples: {}", self.kind),
        }
    }
}

impl std::error::Error for Error {}

/// What was wrong with a recording.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Nothing is at the path.
    #[error("there is no such file; check the path")]
    Missing,
    /// The path is a directory.
    #[error("it is a directory; name the recordings inside it")]
    Directory,
    /// The operating system would not open or read the file.
    #[error("{0}; check that the file is readable")]
    Io(io::Error),
    /// The file has no bytes.
    #[error("the file is empty; record or copy it again")]
    Empty,
    /// The content is in no known audio format.
    #[error("it is not a recording in any known format; give an audio or video file")]
    NotAudio,
    /// The file has video or other tracks, but none of audio.
    #[error("it has no audio track; give a recording with sound")]
    NoAudio,
    /// The input is a pipe, and what is needed to decode the audio comes after it.
    #[error("its index comes after its audio, so a pipe will not do; save it and give the path")]
    NeedsFile,
    /// The named container or codec has no reader here.
    #[error("{0} is not supported; convert it to FLAC, MP3 or 16-bit WAV")]
    Unsupported(String),
    /// The file is too damaged to give any audio, for the stated reason.
    #[error("the file is damaged ({0}); copy or export it again")]
    Damaged(String),
    /// The sample rate, in hertz, is one that no real recording has.
    #[error(
        "the sample rate of {0} Hz is outside {low} to {high} Hz; correct it or resample",
        low = RATES.start(),
        high = RATES.end()
    )]
    SampleRate(u32),
    /// The number of channels is one that no real recording has.
    #[error("{0} channels are declared, not 1 to {MAX_CHANNELS}; correct the number")]
    ChannelCount(u64),
    /// The chosen channel does not exist.
    #[error("it has no channel {number}; choose {}", choices(*.channels))]
    NoSuchChannel {
        /// The chosen channel, counted from 1.
        number: usize,
        /// How many there are.
        channels: usize,
    },
    /// The chosen audio track does not exist.
    #[error("it has no audio track {wanted}; choose among {tracks}")]
    NoSuchTrack {
        /// Its number or its language.
        wanted: String,
        /// A list of those that do.
        tracks: String,
    },
    /// The chosen one of several audio tracks cannot be decoded.
    #[error("audio track {number}: {cause}, or choose another track among {tracks}")]
    BadTrack {
        /// Counted from 1.
        number: usize,
        /// What is wrong with it.
        cause: Box<ErrorKind>,
        /// A list of them all.
        tracks: String,
    },
    /// There are too many channels to keep apart.
    #[error("it has {0} channels, and at most {MAX_SPLIT_CHANNELS} can be split; choose one")]
    TooManyToSplit(usize),
    /// The name is not that of a [`SampleFormat`].
    #[error(
        "there is no sample format '{0}'; use one of {names}",
        names = SampleFormat::NAMES.join(", ")
    )]
    SampleFormat(String),
}

impl ErrorKind {
    pub(crate) fn damaged(reason: impl Into<String>) -> Self {
        Self::Damaged(reason.into())
    }

    pub(crate) fn truncated() -> Self {
        Self::damaged("it ends too soon")
    }

    pub(crate) fn unsupported_codec(name: impl fmt::Display) -> Self {
        Self::Unsupported(format!("the {name} codec"))
    }

    pub(crate) fn at(self, path: Option<&Path>) -> Error {
        Error { path: path.map(Path::to_owned), kind: self }
    }
}

fn choices(channels: usize) -> String {
    match channels {
        1 => "channel 1, as it is mono".to_owned(),
        _ => format!("one from 1 to {channels}"),
    }
}
