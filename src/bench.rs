//! Times a model on a fixed amount of work, to compare machines and settings.

use std::path::Path;
use std::time::{Duration, Instant};

use latimer_engine_core::backend::Backend;
use latimer_engine_core::engine::{Drill, Engine, Specimen};
use latimer_engine_core::setters;
use latimer_models_transformer::generate::LanguageModel;
use latimer_models_transformer::translate::TextModel;
use latimer_models_transformer::{Family, Transformer};
use latimer_models_whisper::WhisperModel;
use serde::Serialize;

use crate::profile::milliseconds;
use crate::{ComputeType, Error, ErrorKind, LoadOptions, Profile, Result};

/// How much work to time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BenchOptions {
    batch_size: usize,
    beam_size: usize,
    tokens: usize,
    runs: usize,
}

/// What [`bench()`] measured. Times are in milliseconds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Benchmark {
    /// The device, described for people.
    pub device: String,
    /// The precision that the model ran in.
    pub compute_type: ComputeType,
    /// From a model on disk to one that is ready, opening the device included.
    pub load_ms: f64,
    /// Encoding the whole batch: the median of the runs.
    pub encode_ms: f64,
    /// One token for every hypothesis of the batch: the median of the runs' means.
    pub step_ms: f64,
    /// Where the time went, in all runs and the one that warms up.
    pub profile: Profile,
}

impl Default for BenchOptions {
    fn default() -> Self {
        Self { batch_size: 1, beam_size: 5, tokens: 100, runs: 3 }
    }
}

impl BenchOptions {
    setters! {
        /// The inputs that run together, up to 256: 30 seconds of speech each, or 32 tokens of
        /// text. The default is 1.
        batch_size(inputs: usize) => batch_size: inputs;
        /// The hypotheses for each input, up to 100. The default is 5.
        beam_size(size: usize) => beam_size: size;
        /// The tokens to decode, whatever the model says. The default is 100.
        tokens(count: usize) => tokens: count;
        /// The timed runs, up to 1,000, after one that warms up. The default is 3.
        runs(count: usize) => runs: count;
    }

    fn check(&self) -> Result<()> {
        let ranges = [
            ("the batch size", self.batch_size, 256),
            ("the beam size", self.beam_size, 100),
            ("the number of tokens", self.tokens, 4096),
            ("the number of runs", self.runs, 1000),
        ];
        match ranges.into_iter().find(|&(_, value, most)| !(1..=most).contains(&value)) {
            Some((what, value, most)) => {
                Err(invalid(format!("{what} must be from 1 to {most}, not {value}")))
            }
            None => Ok(()),
        }
    }
}

/// Loads a Whisper, translation or decoder-only model, named as for [`Whisper::load`](crate::Whisper::load), and
/// times its encoder and its decoding steps on one device.
pub fn bench(
    model: impl AsRef<Path>,
    loading: &LoadOptions,
    options: &BenchOptions,
) -> Result<Benchmark> {
    options.check()?;
    if loading.device_indices.len() > 1 {
        return Err(invalid("a benchmark runs on one device at a time".into()));
    }
    // A download is not timed.
    if !crate::is_local(&model, loading) {
        crate::find_model(&model, loading)?;
    }
    let start = Instant::now();
    let models = loading.locate(model.as_ref())?.load(loading, Model::load)?;
    let load_ms = milliseconds(start.elapsed());

    let &BenchOptions { batch_size, beam_size, tokens, runs } = options;
    let (engine, specimen) = models.first().parts();
    let run = |_| Drill { batch_size, beam_size, tokens }.time(engine, &specimen);
    let times: Vec<_> = (0..=runs).map(run).collect::<Result<_, _>>().map_err(Error::engine)?;
    let (encodings, decodings) = times.into_iter().skip(1).unzip();
    Ok(Benchmark {
        device: models.description.clone(),
        compute_type: models.compute_type,
        load_ms,
        encode_ms: median(encodings),
        step_ms: median(decodings) / tokens as f64,
        profile: Profile::of([engine].into_iter())?,
    })
}

enum Model {
    Speech(Box<WhisperModel>),
    Text(Box<TextModel>),
    Language(Box<LanguageModel>),
}

impl Model {
    fn load(
        directory: &Path,
        transformer: &Transformer,
        backend: Box<dyn Backend>,
    ) -> latimer_engine_core::Result<Self> {
        Ok(match transformer.spec.family {
            Family::Whisper => {
                Self::Speech(WhisperModel::load(directory, transformer, backend)?.into())
            }
            Family::Generator => {
                Self::Language(LanguageModel::load(directory, transformer, backend)?.into())
            }
            _ => Self::Text(TextModel::load(directory, transformer, backend)?.into()),
        })
    }

    fn parts(&self) -> (&Engine, Specimen) {
        match self {
            Self::Speech(model) => (model.engine(), model.specimen()),
            Self::Text(model) => (model.engine(), model.specimen()),
            Self::Language(model) => (model.engine(), model.specimen()),
        }
    }
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    milliseconds(times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2.0
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidOption, message)
}
