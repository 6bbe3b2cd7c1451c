//! Speech to text.

pub mod window;

use std::path::Path;
use std::sync::Arc;

use latimer_models_whisper::WhisperModel;

use crate::device::{Replicas, describe_device};
use crate::{Audio, Error, LoadOptions, Profile, Result, Segment, TranscribeOptions};

/// A loaded Whisper model.
///
/// Clones share the model, and it can be used from many threads at once: their work is batched,
/// and each gets the result that it would have got alone.
#[derive(Clone, Debug)]
pub struct Whisper {
    models: Arc<Replicas<WhisperModel>>,
}

/// All that was said in a recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Transcript {
    /// The code of the spoken language.
    pub language: String,
    /// How sure detection was of that language: 1 if it was given, and 0 if there was no speech.
    pub language_probability: f32,
    /// The recording's length in seconds.
    pub duration: f64,
    /// The speech, in order.
    pub segments: Vec<Segment>,
    /// What may be missing or wrong: damage to the recording, channels that cancel each other, and
    /// prompts that were cut.
    pub warnings: Vec<String>,
}

/// A transcription under way, which yields each segment as soon as it is known.
///
/// It ends after an error. The work goes on in the background, and dropping this stops it.
#[derive(Debug)]
pub struct Transcription(latimer_models_whisper::Transcription);

/// A [`Transcription`] for each of some recordings, in their order, or why it could not start.
#[derive(Debug)]
pub struct Transcriptions(latimer_models_whisper::Transcriptions);

impl Whisper {
    /// Loads a model on the best device there is.
    ///
    /// `model` is a Hugging Face or CTranslate2 directory, a hub id such as `openai/whisper-base`,
    /// or a short name such as `tiny`, `base.en`, `large-v3` or `turbo`.
    pub fn load(model: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(model, &LoadOptions::default())
    }

    /// Loads a model, named as for [`load`](Self::load), as `options` say.
    pub fn load_with(model: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        Ok(Self { models: options.locate(model.as_ref())?.load(options, WhisperModel::load)? })
    }

    /// Transcribes a whole recording, of any length.
    pub fn transcribe(
        &self,
        audio: impl Into<Audio>,
        options: &TranscribeOptions,
    ) -> Result<Transcript> {
        let mut transcription = self.start(audio, options)?;
        Ok(Transcript {
            segments: transcription.by_ref().collect::<Result<_>>()?,
            language: transcription.language().to_owned(),
            language_probability: transcription.language_probability(),
            duration: transcription.duration().unwrap_or_default(),
            warnings: transcription.warnings(),
        })
    }

    /// Starts to transcribe a recording, for a caller that wants its segments as they come. It
    /// returns once the language is known.
    ///
    /// ```no_run
    /// # let whisper = latimer::Whisper::load("base")?;
    /// for segment in whisper.start("lecture.flac", &Default::default())? {
    ///     let segment = segment?;
    ///     println!("{:7.2} {}", segment.start, segment.text);
    /// }
    /// # Ok::<(), latimer::Error>(())
    /// ```
    pub fn start(
        &self,
        audio: impl Into<Audio>,
        options: &TranscribeOptions,
    ) -> Result<Transcription> {
        self.start_all([audio.into()], options)?.next().expect("there is a recording")
    }

    /// Starts to transcribe many recordings, whose windows are batched together. One that fails
    /// does not stop the rest.
    pub fn start_all(
        &self,
        recordings: impl IntoIterator<Item: Into<Audio>, IntoIter: Send + 'static>,
        options: &TranscribeOptions,
    ) -> Result<Transcriptions> {
        let resolved = self.models.first().resolve(options).map_err(Error::engine)?;
        let languages = resolved.spoken_languages().to_vec();
        let recordings = recordings
            .into_iter()
            .map(move |audio| audio.into().prefer_languages(&languages).open());
        latimer_models_whisper::Transcriptions::start(
            self.models.all().to_vec(),
            recordings,
            options,
        )
        .map(Transcriptions)
        .map_err(Error::engine)
    }

    /// Checks that `options` are in range and that this model can honour them, as transcribing does.
    pub fn check(&self, options: &TranscribeOptions) -> Result<()> {
        self.models.first().check(options).map_err(Error::engine)
    }

    /// The codes of the languages that the model knows.
    pub fn languages(&self) -> Vec<&str> {
        self.models.first().languages()
    }

    /// Where the model's time has gone so far.
    pub fn profile(&self) -> Result<Profile> {
        Profile::of(self.models.all().iter().map(|model| model.engine()))
    }

    describe_device!();
}

impl Transcript {
    /// The text of all segments, with no space at either end.
    pub fn text(&self) -> String {
        self.segments
            .iter()
            .map(|segment| segment.text.as_str())
            .collect::<String>()
            .trim()
            .to_owned()
    }
}

impl Transcription {
    /// The code of the spoken language.
    pub fn language(&self) -> &str {
        self.0.language()
    }

    /// How sure detection was of that language: 1 if it was given, and 0 if there was no speech.
    pub fn language_probability(&self) -> f32 {
        self.0.language_probability()
    }

    /// The recording's length in seconds. Until the last segment, it is only what the file claims.
    pub fn duration(&self) -> Option<f64> {
        self.0.duration()
    }

    /// The [warnings](Transcript::warnings) so far. Later ones are added at the end, and all are
    /// there once the iterator has ended.
    pub fn warnings(&self) -> Vec<String> {
        self.0.warnings()
    }
}

impl Iterator for Transcription {
    type Item = Result<Segment>;

    fn next(&mut self) -> Option<Result<Segment>> {
        self.0.next().map(|segment| segment.map_err(Error::input))
    }
}

impl Iterator for Transcriptions {
    type Item = Result<Transcription>;

    fn next(&mut self) -> Option<Result<Transcription>> {
        self.0.next().map(|transcription| transcription.map(Transcription).map_err(Error::input))
    }
}
