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
    /// products are summed exactly. Caches may be `f16`, convolutions [`Int16`](Self::Int16), and
    /// attention 8-bit where a graph [allows] it. Everything else is `f32`.
    ///
    /// [quantised]: crate::tensor::quantise
    /// [allows]: crate::graph::Builder::allow_quantised_attention
    Int8,
    /// As [`Int8`](Self::Int8), but a [`Matrix`](super::Role::Matrix) is held in 4-bit [groups], and
    /// its input is quantised to 8 bits group by group.
    ///
    /// [groups]: crate::tensor::Group
    Int4,
    /// Matmuls in 16-bit integers, which are about as precise as `f16`. Everything else is `f32`.
    Int16,
    /// As [`Float16`](Self::Float16), in `bf16`.
    Bfloat16,
    /// As [`Float16`](Self::Float16), but each row of a linear layer's weight is quantised.
    Int8Float16,
    /// Likewise, with [`Bfloat16`](Self::Bfloat16).
    Int8Bfloat16,
    /// As [`Int8Float16`](Self::Int8Float16), with the matrices of [`Int4`](Self::Int4).
    Int4Float16,
    /// Likewise, with [`Bfloat16`](Self::Bfloat16).
    Int4Bfloat16,
}

impl ComputeType {
    /// Whether the inputs of linear layers are quantised to 8 bits.
    pub fn has_inputs_in_int8(self) -> bool {
        matches!(self, Self::Int8 | Self::Int4)
    }

    /// Whether the weights of linear layers are quantised, and their inputs are not.
    pub fn quantises_only_weights(self) -> bool {
        matches!(
            self,
            Self::Int8Float16 | Self::Int8Bfloat16 | Self::Int4Float16 | Self::Int4Bfloat16
        )
    }

    /// Whether a [`Matrix`](super::Role::Matrix) is held in 4-bit groups.
    pub fn has_weights_in_int4(self) -> bool {
        matches!(self, Self::Int4 | Self::Int4Float16 | Self::Int4Bfloat16)
    }
}

impl fmt::Display for ComputeType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Float32 => "float32",
            Self::Float16 => "float16",
            Self::Int8 => "int8",
            Self::Int4 => "int4",
            Self::Int16 => "int16",
            Self::Bfloat16 => "bfloat16",
            Self::Int8Float16 => "int8_float16",
            Self::Int8Bfloat16 => "int8_bfloat16",
            Self::Int4Float16 => "int4_float16",
            Self::Int4Bfloat16 => "int4_bfloat16",
        })
    }
}
