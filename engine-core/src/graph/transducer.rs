//! The parameters and the results of a transducer's greedy search.

use super::Weight;
use crate::TokenId;
use crate::backend::{ComputeType, Role};

/// The prediction network and the joint network of an RNN-T, or with durations, of a TDT.
///
/// The prediction network is an LSTM over the tokens so far, which start with the blank. At each
/// step the logits are `head * relu(frame + projection * state) + head_bias`. Unless the best token
/// is the blank, it is emitted. The search then moves on by the best duration, or by none in an
/// RNN-T, but by at least one frame after a blank or a frame's last allowed token.
#[derive(Clone, Debug)]
pub struct Transducer {
    /// A row for each token, as wide as a frame.
    pub embedding: Weight,
    /// From the embedding upwards.
    pub layers: Vec<Lstm>,
    /// From the top layer's state to what is added to a frame.
    pub projection: Weight,
    /// A row for each token, and then for each duration.
    pub head: Weight,
    /// A vector.
    pub head_bias: Weight,
    /// A vector of whole numbers of frames.
    pub durations: Option<Weight>,
    /// The token that emits nothing.
    pub blank: TokenId,
    /// The most tokens that one frame emits.
    pub max_symbols: usize,
}

/// One layer of an LSTM. Its gates are in PyTorch's order: input, forget, cell, output.
#[derive(Clone, Debug)]
pub struct Lstm {
    /// Multiplies the layer's input.
    pub input: Weight,
    /// Multiplies its last state.
    pub recurrent: Weight,
    /// A vector.
    pub bias: Weight,
}

/// A token that a transducer emitted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Emission {
    /// The token.
    pub token: TokenId,
    /// The frame that it was emitted at.
    pub frame: usize,
    /// The frames that it lasts, by the model's prediction. An RNN-T gives zero.
    pub duration: usize,
    /// Among all tokens and the blank, without any biasing.
    pub log_prob: f32,
}

/// The numbers that stand for one emission.
const FIELDS: usize = 3;

impl Transducer {
    /// What its matrices are loaded as. Only a backend that also quantises inputs has them in 8 bits.
    pub fn role(compute_type: ComputeType) -> Role {
        if compute_type.has_inputs_in_int8() { Role::SensitiveMatrix } else { Role::Filter }
    }

    /// The number of tokens, with the blank.
    pub fn vocabulary(&self) -> usize {
        self.embedding.rows
    }

    /// The numbers that are output for each frame: how many tokens it emitted, then the token, the
    /// duration and the log-probability of each, and then zeros.
    pub fn output_width(&self) -> usize {
        1 + FIELDS * self.max_symbols
    }

    /// The multiply-adds of a step that emits a token.
    pub fn step_macs(&self) -> usize {
        let layers = self.layers.iter().flat_map(|layer| [&layer.input, &layer.recurrent]);
        layers.chain([&self.projection, &self.head]).map(|it| it.rows * it.cols).sum()
    }

    /// Adds an emission to one sequence's `output`, and returns how many its frame now has.
    pub fn record(&self, emission: Emission, output: &mut [f32]) -> usize {
        let row = &mut output[emission.frame * self.output_width()..];
        let count = row[0] as usize;
        let fields = [emission.token.0 as f32, emission.duration as f32, emission.log_prob];
        row[1 + FIELDS * count..][..FIELDS].copy_from_slice(&fields);
        row[0] += 1.0;
        count + 1
    }

    /// The emissions in one sequence's `output`.
    pub fn emissions(&self, output: &[f32]) -> Vec<Emission> {
        let rows = output.chunks(self.output_width()).enumerate();
        let of_row = |(frame, row): (usize, &[f32])| {
            let emission = |&[token, duration, log_prob]: &[f32; FIELDS]| Emission {
                token: TokenId(token as u32),
                frame,
                duration: duration as usize,
                log_prob,
            };
            Vec::from_iter(row[1..].as_chunks().0.iter().take(row[0] as usize).map(emission))
        };
        rows.flat_map(of_row).collect()
    }
}
