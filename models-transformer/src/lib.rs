//! One parametrised Transformer, the importers that describe models in its terms, and an exporter.
//!
//! An importer turns a directory into a [`TransformerSpec`] and canonically named tensors. The
//! canonical names are CTranslate2's, such as `decoder/layer_0/ffn/linear_1/weight`, in which a
//! layer's query, key and value matrices are already one.

#![forbid(unsafe_code)]

mod alignment_heads;
mod build;
mod export;
mod import;
mod lexicon;
mod positions;
mod spec;
pub mod text;
pub mod translate;
pub mod vocabulary;

use std::path::Path;

use latimer_engine_core::Result;
use latimer_engine_core::formats::Checkpoint;
use latimer_engine_core::tensor::Tensor;

pub use alignment_heads::alignment_heads;
pub use build::{Head, Network};
pub use export::{Quantization, convert};
pub use import::Format;
pub use lexicon::Lexicon;
pub use positions::{Positions, Sinusoids};
pub use spec::{Alignment, FactorMerge, Family, NormPlacement, StackSpec, TransformerSpec};
pub use vocabulary::Vocabulary;

/// A model's description, and its mapped weights.
#[derive(Debug)]
#[non_exhaustive]
pub struct Transformer {
    /// The architecture.
    pub spec: TransformerSpec,
    /// The weights, by canonical name.
    pub tensors: Checkpoint,
    /// Whose conventions the directory follows.
    pub format: Format,
    /// The special tokens, if they are kept with the architecture rather than with a tokenizer.
    markers: lexicon::Markers,
}

impl Transformer {
    /// Reads a Hugging Face or CTranslate2 directory. No weight is touched yet.
    pub fn import(directory: &Path) -> Result<Self> {
        import::import(directory)
    }

    /// The number of tokens that the decoder knows.
    pub fn vocabulary_size(&self) -> Result<usize> {
        Ok(self.tensors.require("decoder/embeddings/weight")?.rows())
    }

    /// The longest sequences that the encoder and the decoder take, where there is a limit.
    pub fn max_positions(&self) -> (Option<usize>, Option<usize>) {
        let limit = |side, stack: &StackSpec| match stack.positions {
            Positions::Table => {
                self.tensors.get(&format!("{side}/position_encodings/encodings")).map(Tensor::rows)
            }
            Positions::Sinusoids(sinusoids) => Some(sinusoids.count),
            Positions::Shaw | Positions::Buckets { .. } => None,
        };
        let gate = self.spec.starts_from_zero.then_some(positions::MAX_COMPUTED);
        (limit("encoder", &self.spec.encoder), limit("decoder", &self.spec.decoder).or(gate))
    }

    /// The embedding table of each factor of a source token.
    fn source_embeddings(&self) -> Vec<&Tensor> {
        let table = |factor| self.tensors.get(&format!("encoder/embeddings_{factor}/weight"));
        (0..).map_while(table).collect()
    }

    fn require_text(&self) -> Result<()> {
        match self.spec.family {
            Family::Text => Ok(()),
            Family::Whisper => {
                Err(self.tensors.error("this is a Whisper model, which takes speech, not text"))
            }
        }
    }
}
