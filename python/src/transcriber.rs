//! Whole recordings, with any speech model.

use std::io::Cursor;
use std::path::PathBuf;

use latimer::{Audio, AudioTrack, Setter, TranscribeOptions, Transcription};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;

use crate::error::exception;
use crate::floats::Floats;
use crate::load::model;
use crate::options::{self, Named, parsed};
use crate::segment::Segment;
use crate::stream::{Producer, Stream};

impl Named for TranscribeOptions {
    fn names() -> Vec<&'static str> {
        Self::ALL.iter().map(|option| option.name).collect()
    }

    fn set(self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Self> {
        let option = Self::ALL.iter().find(|option| option.name == name);
        let setter = option.expect("the caller has checked the name").setter;
        if value.is_none() && !matches!(setter, Setter::Threshold(_)) {
            return Ok(self);
        }
        Ok(match setter {
            Setter::Switch(set) => set(self, value.extract()?),
            Setter::Count(set) => set(self, value.extract()?),
            Setter::Number(set) => set(self, value.extract()?),
            Setter::Seconds(set) => set(self, value.extract()?),
            Setter::Threshold(set) => set(self, value.extract()?),
            Setter::Text(set) => set(self, value.extract()?),
            Setter::Task(set) => set(self, parsed(value.extract()?)?),
            Setter::Speakers(set) => set(self, parsed(value.str()?.to_string())?),
            Setter::Languages(set) | Setter::Names(set) => set(self, value.extract()?),
            Setter::Tokens(set) => set(self, value.extract()?),
            Setter::Numbers(set) => set(self, value.extract()?),
            Setter::Clips(set) => {
                let clips: Vec<[f64; 2]> = value.extract()?;
                set(self, clips.into_iter().map(|[start, end]| start..end).collect())
            }
        })
    }
}

/// Samples and their rate, a file's content and its name, or a path.
#[derive(FromPyObject)]
enum Recording {
    Content(PyBackedBytes, String),
    Samples(Floats, u32),
    File(PathBuf),
}

model! {
    /// A loaded speech model.
    Transcriber {
        /// The codes of the languages that it knows.
        fn languages(&self) -> PyResult<Vec<String>> {
            Ok(self.0.get()?.languages().into_iter().map(str::to_owned).collect())
        }

        /// Starts a live session.
        fn live(&self, options: &Bound<'_, PyDict>) -> PyResult<Stream> {
            crate::live::start(latimer::Transcriber::clone(&self.0.get()?), options::read(options)?)
        }

        /// For each recording in turn: its language, that one's probability and the length that it
        /// claims; then its segments; and then its real length. A list of all its warnings so far
        /// precedes any of those when it has grown. An error ends its part.
        fn transcribe(
            &self,
            recordings: Vec<Recording>,
            track: String,
            channel: String,
            max_duration: f64,
            options: &Bound<'_, PyDict>,
        ) -> PyResult<Stream> {
            let (model, channels) = (self.0.get()?, parsed(channel)?);
            let track: AudioTrack = parsed(track)?;
            let options: TranscribeOptions = options::read(options)?;
            model.check(&options).map_err(exception)?;
            let audio = |recording: Recording| {
                recording.audio().track(track.clone()).channels(channels).max_duration(max_duration)
            };
            let recordings: Vec<Audio> = recordings.into_iter().map(audio).collect();
            Stream::start(move |producer| {
                let options = options.cancel_when(producer.watch());
                for transcription in model.start_all(recordings, &options)? {
                    match transcription.and_then(|transcription| report(transcription, producer)) {
                        Err(error) if producer.is_closed() => return Err(error),
                        Err(error) => producer.raise(exception(error)),
                        Ok(()) => {}
                    }
                }
                Ok(())
            })
        }
    }
}

impl Recording {
    fn audio(self) -> Audio {
        match self {
            Self::Content(bytes, name) => Audio::stream(Cursor::new(bytes.to_vec()), &name),
            Self::Samples(Floats(samples), rate) => Audio::samples(samples, rate),
            Self::File(path) => Audio::file(path),
        }
    }
}

fn report(mut transcription: Transcription, producer: &Producer) -> latimer::Result<()> {
    let mut sent = 0;
    let mut send_warnings = |transcription: &Transcription| {
        let warnings = transcription.warnings();
        if std::mem::replace(&mut sent, warnings.len()) < warnings.len() {
            producer.send(warnings);
        }
    };
    send_warnings(&transcription);
    let language = transcription.language().to_owned();
    producer.send((language, transcription.language_probability(), transcription.duration()));
    while let Some(segment) = transcription.next() {
        send_warnings(&transcription);
        producer.send(Segment::from(segment?));
    }
    send_warnings(&transcription);
    producer.send(transcription.duration().unwrap_or_default());
    Ok(())
}
