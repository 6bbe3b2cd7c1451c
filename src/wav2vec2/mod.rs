//! Speech to text, letter by letter.

mod segments;

use std::collections::VecDeque;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use latimer_models_transformer::ctc::{CtcModel, Reader};
use latimer_models_whisper::{Recording, Samples, WarningSource};

use crate::device::{Replicas, describe_device};
use crate::ndarray::Array2;
use crate::{Audio, CtcOptions, Error, LoadOptions, Pending, Profile, Result, Segment, Transcript};
use segments::{LANGUAGE, Segmenter};

/// A loaded wav2vec2 with a CTC head. Clones share the model.
///
/// It knows neither the language nor any punctuation that its alphabet lacks, and times every word.
///
/// ```no_run
/// let model = latimer::Wav2Vec2::load("facebook/wav2vec2-base-960h")?;
/// println!("{}", model.transcribe("interview.mp3", &Default::default())?.text());
/// # Ok::<(), latimer::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Wav2Vec2 {
    models: Arc<Replicas<CtcModel>>,
}

/// A transcription by a [`Wav2Vec2`], which reads its recording as segments are asked for. It ends
/// after an error.
pub struct CtcTranscription {
    tracks: Vec<Track>,
    duration: Option<f64>,
    warnings: WarningSource,
    segments: usize,
}

struct Track {
    /// Gone at their end.
    samples: Option<Samples>,
    heard: usize,
    reader: Reader,
    segmenter: Segmenter,
    ready: VecDeque<Segment>,
}

impl Wav2Vec2 {
    /// Loads a model on the best device there is.
    ///
    /// `model` is a Hugging Face or CTranslate2 directory, or a hub id.
    pub fn load(model: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(model, &LoadOptions::default())
    }

    /// Loads a model, named as for [`load`](Self::load), as `options` say.
    pub fn load_with(model: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        Ok(Self { models: options.locate(model.as_ref())?.load(options, CtcModel::load)? })
    }

    /// Transcribes a whole recording, of any length. Its language is given as `und`.
    pub fn transcribe(&self, audio: impl Into<Audio>, options: &CtcOptions) -> Result<Transcript> {
        let mut transcription = self.start(audio, options)?;
        Ok(Transcript {
            segments: transcription.by_ref().collect::<Result<_>>()?,
            language: LANGUAGE.into(),
            language_probability: 0.0,
            duration: transcription.duration.unwrap_or_default(),
            warnings: transcription.warnings(),
        })
    }

    /// Opens a recording, for a caller that wants its segments as they come.
    pub fn start(&self, audio: impl Into<Audio>, options: &CtcOptions) -> Result<CtcTranscription> {
        self.check(options)?;
        let Recording { tracks, duration, warnings } = audio.into().open().map_err(Error::input)?;
        let track = |track: latimer_models_whisper::Track| {
            let (reader, segmenter) = (self.reader(options)?, Segmenter::new(track.channel));
            Ok(Track {
                samples: Some(track.samples),
                heard: 0,
                reader,
                segmenter,
                ready: VecDeque::new(),
            })
        };
        Ok(CtcTranscription {
            tracks: tracks.into_iter().map(track).collect::<Result<_>>()?,
            duration,
            warnings,
            segments: 0,
        })
    }

    /// Starts to compute a row of logits for each frame of up to five minutes of `samples`. They are
    /// at 16 kHz, and are not normalised here. A model without a head gives its last states.
    pub fn submit_logits(&self, samples: impl Into<Vec<f32>>) -> Result<Pending<Array2<f32>>> {
        let model = self.models.least(|model| model.engine().backlog());
        model.logits(samples.into()).map(Pending).map_err(Error::input)
    }

    /// Checks that the model can transcribe with `options`, as transcribing does.
    pub fn check(&self, options: &CtcOptions) -> Result<()> {
        self.reader(options).map(drop)
    }

    /// Where the model's time has gone so far.
    pub fn profile(&self) -> Result<Profile> {
        Profile::gather(self.models.all().iter().map(|model| model.engine().profile()))
    }

    describe_device!();

    fn reader(&self, options: &CtcOptions) -> Result<Reader> {
        Reader::new(self.models.all(), options).map_err(Error::engine)
    }
}

impl CtcTranscription {
    /// The recording's length in seconds. Until the last segment, it is only what the file claims.
    pub fn duration(&self) -> Option<f64> {
        self.duration
    }

    /// The [warnings](Transcript::warnings) so far. All are there once the iterator has ended.
    pub fn warnings(&self) -> Vec<String> {
        (self.warnings)()
    }

    fn advance(&mut self) -> latimer_engine_core::Result<Option<Segment>> {
        loop {
            let earliest =
                self.tracks.iter_mut().min_by(|a, b| a.next_start().total_cmp(&b.next_start()));
            let Some(earliest) = earliest.filter(|track| track.next_start().is_finite()) else {
                return Ok(None);
            };
            if let Some(mut segment) = earliest.ready.pop_front() {
                segment.id = self.segments;
                self.segments += 1;
                return Ok(Some(segment));
            }
            // Channels come from one pass over the recording, so they are read in step.
            for track in &mut self.tracks {
                self.duration = track.read()?.or(self.duration);
            }
        }
    }
}

impl Track {
    /// No segment that it still has to give starts sooner.
    fn next_start(&self) -> f64 {
        let coming =
            self.samples.is_some().then(|| self.segmenter.start().unwrap_or(self.reader.settled()));
        self.ready.front().map(|segment| segment.start).or(coming).unwrap_or(f64::INFINITY)
    }

    /// Takes in a few samples. At their end, it gives their seconds.
    fn read(&mut self) -> latimer_engine_core::Result<Option<f64>> {
        let Some(samples) = self.samples.as_mut().and_then(Iterator::next).transpose()? else {
            self.samples = None;
            self.ready.extend(self.segmenter.add(self.reader.finish()?, f64::INFINITY));
            return Ok(Some(self.heard as f64 / f64::from(latimer_audio::SAMPLE_RATE)));
        };
        self.heard += samples.len();
        let words = self.reader.hear(&samples)?;
        self.ready.extend(self.segmenter.add(words, self.reader.settled()));
        Ok(None)
    }
}

impl Iterator for CtcTranscription {
    type Item = Result<Segment>;

    fn next(&mut self) -> Option<Result<Segment>> {
        self.advance().inspect_err(|_| self.tracks.clear()).map_err(Error::input).transpose()
    }
}

impl fmt::Debug for CtcTranscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CtcTranscription").field("duration", &self.duration).finish_non_exhaustive()
    }
}
