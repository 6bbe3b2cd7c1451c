//! A loaded Whisper model: its stem, its engine and its vocabulary.

use std::path::Path;
use std::sync::Arc;

use latimer_engine_core::backend::Backend;
use latimer_engine_core::engine::{Engine, Source, Workload};
use latimer_engine_core::graph::{Activation, ConvShape, Value};
use latimer_engine_core::{Error, Result, TokenId};
use latimer_models_transformer::{Family, Network, Transformer, alignment_heads};

use crate::generation_config::GenerationConfig;
use crate::rules::{WhisperRules, annotations};
use crate::vocabulary::Vocabulary;
use crate::window::Suppressions;
use latimer_speech::mel::FRAME_RATE;
use latimer_speech::{Task, TranscribeOptions};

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
    pub(crate) config: GenerationConfig,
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
        let config = GenerationConfig::read(directory, &vocabulary, layers)?;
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
            config,
        })
    }

    /// The engine, for requests below the level of a transcription.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// A window of noise, to be decoded as English under the usual rules.
    pub fn workload(&self) -> Workload {
        let mut random = fastrand::Rng::with_seed(0);
        let features = (0..self.window_frames * self.mels).map(|_| random.f32() - 0.5);
        Workload {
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

    /// The tokens that tell the decoder what to do.
    pub(crate) fn instruction(&self, language: &str, task: Task) -> Vec<TokenId> {
        let Vocabulary { start, translate, transcribe, .. } = self.vocabulary;
        match (self.vocabulary.languages.iter().find(|(code, _)| code == language), task) {
            (None, _) => vec![start],
            (Some(&(_, language)), Task::Translate) => vec![start, language, translate],
            (Some(&(_, language)), _) => vec![start, language, transcribe],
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
