//! Times a model on a fixed amount of work, to compare machines and settings.

use std::path::Path;
use std::time::{Duration, Instant};

use latimer_engine_core::backend::Backend;
use latimer_engine_core::engine::{self, Engine, Source};
use latimer_engine_core::{setters, within};
use latimer_models_conformer::load_encoder;
use latimer_models_transformer::generate::LanguageModel;
use latimer_models_transformer::translate::TextModel;
use latimer_models_transformer::{Family, Transformer};
use latimer_models_whisper::WhisperModel;
use serde::Serialize;

use crate::profile::milliseconds;
use crate::{ComputeType, Error, ErrorKind, LoadOptions, Profile, Result, locate};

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

    fn check(&self) -> latimer_engine_core::Result<()> {
        within("the batch size", [self.batch_size], 1..=256)?;
        within("the beam size", [self.beam_size], 1..=100)?;
        within("the number of tokens", [self.tokens], 1..=4096)?;
        within("the number of runs", [self.runs], 1..=1000)
    }
}

/// Loads a Whisper, translation or decoder-only model, named as for [`find_model`](crate::find_model), and
/// times its encoder and its decoding steps on one device. Of a Parakeet, it times only the encoder.
pub fn bench(
    model: impl AsRef<Path>,
    loading: &LoadOptions,
    options: &BenchOptions,
) -> Result<Benchmark> {
    options.check()?;
    if loading.device_indices.len() > 1 {
        return Err(Error::new(
            ErrorKind::InvalidOption,
            "a benchmark runs on one device at a time",
        ));
    }
    // A download is not timed.
    if !crate::is_local(&model, loading) {
        crate::find_model(&model, loading)?;
    }
    let start = Instant::now();
    let model = loading.locate(model.as_ref())?;
    let models = match model.family() {
        locate::Family::Parakeet => model.load(loading, |_, model, backend| {
            load_encoder(model, backend).map(|loaded| Model::Encoder(loaded.into()))
        }),
        _ => model.load(loading, Model::load),
    }?;
    let load_ms = milliseconds(start.elapsed());

    let &BenchOptions { batch_size, beam_size, tokens, runs } = options;
    let (model, work) = (models.first(), engine::Benchmark { batch_size, beam_size, tokens });
    let run = |_| model.time(work);
    let times: Vec<_> = (0..=runs).map(run).collect::<Result<_, _>>()?;
    let (encodings, decodings) = times.into_iter().skip(1).unzip();
    Ok(Benchmark {
        device: models.description.clone(),
        compute_type: models.compute_type,
        load_ms,
        encode_ms: median(encodings),
        step_ms: median(decodings) / tokens as f64,
        profile: Profile::of([model.engine()].into_iter())?,
    })
}

enum Model {
    Speech(Box<WhisperModel>),
    Text(Box<TextModel>),
    Language(Box<LanguageModel>),
    /// Parakeet's, whose decoding depends on what it says.
    Encoder(Box<(Engine, Source)>),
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

    fn engine(&self) -> &Engine {
        match self {
            Self::Speech(model) => model.engine(),
            Self::Text(model) => model.engine(),
            Self::Language(model) => model.engine(),
            Self::Encoder(encoder) => &encoder.0,
        }
    }

    /// How long it takes to encode, and to decode.
    fn time(&self, work: engine::Benchmark) -> latimer_engine_core::Result<(Duration, Duration)> {
        let workload = match self {
            Self::Speech(model) => model.workload(),
            Self::Text(model) => model.workload(),
            Self::Language(model) => model.workload(),
            Self::Encoder(it) => return Ok((work.time_forward(&it.0, &it.1)?, Duration::ZERO)),
        };
        work.time(self.engine(), &workload)
    }
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    milliseconds(times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2.0
}
