//! What passes between a chore and a worker process, be it Latimer's or the peer's.
//!
//! A worker's one argument is a [`Setup`] in JSON. Each line of its standard input is a request in
//! JSON: a path to transcribe, a list of texts, or null. It answers each with a line
//! that holds a [`Reply`].

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(crate) model: PathBuf,
    pub(crate) compute_type: String,
    pub(crate) threads: usize,
    pub(crate) beam_size: usize,
    /// The provider of Latimer's large matmuls, if it is built with the libraries.
    pub(crate) gemm: Option<String>,
    /// Whether the engine is kept from newer instructions.
    pub(crate) avx2: bool,
    #[serde(flatten)]
    pub(crate) task: Task,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "task", rename_all = "lowercase")]
pub(crate) enum Task {
    Transcribe {
        temperatures: Vec<f32>,
        /// `None` to detect it.
        language: Option<String>,
        /// Whether speech is found by voice detection and batched, or decoded sequentially.
        batched: bool,
        /// Whether Latimer encodes short speech in short windows.
        short_context: bool,
        /// For Latimer only.
        hotwords: String,
    },
    Translate {
        source_prefix: String,
        batch_size: usize,
        max_length: usize,
        /// Whether the peer gives each thread a batch of its own.
        parallel: bool,
    },
    /// Greedy search for so many tokens, from each prompt in turn. Their ids are the vectors.
    Generate {
        tokens: usize,
        /// Whether Latimer speculates.
        speculates: bool,
    },
    /// Gives each text's log-probabilities as a vector.
    Score,
    Embed {
        batch_size: usize,
        /// As for translating.
        parallel: bool,
    },
    /// Times Latimer's matmuls in a window and a few steps.
    Matmuls,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reply {
    /// A transcript, or one line for each translation.
    pub(crate) text: String,
    /// How many tokens the translations have, without end tokens.
    pub(crate) tokens: usize,
    /// From the request to the text, with decoding audio or tokenising, and without loading.
    pub(crate) seconds: f64,
    /// One for each text.
    pub(crate) vectors: Vec<Vec<f32>>,
    pub(crate) matmuls: Vec<Matmul>,
    /// The most resident bytes that the worker has had so far. The chore fills it in.
    pub(crate) peak_memory: Option<u64>,
}

/// The rates of one shape of matmul, and the most that the processor managed at about that time.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Matmul {
    pub(crate) is_step: bool,
    pub(crate) name: String,
    pub(crate) gmac_per_s: f64,
    pub(crate) peak: f64,
    pub(crate) gb_per_s: f64,
    pub(crate) bandwidth: f64,
}

/// What a report's engines have in common.
impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "model {}, beam {}", self.model.display(), self.beam_size)?;
        match &self.task {
            Task::Transcribe { temperatures, language, .. } => {
                let language = language.as_deref().unwrap_or("auto");
                write!(f, ", language {language}, temperatures {temperatures:?}")?;
            }
            Task::Translate { batch_size, .. } => write!(f, ", batch {batch_size}")?,
            Task::Generate { .. } | Task::Score | Task::Embed { .. } | Task::Matmuls => {}
        }
        write!(f, ", threads {}{}", self.threads, if self.avx2 { ", AVX2 only" } else { "" })
    }
}
