//! Which of a file's audio tracks to transcribe.

use std::path::Path;
use std::str::FromStr;

use latimer_audio::{OpenOptions, Recording, TrackChoice, language_code};
use latimer_engine_core::{Error, Result};

/// Which audio track of a file to read. It is parsed from `auto`, a number or a language.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AudioTrack {
    /// The main track in the language that is being transcribed, if that is given and there is one.
    /// Otherwise the file's default track.
    #[default]
    Auto,
    /// This one, counting the audio tracks from 1.
    Number(usize),
    /// The main track that is tagged with this language: a code such as `de`, `ger` or `de-AT`, or
    /// a name. A file's only track will do if it has no tag.
    Language(String),
}

impl AudioTrack {
    /// The number of the track that this takes from the file at `path`, for a recording that is
    /// expected to be in one of `languages`. A file with a single track gives none.
    pub fn number_in(&self, path: &Path, languages: &[String]) -> Result<Option<usize>> {
        let options =
            OpenOptions { raw: None, track: self.clone().choice(languages.to_vec()), ffmpeg: true };
        Recording::chosen_track(path, options).map_err(super::unreadable)
    }

    /// For a recording that is expected to be in one of `languages`.
    pub(super) fn choice(self, languages: Vec<String>) -> TrackChoice {
        match self {
            Self::Auto => TrackChoice::Preferring(languages),
            Self::Number(number) => TrackChoice::Number(number),
            Self::Language(language) => TrackChoice::Language(language),
        }
    }
}

impl FromStr for AudioTrack {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match (name, name.parse()) {
            ("auto", _) => Ok(Self::Auto),
            (_, Ok(number @ 1..)) => Ok(Self::Number(number)),
            _ if language_code(name).is_some() => Ok(Self::Language(name.into())),
            _ => Err(Error::Request(format!(
                "unknown track {:?}; choose auto, a number counting from 1, or a language such as en",
                String::from_iter(name.chars().take(40))
            ))),
        }
    }
}
