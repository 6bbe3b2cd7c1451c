//! One parametrised Transformer, the importers that describe models in its terms, and an exporter.
//!
//! An importer turns a directory into a [`TransformerSpec`] and canonically named tensors. The
//! canonical names are CTranslate2's, such as `decoder/layer_0/ffn/linear_1/weight`, in which a
//! layer's query, key and value matrices are already one.

#![forbid(unsafe_code)]

mod alignment_heads;
mod build;
pub mod ctc;
pub mod embed;
mod export;
pub mod generate;
mod import;
mod positions;
pub mod rerank;
mod rotary;
mod spec;
pub mod text;
pub mod translate;
pub mod vocabulary;

use latimer_engine_core::Result;
use latimer_engine_core::formats::Checkpoint;
use latimer_engine_core::tensor::{Element, Tensor};

pub use alignment_heads::alignment_heads;
pub use build::{Head, Network};
pub use export::{Quantization, check_output, convert};
pub use latimer_engine_core::formats::Format;
pub use ndarray;
pub use positions::{Positions, Sinusoids};
pub use rotary::Rotary;
pub use spec::{
    Alignment, Conformer, FactorMerge, Family, LayerAttention, LinearAttention, NormPlacement,
    StackSpec, Stem, TransformerSpec,
};
pub use vocabulary::{Vocabularies, Vocabulary};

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
    special_tokens: vocabulary::SpecialTokens,
}

impl Transformer {
    /// The type that its matrices are stored in.
    pub fn stored_element(&self) -> Option<Element> {
        let weight = |side| self.tensors.get(&format!("{side}/layer_0/ffn/linear_0/weight"));
        let first = weight("decoder").or(weight("encoder"));
        first.or(self.tensors.get("encoder/fp_projection/weight")).map(Tensor::element)
    }

    /// Whether its matrices are AWQ's, in 4 bits.
    pub fn is_awq(&self) -> bool {
        self.tensors.iter().any(|(_, tensor)| tensor.has_awq())
    }

    /// The number of tokens that the decoder knows, or else the encoder.
    pub fn vocabulary_size(&self) -> Result<usize> {
        let table = match self.spec.family {
            Family::Encoder => "encoder/embeddings_0/weight",
            Family::Wav2Vec2 => "encoder/lm_head/weight",
            _ => "decoder/embeddings/weight",
        };
        Ok(self.tensors.require(table)?.rows())
    }

    /// The longest sequences that the encoder and the decoder take, where there is a limit.
    pub fn max_positions(&self) -> (Option<usize>, Option<usize>) {
        let limit = |side, stack: &StackSpec| match stack.positions {
            Positions::Table => {
                self.tensors.get(&format!("{side}/position_encodings/encodings")).map(Tensor::rows)
            }
            Positions::Sinusoids(sinusoids) => Some(sinusoids.count),
            _ => self.spec.context,
        };
        let gate = self.spec.starts_from_zero.then_some(positions::MAX_COMPUTED);
        (limit("encoder", &self.spec.encoder), limit("decoder", &self.spec.decoder).or(gate))
    }

    /// The embedding table of each factor of a source token.
    fn source_embeddings(&self) -> Vec<&Tensor> {
        let table = |factor| self.tensors.get(&format!("encoder/embeddings_{factor}/weight"));
        (0..).map_while(table).collect()
    }

    /// Fails unless the model is of `family`, and then says what it is for.
    pub fn require(&self, family: Family) -> Result<()> {
        let [(own, command), (wanted, _)] = [self.spec.family, family].map(Family::description);
        let misuse = || format!("this is {own}, not {wanted}; it is for `latimer {command}`");
        if self.spec.family == family { Ok(()) } else { Err(self.tensors.error(misuse())) }
    }
}
