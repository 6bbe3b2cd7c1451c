//! The options that `bench` and `eval` share, and give alike to Latimer and to the peer.

use std::num::NonZero;
use std::path::PathBuf;
use std::thread;

use anyhow::Result;

use crate::model::{self, Format};
use crate::protocol::{Setup, Task};

/// CTranslate2's, on a CPU.
pub(crate) const COMPUTE_TYPES: [&str; 2] = ["int8", "float32"];

#[derive(Clone, clap::Args)]
pub(crate) struct Decoding {
    /// A hub id, or the size of one of OpenAI's Whisper models [default: the workload's own]
    #[arg(long)]
    model: Option<String>,
    /// The model format that Latimer reads
    #[arg(long, default_value = "hf")]
    pub(crate) format: Format,
    /// Latimer's arithmetic for speech and translation. A benchmark tries each of a peer's
    #[arg(long, default_value = "int8", value_parser = ["int4", "int8", "int16", "float32"])]
    compute_type: String,
    /// Threads for each engine
    #[arg(long, default_value_t = thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN))]
    threads: NonZero<usize>,
    /// Hypotheses kept at each step; 1 is greedy [default: 5, or 4 for translation]
    #[arg(long)]
    beam_size: Option<NonZero<usize>>,
    /// The temperatures to fall back through
    #[arg(long, value_name = "T,...", value_delimiter = ',', default_value = "0")]
    temperature: Vec<f32>,
    /// A language code, or "auto" to detect it
    #[arg(long, default_value = "en")]
    language: String,
    /// Have Latimer encode short speech in short windows
    #[arg(long)]
    short_context: bool,
    /// Keep every engine to AVX2
    #[arg(long)]
    pub(crate) avx2: bool,
    /// Build Latimer with MKL and oneDNN, and have this run its large matmuls
    #[arg(long, value_name = "WHICH")]
    cpu_gemm: Option<String>,
}

impl Decoding {
    /// These options with `model`, if there is one, in place of theirs.
    pub(crate) fn with_model(&self, model: Option<&str>) -> Self {
        Self { model: model.or(self.model.as_deref()).map(str::to_owned), ..self.clone() }
    }

    pub(crate) fn greedy(&self) -> Self {
        Self { beam_size: Some(NonZero::<usize>::MIN), ..self.clone() }
    }

    pub(crate) fn speech_model(&self) -> &str {
        self.model.as_deref().unwrap_or("base")
    }

    /// A transcribing worker's setup, with the model in `format`.
    pub(crate) fn speech(&self, format: Format, batched: bool) -> Result<Setup> {
        let model = model::whisper(self.speech_model(), format)?;
        let language = (self.language != "auto").then(|| self.language.clone());
        let task = Task::Transcribe {
            temperatures: self.temperature.clone(),
            language,
            batched,
            short_context: self.short_context,
            hotwords: String::new(),
        };
        Ok(self.setup(model, 5, task))
    }

    /// The same with Latimer's default voice detection, language detection and temperatures.
    pub(crate) fn default_speech(&self, hotwords: &str) -> Result<Setup> {
        let task = Task::Transcribe {
            temperatures: vec![0.0, 0.2, 0.4, 0.6, 0.8, 1.0],
            language: None,
            batched: true,
            short_context: self.short_context,
            hotwords: hotwords.into(),
        };
        Ok(self.setup(model::whisper(self.speech_model(), self.format)?, 5, task))
    }

    /// A translating worker's setup, with the model in `format`.
    pub(crate) fn text(&self, format: Format, task: Task) -> Result<Setup> {
        let model = model::text(self.model.as_deref().unwrap_or("google-t5/t5-small"), format)?;
        Ok(self.setup(model, 4, task))
    }

    /// The setup of a worker that generates or embeds, with the `usual` model unless another is named.
    pub(crate) fn language(&self, usual: &str, format: Format, task: Task) -> Result<Setup> {
        Ok(self.setup(model::text(self.model.as_deref().unwrap_or(usual), format)?, 1, task))
    }

    fn setup(&self, model: PathBuf, usual_beam_size: usize, task: Task) -> Setup {
        Setup {
            model,
            compute_type: self.compute_type.clone(),
            threads: self.threads.get(),
            beam_size: self.beam_size.map_or(usual_beam_size, NonZero::get),
            gemm: self.cpu_gemm.clone(),
            avx2: self.avx2,
            task,
        }
    }
}
