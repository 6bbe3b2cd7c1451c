//! Transcribing with wav2vec2: a letter or a blank for every frame of the samples.

mod alphabet;
mod greedy;
mod recognizer;

use std::path::Path;

use latimer_engine_core::backend::Backend;
use latimer_engine_core::engine::{Engine, Group, Model, Pending, Source};
use latimer_engine_core::graph::{Graph, Op};
use latimer_engine_core::{Result, ensure_request};
use ndarray::Array2;

pub(crate) use alphabet::Alphabet;

use crate::Transformer;
use crate::embed::rows;
use crate::import::Config;

/// The samples in a second.
const RATE: usize = 16_000;
/// The most that the model is given at once. Its first convolution makes 6.5 MB of each.
const MAX_SECONDS: usize = 300;

/// A wav2vec2, running on one device.
#[derive(Debug)]
pub struct CtcModel {
    engine: Engine,
    /// An error is kept until text is wanted.
    alphabet: Result<Alphabet>,
    /// Whether it was trained on samples with a mean of zero and a variance of one.
    normalises: bool,
    /// The samples from one frame to the next, and in the first.
    hop: usize,
    field: usize,
    width: usize,
}

impl CtcModel {
    /// Loads `transformer`, which was imported from `directory`, into `backend`.
    pub fn load(
        directory: &Path,
        transformer: &Transformer,
        mut backend: Box<dyn Backend>,
    ) -> Result<Self> {
        let graph = transformer.build_wav2vec2(&mut *backend)?;
        let mut settings = Config::merged(directory, &["processor_config.json"])?;
        settings = settings.part("feature_extractor")?.unwrap_or(settings);
        settings.overlay(&directory.join("preprocessor_config.json"))?;
        if settings.get_or("sampling_rate", RATE)? != RATE {
            return Err(
                settings.error(format!("Latimer implements only a sampling_rate of {RATE}"))
            );
        }
        let (hop, field, width) = measure(&graph);
        Ok(Self {
            engine: Engine::start(backend, Model { forward: vec![graph], ..Model::default() })?,
            alphabet: Alphabet::read(directory, transformer),
            normalises: settings.get_or("do_normalize", true)?,
            hop,
            field,
            width,
        })
    }

    /// The engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Starts to compute a row of logits for each frame of `samples`, which are taken as they are.
    pub fn logits(&self, samples: Vec<f32>, group: &Group) -> Result<Pending<Array2<f32>>> {
        let (len, least, most) = (samples.len(), self.field, MAX_SECONDS * RATE);
        ensure_request!(
            (least..=most).contains(&len),
            "the model takes from {least} to {most} samples at a time, not {len}"
        );
        let (pending, width) =
            (self.engine.forward(0, Source::Features(samples), group), self.width);
        Ok(pending.map(move |mut values| rows(values.swap_remove(0), width)))
    }
}

/// The samples from one frame of `graph` to the next, those in the first, and the width of its output.
fn measure(graph: &Graph) -> (usize, usize, usize) {
    graph.nodes().iter().fold((1, 1, 0), |(hop, field, width), node| match node.op {
        Op::Conv1d { window, .. } => (
            hop * window.stride,
            field + hop * window.taps.saturating_sub(1 + 2 * window.padding),
            width,
        ),
        Op::Output { x } => (hop, field, x.width),
        _ => (hop, field, width),
    })
}
