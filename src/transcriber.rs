//! Speech to text, with any speech model.

use std::path::Path;
use std::sync::Arc;

use futures_lite::future::block_on;
use latimer_models_conformer::ParakeetModel;
use latimer_models_speaker::SpeakerModel;
use latimer_models_transformer::ctc::CtcModel;
use latimer_models_whisper::WhisperModel;
use latimer_speech::{Pipeline, Recognizer};

use crate::device::{HasEngine, Replicas, describe_device};
use crate::load::loaders;
use crate::locate::Family;
use crate::pending::block_on_unless;
use crate::speakers::LazySpeakerModel;
use crate::{
    Audio, Device, Error, LiveInput, LiveSession, LoadOptions, Pending, Result, TranscribeOptions,
    Transcript, Transcription, Transcriptions,
};

/// A loaded speech model of any kind.
///
/// Clones share the model, and it can be used from many threads at once: their work is batched,
/// and each gets the result that it would have got alone.
///
/// ```no_run
/// use latimer::{Format, Formatter, Transcriber};
///
/// let transcript = Transcriber::load("base")?.transcribe("film.mp4", &Default::default())?;
/// let mut srt = Formatter::new(Format::Srt, &Default::default());
/// transcript.segments.iter().for_each(|segment| print!("{}", srt.segment(segment)));
/// print!("{}", srt.finish(&transcript.language));
/// # Ok::<(), latimer::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Transcriber {
    // Dropped in this order, so that the models outlive the pipeline's threads.
    pipeline: Arc<Pipeline>,
    models: Arc<Replicas<dyn HasEngine>>,
    speaker_model: Arc<LazySpeakerModel>,
}

impl Transcriber {
    loaders!();

    fn open(model: &Path, options: &LoadOptions) -> Result<Self> {
        let model = options.locate(model)?;
        match model.family() {
            Family::Wav2Vec2 => Self::of(&*model.load(options, CtcModel::load)?, options),
            Family::Parakeet => Self::of(&*model.load(options, ParakeetModel::load)?, options),
            // It says what any other kind of model is for.
            _ => Self::of(&*model.load(options, WhisperModel::load)?, options),
        }
    }

    /// Gives a model of your own all that Latimer's have: any recording, voice detection, batches
    /// of windows and subtitles. Its device is reported as the CPU, in `float32`.
    pub fn new(recognizer: impl Recognizer) -> Result<Self> {
        let pipeline = Pipeline::new([Arc::new(recognizer)].into())?.into();
        let speaker_model = LazySpeakerModel::new(&LoadOptions::default(), Device::Auto).into();
        Ok(Self { pipeline, models: Replicas::external().into(), speaker_model })
    }

    pub(crate) fn of<R: Recognizer + HasEngine>(
        models: &Replicas<R>,
        options: &LoadOptions,
    ) -> Result<Self> {
        let pipeline = Pipeline::new(models.all().into())?.into();
        let speaker_model = Arc::new(LazySpeakerModel::new(options, models.device));
        if options.speaker_model.is_some() {
            block_on(speaker_model.get())?;
        }
        Ok(Self { pipeline, models: models.erased().into(), speaker_model })
    }

    /// Transcribes a whole recording, of any length.
    pub fn transcribe(
        &self,
        audio: impl Into<Audio>,
        options: &TranscribeOptions,
    ) -> Result<Transcript> {
        let mut transcription = self.start(audio, options)?;
        let segments = transcription.by_ref().collect::<Result<_>>()?;
        Ok(transcription.transcript(segments))
    }

    /// Starts to transcribe a recording, for a caller that wants its segments as they come. It
    /// returns once the language is known.
    ///
    /// ```no_run
    /// # let model = latimer::Transcriber::load("base")?;
    /// for segment in model.start("lecture.flac", &Default::default())? {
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
        block_on_unless(options.cancellation(), self.submit(audio, options)?)
    }

    /// The same for async code: it returns at once, and the result is awaited. If the speaker model
    /// has yet to be loaded, the work starts only then.
    pub fn submit(
        &self,
        audio: impl Into<Audio>,
        options: &TranscribeOptions,
    ) -> Result<Pending<Transcription>> {
        let (audio, embedder) = (audio.into(), self.speaker_model.loaded());
        if embedder.is_none() && options.wanted_speakers().is_some() {
            let (model, options) = (self.clone(), options.clone());
            self.check(&options)?;
            return Ok(Pending::of_future(async move {
                model.submit_with(audio, &options, Some(model.speaker_model.get().await?))?.await
            }));
        }
        self.submit_with(audio, options, embedder)
    }

    fn submit_with(
        &self,
        audio: Audio,
        options: &TranscribeOptions,
        embedder: Option<Arc<SpeakerModel>>,
    ) -> Result<Pending<Transcription>> {
        let started = self.pipeline.start(audio, options, embedder.map(|model| model as _))?;
        let cancellation = options.cancellation().clone();
        Ok(Pending::of_future(async {
            Ok(Transcription::new(started.await.map_err(Error::input)?, cancellation))
        }))
    }

    /// Starts to transcribe many recordings, whose windows are batched together. One that fails
    /// does not stop the rest.
    pub fn start_all(
        &self,
        recordings: impl IntoIterator<Item: Into<Audio>, IntoIter: Send + 'static>,
        options: &TranscribeOptions,
    ) -> Result<Transcriptions> {
        let mut recordings = recordings.into_iter();
        let recordings = std::iter::from_fn(move || recordings.next().map(Into::into));
        let embedder = match options.wanted_speakers() {
            Some(_) => {
                self.check(options)?;
                Some(block_on_unless(options.cancellation(), self.speaker_model.get())? as _)
            }
            None => None,
        };
        let all = self.pipeline.start_all(recordings, options, embedder)?;
        Ok(Transcriptions::new(all, options.cancellation().clone()))
    }

    /// Starts a live session, which takes its samples from the input.
    ///
    /// ```no_run
    /// # let model = latimer::Transcriber::load("base")?;
    /// # let samples = [0.0; 1600];
    /// let (mut input, session) = model.live(&Default::default())?;
    /// std::thread::spawn(move || input.push(&samples));
    /// for event in session {
    ///     if let latimer::LiveEvent::Final(words) = event? {
    ///         print!("{}", words.text);
    ///     }
    /// }
    /// # Ok::<(), latimer::Error>(())
    /// ```
    pub fn live(&self, options: &TranscribeOptions) -> Result<(LiveInput, LiveSession)> {
        let (input, session) = self.pipeline.live(options)?;
        Ok((input, LiveSession::new(session, options.cancellation())))
    }

    /// Starts a live session that reads `audio`, such as a pipe or a microphone.
    pub fn live_from(
        &self,
        audio: impl Into<Audio>,
        options: &TranscribeOptions,
    ) -> Result<LiveSession> {
        let session = self.pipeline.live_from(audio.into(), options)?;
        Ok(LiveSession::new(session, options.cancellation()))
    }

    /// Whether the model can translate speech into English.
    pub fn translates(&self) -> bool {
        self.check(&TranscribeOptions::default().task(crate::Task::Translate)).is_ok()
    }

    /// Checks that `options` are in range and that this model can honour them, as transcribing does.
    pub fn check(&self, options: &TranscribeOptions) -> Result<()> {
        self.resolve(options).map(drop)
    }

    /// Checks `options`, and returns them with the model's own language and its codes for others.
    pub fn resolve(&self, options: &TranscribeOptions) -> Result<TranscribeOptions> {
        self.pipeline.resolve(options).map_err(Error::from)
    }

    /// Whether the model takes the option with this name in [`TranscribeOptions::ALL`].
    pub fn supports(&self, option: &str) -> bool {
        self.pipeline.capabilities().supports(option)
    }

    /// The codes of the languages that the model knows. One that lists none takes any as a label.
    pub fn languages(&self) -> Vec<&str> {
        self.pipeline.capabilities().languages.iter().map(String::as_str).collect()
    }

    /// Runs the model once, so that the first real recording finds its memory and kernels ready.
    pub fn warm_up(&self, options: &TranscribeOptions) -> Result<()> {
        let mut brief = self.resolve(options)?.vad(false);
        // Silence would not be decoded otherwise.
        (brief.no_speech_threshold, brief.temperatures) = (None, vec![0.0]);
        brief.max_new_tokens = Some(4);
        self.transcribe(Audio::samples([0.0; 16_000], 16_000), &brief).map(drop)
    }

    describe_device!(speaker_model);
}

/// Defines a type that is a [`Transcriber`] of one family, and that has more methods of its own.
macro_rules! family {
    ($(#[$doc:meta])+ $name:ident($model:ty)) => {
        $(#[$doc])+
        #[derive(Clone, Debug)]
        pub struct $name {
            transcriber: Transcriber,
            pub(crate) models: Arc<Replicas<$model>>,
        }

        impl $name {
            loaders!();

            fn open(model: &Path, options: &LoadOptions) -> Result<Self> {
                let models = options.locate(model)?.load(options, <$model>::load)?;
                Ok(Self { transcriber: Transcriber::of(&models, options)?, models })
            }
        }

        impl std::ops::Deref for $name {
            type Target = Transcriber;

            fn deref(&self) -> &Transcriber {
                &self.transcriber
            }
        }
    };
}

family! {
    /// A [`Transcriber`] that is a Whisper, and so can also work on [single windows](crate::window).
    Whisper(WhisperModel)
}

family! {
    /// A [`Transcriber`] that is a wav2vec2 or a Wav2Vec2-BERT, and so can also give its logits.
    ///
    /// It detects no language, writes only the punctuation of its alphabet, and times every word.
    Wav2Vec2(CtcModel)
}

impl Wav2Vec2 {
    /// Starts to compute a row of logits for each frame of up to five minutes of `samples`. They are
    /// at 16 kHz, and are not normalised here. A model without a head gives its last states.
    ///
    /// A Wav2Vec2-BERT takes rows of features in their place, of [`input_width`](Self::input_width) each.
    pub fn submit_logits(
        &self,
        samples: impl Into<Vec<f32>>,
    ) -> Result<Pending<crate::ndarray::Array2<f32>>> {
        Pending::of(self.models.idlest().logits(samples.into(), &Default::default()))
    }

    /// The numbers in a row of its input: 1 for samples, and usually 160 for Wav2Vec2-BERT's features.
    pub fn input_width(&self) -> usize {
        self.models.first().input_width()
    }
}
