//! Why a recording could not be read.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::codec::MAX_CHANNELS;
use crate::recording::MAX_SPLIT_CHANNELS;
use crate::resampler::RATES;

/// A recording that could not be read. It displays as one line, which names the file.
#[derive(Debug)]
pub struct Error {
    /// The file or the name of the pipe, unless the samples came from memory.
    path: Option<PathBuf>,
    kind: ErrorKind,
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
pub(crate) enum ErrorKind {
    #[error("there is no such file; check the path")]
    Missing,
    #[error("it is a directory; name the recordings inside it")]
    Directory,
    #[error("{0}; check that the file is readable")]
    Io(io::Error),
    #[error("the file is empty; record or copy it again")]
    Empty,
    #[error(
        "it is not a recording in any known format; give an audio or video file, and no playlist"
    )]
    NotAudio,
    #[error("it has no audio track; give a recording with sound")]
    NoAudio,
    #[error("its index comes after its audio, so a pipe will not do; save it and give the path")]
    NeedsFile,
    #[error(
        "{0} is not supported; convert it to FLAC, MP3 or 16-bit WAV, or allow FFmpeg, as a server's --ffmpeg does"
    )]
    Unsupported(String),
    #[error("{0} needs FFmpeg; install that, with ffmpeg and ffprobe on the PATH")]
    NoFfmpeg(String),
    #[error("FFmpeg cannot decode it ({0}); copy or export it again")]
    Ffmpeg(String),
    #[error("the file is damaged ({0}); copy or export it again")]
    Damaged(String),
    #[error(
        "the sample rate of {0} Hz is outside {low} to {high} Hz; correct it or resample",
        low = RATES.start(),
        high = RATES.end()
    )]
    SampleRate(u32),
    #[error("{0} channels are declared, not 1 to {MAX_CHANNELS}; correct the number")]
    ChannelCount(u64),
    #[error("it has no channel {number}; choose {}", choices(*.channels))]
    NoSuchChannel { number: usize, channels: usize },
    #[error("it has no audio track {wanted}; choose among {tracks}")]
    NoSuchTrack { wanted: String, tracks: String },
    #[error("audio track {number}: {cause}, or choose another track among {tracks}")]
    BadTrack { number: usize, cause: Box<ErrorKind>, tracks: String },
    #[error("it has {0} channels, and at most {MAX_SPLIT_CHANNELS} can be split; choose one")]
    TooManyToSplit(usize),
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

    /// The same fault, with FFmpeg as its remedy.
    pub(crate) fn without_ffmpeg(self) -> Self {
        match self {
            Self::Unsupported(what) => Self::NoFfmpeg(what),
            Self::BadTrack { number, cause, tracks } => {
                Self::BadTrack { number, cause: cause.without_ffmpeg().into(), tracks }
            }
            other => other,
        }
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
