//! The precisions that a backend can compute in.

use std::fmt;

/// How a backend holds matrices and computes matmuls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ComputeType {
    /// Everything in `f32`.
    Float32,
    /// Matrices, activations and caches in `f16`, with sums in `f32`.
    Float16,
    /// Each row of a matrix, and of a linear layer's input, is [quantised] to 8 bits, and their
    /// products are summed exactly. Caches may be `f16`. Everything else is `f32`.
    ///
    /// [quantised]: crate::tensor::quantise
    Int8,
    /// As [`Float16`](Self::Float16), in `bf16`.
    Bfloat16,
    /// As [`Float16`](Self::Float16), but each row of a linear layer's weight is quantised.
    Int8Float16,
    /// Likewise, with [`Bfloat16`](Self::Bfloat16).
    Int8Bfloat16,
}

impl ComputeType {
    /// Whether the weights of linear layers are quantised, and their inputs are not.
    pub fn has_only_weights_in_int8(self) -> bool {
        matches!(self, Self::Int8Float16 | Self::Int8Bfloat16)
    }
}

impl fmt::Display for ComputeType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Float32 => "float32",
            Self::Float16 => "float16",
            Self::Int8 => "int8",
            Self::Bfloat16 => "bfloat16",
            Self::Int8Float16 => "int8_float16",
            Self::Int8Bfloat16 => "int8_bfloat16",
        })
    }
}
