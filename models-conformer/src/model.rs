//! A model on a device: from samples to tokens.

use std::path::Path;
use std::sync::Arc;

use latimer_engine_core::backend::{Backend, ComputeType};
use latimer_engine_core::biasing::{Biasing, first_largest};
use latimer_engine_core::engine::{Engine, Group, Model, Pending, Source};
use latimer_engine_core::graph::{Emission, Graph, Transducer};
use latimer_engine_core::{Result, TokenId};
use latimer_speech::mel::{FRAME_RATE, NemoFeatures};

use crate::build::{build, build_encoder};
use crate::config::read_features;
use crate::vocabulary::Vocabulary;
use crate::{Conformer, languages};

/// The frames of features that count as one row of a batch. The encoder has fewer rows still, but
/// the first convolution's result would then take too much memory.
pub(crate) fn batch_scale(compute_type: ComputeType) -> usize {
    use ComputeType::{Float32, Int4, Int8, Int16};
    if matches!(compute_type, Float32 | Int16 | Int8 | Int4) { 3 } else { 6 }
}

/// A Parakeet, running on one device.
#[derive(Debug)]
pub struct ParakeetModel {
    engine: Engine,
    /// There is none under a CTC head.
    transducer: Option<Arc<Transducer>>,
    blank: TokenId,
    features: NemoFeatures,
    pub(crate) vocabulary: Vocabulary,
    pub(crate) languages: Vec<String>,
    /// The seconds of one of the encoder's frames.
    pub(crate) frame: f64,
}

impl ParakeetModel {
    /// Loads `model`, which was imported from `directory`, into `backend`.
    pub fn load(
        directory: &Path,
        model: &Conformer,
        mut backend: Box<dyn Backend>,
    ) -> Result<Self> {
        let (config, encoder) = (&model.config, &model.config.encoder_config);
        let features = read_features(directory, encoder.num_mel_bins)?;
        let vocabulary = Vocabulary::read(directory, config.vocabulary(), config.blank())?;
        let (graph, transducer) = build(model, &mut *backend)?;
        Ok(Self {
            engine: start(graph, backend)?,
            transducer: transducer.map(Arc::new),
            blank: TokenId(config.blank() as u32),
            features,
            languages: languages::of(&vocabulary),
            vocabulary,
            frame: encoder.subsampling_factor as f64 / FRAME_RATE,
        })
    }

    /// The engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Computes the features that it takes.
    pub fn features(&self) -> &NemoFeatures {
        &self.features
    }

    /// Starts a greedy search of up to 30 seconds of `features`.
    pub fn search(
        &self,
        features: Vec<f32>,
        biasing: Option<Arc<Biasing>>,
        group: &Group,
    ) -> Pending<Vec<Emission>> {
        let source = match biasing.clone() {
            Some(biasing) => Source::Biased(features, biasing),
            None => Source::Features(features),
        };
        let (transducer, blank, size) =
            (self.transducer.clone(), self.blank, self.vocabulary.len());
        self.engine.forward(0, source, group).map(move |values| match transducer {
            Some(transducer) => transducer.emissions(&values[0]),
            None => collapse(values[0].chunks(size), blank, biasing.as_deref()),
        })
    }
}

/// For timing: an engine whose forward graph is the encoder of `model`, and 30 seconds of features.
pub fn load_encoder(model: &Conformer, mut backend: Box<dyn Backend>) -> Result<(Engine, Source)> {
    let graph = build_encoder(model, &mut *backend)?;
    let (len, mut random) =
        (3000 * model.config.encoder_config.num_mel_bins, fastrand::Rng::with_seed(0));
    let features = (0..len).map(|_| 2.0 * random.f32() - 1.0).collect();
    Ok((start(graph, backend)?, Source::Features(features)))
}

fn start(graph: Graph, backend: Box<dyn Backend>) -> Result<Engine> {
    let batch_scale = batch_scale(backend.capabilities().compute_type);
    Engine::start(backend, Model { forward: vec![graph], batch_scale, ..Model::default() })
}

/// CTC's greedy search: each frame counts as its best token, and a run of one token as one.
fn collapse<'a>(
    frames: impl Iterator<Item = &'a [f32]>,
    blank: TokenId,
    biasing: Option<&Biasing>,
) -> Vec<Emission> {
    let (mut emissions, mut state) = (Vec::<Emission>::new(), 0);
    // The last frame's best token, and the one that biasing made of it.
    let mut last = [blank; 2];
    for (frame, logits) in frames.enumerate() {
        let best = TokenId(first_largest(logits) as u32);
        let token = match biasing {
            Some(_) if best != blank && last.contains(&best) => last[1],
            Some(biasing) => biasing.choose(logits, blank, &mut state),
            None => best,
        };
        let [_, before] = std::mem::replace(&mut last, [best, token]);
        match emissions.last_mut() {
            _ if token == blank => {}
            Some(emission) if token == before => emission.duration += 1,
            _ => {
                let most = logits[best.index()];
                let total: f32 = logits.iter().map(|logit| (logit - most).exp()).sum();
                let log_prob = logits[token.index()] - most - total.ln();
                emissions.push(Emission { token, frame, duration: 1, log_prob });
            }
        }
    }
    emissions
}
