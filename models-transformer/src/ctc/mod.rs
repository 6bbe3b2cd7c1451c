//! Transcribing with wav2vec2 or Wav2Vec2-BERT: a letter or a blank for every frame of the samples.

mod alphabet;
mod greedy;
mod input;
mod recognizer;

use std::path::Path;

use latimer_engine_core::backend::Backend;
use latimer_engine_core::engine::{Engine, Group, Model, Pending, Source};
use latimer_engine_core::graph::{Graph, Op};
use latimer_engine_core::{Result, ensure_request};
use ndarray::Array2;

pub(crate) use alphabet::Alphabet;
use input::Input;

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
    input: Input,
    /// The numbers in a row of its input.
    input_width: usize,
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
        let input_width = graph.nodes()[0].width;
        let input = Input::read(&settings, input_width)?;
        let (hop, field, width) = measure(&graph, &input);
        Ok(Self {
            engine: Engine::start(backend, Model { forward: vec![graph], ..Model::default() })?,
            alphabet: Alphabet::read(directory, transformer),
            input,
            input_width,
            hop,
            field,
            width,
        })
    }

    /// The engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The numbers in a row of its input: one sample, or Wav2Vec2-BERT's features.
    pub fn input_width(&self) -> usize {
        self.input_width
    }

    /// Starts to compute a row of logits for each frame of `input`, which is taken as it is.
    pub fn logits(&self, input: Vec<f32>, group: &Group) -> Result<Pending<Array2<f32>>> {
        let (hop, field) = self.input.hop_and_field();
        let (least, most) = ((self.field - field) / hop + 1, MAX_SECONDS * RATE / hop);
        let (len, rows_of) =
            (input.len() / self.input_width, if hop == 1 { "samples" } else { "rows" });
        ensure_request!(
            (least..=most).contains(&len),
            "the model takes from {least} to {most} {rows_of} at a time, not {len}"
        );
        let (pending, width) = (self.engine.forward(0, Source::Features(input), group), self.width);
        Ok(pending.map(move |mut values| rows(values.swap_remove(0), width)))
    }
}

/// The samples from one frame of `graph` to the next, those in the first, and the width of its output.
fn measure(graph: &Graph, input: &Input) -> (usize, usize, usize) {
    let ((mut hop, mut field), mut width) = (input.hop_and_field(), 0);
    // An adapter has two convolutions side by side, which count as one.
    let mut rows = graph.nodes()[0].rows;
    for node in graph.nodes() {
        match node.op {
            Op::Conv1d { x, window, .. } if x.rows == rows => {
                field += hop * window.taps.saturating_sub(1 + 2 * window.padding);
                (hop, rows) = (hop.saturating_mul(window.stride), node.rows);
            }
            Op::Output { x } => width = x.width,
            _ => {}
        }
    }
    (hop, field, width)
}
