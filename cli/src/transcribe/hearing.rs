//! The two kinds of model that transcribe, behind one face.

use std::path::Path;

use anyhow::{Result, bail};
use clap::{ArgMatches, Args, Command, FromArgMatches, Id, parser::ValueSource};
use latimer::{Audio, CtcOptions, Profile, Segment, TranscribeOptions, Wav2Vec2, Whisper};

use super::{Arguments, DecodingFlags};

/// The flags of [`DecodingFlags`] that a wav2vec2 honours, or that change no result.
const OF_WAV2VEC2: [&str; 3] = ["batch_size", "chunk_length", "language"];

pub(super) enum Model {
    Whisper(Whisper, Box<TranscribeOptions>),
    /// With the language to state, and whether to keep the words.
    Wav2Vec2(Wav2Vec2, CtcOptions, String, bool),
}

/// One recording's transcription.
pub(super) struct Hearing {
    pub language: String,
    pub duration: Option<f64>,
    pub segments: Box<dyn Segments>,
}

/// Either model's transcription.
pub(super) trait Segments: Iterator<Item = latimer::Result<Segment>> {
    /// All are there after the last segment. The log has printed each already.
    fn warnings(&self) -> Vec<String>;
}

/// A wav2vec2 times every word, whether or not that is wanted.
struct CtcSegments {
    transcription: latimer::CtcTranscription,
    has_words: bool,
}

/// The names of the decoding flags that are on the command line. It adds no flag of its own.
pub(super) struct Given(Vec<String>);

impl Model {
    pub(super) fn load(model: &Path, arguments: &Arguments) -> Result<Self> {
        let Arguments { load, output, decoding, given, .. } = arguments;
        let loading = load.options();
        match Whisper::load_with(model, &loading) {
            Err(error) if error.to_string().contains("this is a wav2vec2 model") => {}
            whisper => {
                let options = decoding.options().word_timestamps(output.needs_words());
                return Ok(Self::Whisper(whisper?, options.into()));
            }
        }
        if let Some(flag) = given.0.iter().find(|flag| !OF_WAV2VEC2.contains(&flag.as_str())) {
            bail!("--{} is for Whisper, and this is a wav2vec2 model", flag.replace('_', "-"));
        }
        let options =
            decoding.chunk_length.into_iter().fold(CtcOptions::default(), CtcOptions::chunk_length);
        let language = decoding.language.clone().unwrap_or_else(|| "und".into());
        let model = Wav2Vec2::load_with(model, &loading)?;
        model.check(&options)?;
        Ok(Self::Wav2Vec2(model, options, language, output.needs_words()))
    }

    /// Where it runs.
    pub(super) fn place(&self) -> String {
        match self {
            Self::Whisper(model, _) => {
                format!("{} in {}", model.device_name(), model.compute_type())
            }
            Self::Wav2Vec2(model, ..) => {
                format!("{} in {}", model.device_name(), model.compute_type())
            }
        }
    }

    pub(super) fn hear(
        &self,
        recordings: Vec<Audio>,
    ) -> Result<Box<dyn Iterator<Item = latimer::Result<Hearing>> + '_>> {
        Ok(match self {
            Self::Whisper(model, options) => {
                Box::new(model.start_all(recordings, options)?.map(|each| {
                    each.map(|each| Hearing {
                        language: each.language().into(),
                        duration: each.duration(),
                        segments: Box::new(each),
                    })
                }))
            }
            &Self::Wav2Vec2(ref model, ref options, ref language, has_words) => {
                Box::new(recordings.into_iter().map(move |audio| {
                    let transcription = model.start(audio.prefer_languages([language]), options)?;
                    let duration = transcription.duration();
                    let segments = CtcSegments { transcription, has_words };
                    Ok(Hearing {
                        language: language.clone(),
                        duration,
                        segments: Box::new(segments),
                    })
                }))
            }
        })
    }

    pub(super) fn profile(&self) -> latimer::Result<Profile> {
        match self {
            Self::Whisper(model, _) => model.profile(),
            Self::Wav2Vec2(model, ..) => model.profile(),
        }
    }
}

impl Segments for latimer::Transcription {
    fn warnings(&self) -> Vec<String> {
        Self::warnings(self)
    }
}

impl Segments for CtcSegments {
    fn warnings(&self) -> Vec<String> {
        self.transcription.warnings()
    }
}

impl Iterator for CtcSegments {
    type Item = latimer::Result<Segment>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut next = self.transcription.next()?;
        if let (Ok(segment), false) = (&mut next, self.has_words) {
            segment.words.clear();
        }
        Some(next)
    }
}

impl FromArgMatches for Given {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let group = DecodingFlags::group_id().expect("a derived set of flags is a group");
        let ids = matches.get_many::<Id>(group.as_str()).into_iter().flatten().map(Id::as_str);
        Ok(Self(
            ids.filter(|id| matches.value_source(id) == Some(ValueSource::CommandLine))
                .map(Into::into)
                .collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| *self = given)
    }
}

impl Args for Given {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
