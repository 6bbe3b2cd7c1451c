//! Whisper: whole recordings, and the way in to single windows.

use std::io::Cursor;
use std::ops::Range;
use std::path::PathBuf;

use latimer::{Audio, AudioTrack, Task, TranscribeOptions, Transcription};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;

use crate::error::exception;
use crate::floats::Floats;
use crate::load::model;
use crate::options::{self, named, parsed};
use crate::segment::Segment;
use crate::stream::{Outlet, Stream};
use crate::window::Window;

named!(TranscribeOptions {
    task: String => task,
    language: String,
    allowed_languages: Vec<String>,
    multilingual: bool,
    language_detection_windows: usize,
    language_detection_threshold: f32,
    beam_size: usize,
    best_of: usize,
    patience: f32,
    length_penalty: f32,
    repetition_penalty: f32,
    no_repeat_ngram_size: usize,
    max_new_tokens: usize,
    suppress_annotations: bool,
    suppress_tokens: Vec<u32>,
    suppress_blank: bool,
    temperatures: Vec<f32>,
    compression_ratio_threshold: Option<f32>,
    log_prob_threshold: Option<f32>,
    no_speech_threshold: Option<f32>,
    initial_prompt: String,
    hotwords: String,
    prefix: String,
    condition_on_previous_text: bool,
    prompt_reset_on_temperature: f32,
    timestamps: bool,
    max_initial_timestamp: f64,
    word_timestamps: bool,
    prepend_punctuations: String,
    append_punctuations: String,
    hallucination_silence_threshold: f64,
    clips: Vec<[f64; 2]> => clips,
    chunk_length: f64,
    batch_size: usize,
    short_context: bool,
    favour_short: bool,
    vad: bool,
    vad_threshold: f32,
    vad_neg_threshold: f32,
    vad_min_speech: f64,
    vad_min_silence: f64,
    vad_speech_pad: f64,
});

/// Samples and their rate, a file's content and its name, or a path.
#[derive(FromPyObject)]
enum Recording {
    Content(PyBackedBytes, String),
    Samples(Floats, u32),
    File(PathBuf),
}

model! {
    /// A loaded Whisper model.
    Whisper {
        /// The codes of the languages, whether prompts name one, the mels and the encoder's width.
        fn describe(&self) -> PyResult<(Vec<String>, bool, usize, usize)> {
            let whisper = self.0.get()?;
            let languages = whisper.languages().into_iter().map(str::to_owned).collect();
            Ok((languages, whisper.is_multilingual(), whisper.mels(), whisper.width()))
        }

        /// Each id's token.
        fn vocabulary(&self) -> PyResult<Vec<String>> {
            Ok(self.0.get()?.vocabulary())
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
            let (whisper, channels) = (self.0.get()?, parsed(channel)?);
            let track: AudioTrack = parsed(track)?;
            let options: TranscribeOptions = options::read(options)?;
            whisper.check(&options).map_err(exception)?;
            let audio = |recording: Recording| {
                recording.audio().track(track.clone()).channels(channels).max_duration(max_duration)
            };
            let recordings: Vec<Audio> = recordings.into_iter().map(audio).collect();
            Stream::start(move |outlet| {
                let options = options.cancel_when(outlet.watch());
                for transcription in whisper.start_all(recordings, &options)? {
                    match transcription.and_then(|transcription| report(transcription, outlet)) {
                        Err(error) if outlet.is_closed() => return Err(error),
                        Err(error) => outlet.raise(exception(error)),
                        Ok(()) => {}
                    }
                }
                Ok(())
            })
        }

        /// A `Window` for each of `inputs`, which are features, or else `encoded` rows.
        fn encode(&self, inputs: Vec<Floats>, encoded: bool) -> PyResult<Stream> {
            let whisper = self.0.get()?;
            let submit = move |_, Floats(input), _: &Outlet| match encoded {
                true => Ok(whisper.restore(input)),
                false => whisper.encode(&input),
            };
            Stream::of_pending(inputs, submit, Window::new)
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

fn report(mut transcription: Transcription, outlet: &Outlet) -> latimer::Result<()> {
    let mut sent = 0;
    let mut send_warnings = |transcription: &Transcription| {
        let warnings = transcription.warnings();
        if std::mem::replace(&mut sent, warnings.len()) < warnings.len() {
            outlet.send(warnings);
        }
    };
    send_warnings(&transcription);
    let language = transcription.language().to_owned();
    outlet.send((language, transcription.language_probability(), transcription.duration()));
    while let Some(segment) = transcription.next() {
        send_warnings(&transcription);
        outlet.send(Segment::from(segment?));
    }
    send_warnings(&transcription);
    outlet.send(transcription.duration().unwrap_or_default());
    Ok(())
}

fn task(name: String) -> PyResult<Task> {
    let known =
        [Task::Transcribe, Task::Translate].into_iter().find(|task| task.to_string() == name);
    known.ok_or_else(|| {
        PyValueError::new_err(format!("unknown task {name:?}; choose from transcribe, translate"))
    })
}

fn clips(clips: Vec<[f64; 2]>) -> PyResult<Vec<Range<f64>>> {
    Ok(clips.into_iter().map(|[start, end]| start..end).collect())
}
