//! A loaded Whisper model: its stem, its engine and its vocabulary.

use std::path::Path;
use std::sync::Arc;

use latimer_audio::find_language;
use latimer_engine_core::backend::Backend;
use latimer_engine_core::engine::{Engine, Source, Specimen};
use latimer_engine_core::graph::{Activation, ConvShape, Value};
use latimer_engine_core::{Error, Result, TokenId, ensure_request};
use latimer_models_transformer::{Family, Network, Transformer, alignment_heads};

use crate::mel::FRAME_RATE;
use crate::rules::{WhisperRules, annotations};
use crate::training::Training;
use crate::vocabulary::Vocabulary;
use crate::window::Suppressions;
use crate::{Task, TranscribeOptions};

/// The frames that become one row of the encoder, and so one step of the timestamps.
pub(crate) const FRAMES_PER_TIMESTAMP: usize = 2;
/// Those steps in a second.
pub(crate) const TIMESTAMP_RATE: f64 = FRAME_RATE / FRAMES_PER_TIMESTAMP as f64;

/// Whisper, running on one device.
#[derive(Debug)]
pub struct WhisperModel {
    engine: Engine,
    mels: usize,
    width: usize,
    /// The frames that the encoder takes at once: 30 seconds' worth in every published model.
    pub(crate) window_frames: usize,
    /// The tokens that the decoder has positions for.
    pub(crate) context: usize,
    pub(crate) vocabulary: Vocabulary,
    pub(crate) suppressions: Suppressions,
    /// The tokens that start a description of a sound, or a speaker's name.
    pub(crate) annotations: Vec<TokenId>,
    /// The default rules, without timestamps.
    pub(crate) plain_rules: Arc<WhisperRules>,
    training: Training,
}

impl WhisperModel {
    /// Loads `transformer`, which was imported from `directory`, into `backend`. All its sizes are
    /// taken from the weights.
    pub fn load(
        directory: &Path,
        transformer: &Transformer,
        mut backend: Box<dyn Backend>,
    ) -> Result<Self> {
        transformer.require(Family::Whisper)?;
        let vocabulary = Vocabulary::read(directory, transformer.vocabulary_size()?)?;
        let positions = |side| {
            Ok::<_, Error>(
                transformer
                    .tensors
                    .require(&format!("{side}/position_encodings/encodings"))?
                    .rows(),
            )
        };
        let (window_frames, context) =
            (positions("encoder")? * FRAMES_PER_TIMESTAMP, positions("decoder")?);
        let mels = transformer
            .tensors
            .require("encoder/conv1/weight")?
            .shape()
            .get(1)
            .copied()
            .unwrap_or(1);

        let heads = alignment_heads(directory, &transformer.spec.decoder)?;
        let (suppressions, width) =
            (Suppressions::read(directory)?, transformer.spec.encoder.width);
        let layers = (transformer.spec.encoder.layers, transformer.spec.decoder.layers);
        let training = Training::read(directory, &vocabulary, layers)?;
        let (annotations, plain) =
            (annotations(&vocabulary), TranscribeOptions::default().timestamps(false));
        let plain_rules = WhisperRules::new(&vocabulary, &annotations, &plain);
        let model = transformer.build(&mut *backend, &heads, |net| stem(net, mels, width))?;

        Ok(Self {
            engine: Engine::start(backend, model)?,
            mels,
            width,
            window_frames,
            context,
            vocabulary,
            suppressions,
            annotations,
            plain_rules: Arc::new(plain_rules),
            training,
        })
    }

    /// The engine, for requests below the level of a transcription.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// A window of noise, to be decoded as English under the usual rules.
    pub fn specimen(&self) -> Specimen {
        let mut random = fastrand::Rng::with_seed(0);
        let features = (0..self.window_frames * self.mels).map(|_| random.f32() - 0.5);
        Specimen {
            source: Source::Features(features.collect()),
            prompt: self.instruction("en", Task::Transcribe),
            constraint: Arc::new(WhisperRules::new(
                &self.vocabulary,
                &self.annotations,
                &TranscribeOptions::default(),
            )),
        }
    }

    /// The mel bands that the model takes.
    pub fn mels(&self) -> usize {
        self.mels
    }

    /// The columns of the encoder's output.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Each id's token, as vocabulary files write it.
    pub fn tokens(&self) -> Vec<String> {
        self.vocabulary.spellings()
    }

    /// Whether the model was trained with language tokens.
    pub fn is_multilingual(&self) -> bool {
        !self.vocabulary.languages.is_empty()
    }

    /// The codes of the languages that the model knows.
    pub fn languages(&self) -> Vec<&str> {
        match &self.vocabulary.languages[..] {
            [] => vec!["en"],
            languages => languages.iter().map(|(code, _)| code.as_str()).collect(),
        }
    }

    /// Checks that `options` are in range, and that this model can honour them.
    pub fn check(&self, options: &TranscribeOptions) -> Result<()> {
        self.resolve(options).map(drop)
    }

    /// The same, and returns them with this model's defaults, and its codes for their languages.
    pub fn resolve(&self, options: &TranscribeOptions) -> Result<TranscribeOptions> {
        options.check()?;
        let detects = options.multilingual || !options.allowed_languages.is_empty();
        let language = match options.language.as_deref() {
            Some(name) if name.trim().eq_ignore_ascii_case("auto") => None,
            Some(name) => Some(self.language_code(name)?),
            None => self.training.language.clone().filter(|_| !detects),
        };
        ensure_request!(
            language.is_none() || !detects,
            "a language was given, so none is detected; leave out the language or the options for detection"
        );
        let allowed = options.allowed_languages.iter().map(|name| self.language_code(name));
        let allowed_languages = allowed.collect::<Result<_>>()?;

        let task = options.task.unwrap_or(self.training.task);
        ensure_request!(
            task == Task::Transcribe || self.is_multilingual(),
            "this model knows only English and cannot translate; use a multilingual one"
        );
        ensure_request!(
            task == Task::Transcribe || task == self.training.task || !self.training.is_turbo,
            "large-v3-turbo was not trained to translate, and would write the spoken language; use large-v3 or medium"
        );
        let size = self.vocabulary.size;
        if let Some(id) = options.suppress_tokens.iter().find(|&&id| id as usize >= size) {
            return Err(Error::Request(format!(
                "the token {id} cannot be suppressed: the model has only {size}"
            )));
        }
        Ok(TranscribeOptions { task: Some(task), language, allowed_languages, ..options.clone() })
    }

    fn language_code(&self, name: &str) -> Result<String> {
        let codes = self.languages();
        find_language(name, &codes).map(str::to_owned).ok_or_else(|| {
            Error::Request(if self.is_multilingual() {
                let codes = codes.join(" ");
                format!("unknown language {name:?}; give a language's name, or one of {codes}")
            } else {
                format!("this model knows only English, not {name:?}; use a multilingual one")
            })
        })
    }

    /// The windows that suit the device at once. Even a CPU gains from a few, since their steps
    /// share one pass over the weights.
    pub(crate) fn batch_size(&self) -> usize {
        (self.engine.capabilities().batch_rows * FRAMES_PER_TIMESTAMP / self.window_frames).max(4)
    }

    /// The tokens that tell the decoder what to do.
    pub(crate) fn instruction(&self, language: &str, task: Task) -> Vec<TokenId> {
        let Vocabulary { start, translate, transcribe, .. } = self.vocabulary;
        match (self.vocabulary.languages.iter().find(|(code, _)| code == language), task) {
            (None, _) => vec![start],
            (Some(&(_, language)), Task::Transcribe) => vec![start, language, transcribe],
            (Some(&(_, language)), Task::Translate) => vec![start, language, translate],
        }
    }
}

/// Two convolutions, the second of which halves the number of rows.
fn stem(net: &mut Network<'_, '_>, mels: usize, width: usize) -> Result<Value> {
    let mut x = net.graph.input(mels);
    for (scope, stride) in [("encoder/conv1", 1), ("encoder/conv2", FRAMES_PER_TIMESTAMP)] {
        x = net.conv1d(x, scope, width, ConvShape { taps: 3, stride, padding: 1 })?;
        x = net.graph.activate(x, Activation::Gelu);
    }
    Ok(x)
}
