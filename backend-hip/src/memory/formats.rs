//! Lays out the rows of a weight as the kernels read them, on the host.

use half::{bf16, f16};
use latimer_engine_core::backend::{ComputeType, Role};
use latimer_engine_core::tensor::{GROUP, Group, Tensor};

use crate::precision::Precision;

/// The rows whose groups' scales lie together.
pub(super) const ROW_BLOCK: usize = 16;

/// How a weight is held. `quantised.hip` describes the layouts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Reals,
    Int8,
    Int4,
}

impl Format {
    pub(crate) fn of(role: Role, compute_type: ComputeType) -> Self {
        match role {
            Role::Matrix if compute_type.has_weights_in_int4() => Self::Int4,
            _ if role.is_matrix() && compute_type.quantises_only_weights() => Self::Int8,
            _ => Self::Reals,
        }
    }
}

/// What converts one weight.
pub(super) struct Encoder<'a> {
    pub tensor: &'a Tensor,
    pub format: Format,
    pub precision: Precision,
    pub has_zero_points: bool,
}

impl Encoder<'_> {
    /// The bytes of a row's numbers, and of its scales.
    pub(super) fn row_bytes(&self) -> [usize; 2] {
        let cols = self.tensor.cols();
        match self.format {
            Format::Reals => [cols.next_multiple_of(8) * self.precision.size(), 0],
            Format::Int8 => [cols.next_multiple_of(16), size_of::<f32>()],
            Format::Int4 => {
                [GROUP / 2, self.scale_bytes()].map(|bytes| bytes * cols.div_ceil(GROUP))
            }
        }
    }

    /// Writes the rows from `first` on, which is a multiple of [`ROW_BLOCK`], over zeros.
    pub(super) fn encode(&self, first: usize, numbers: &mut [u8], scales: &mut [u8]) {
        let ([bytes, scale_bytes], cols) = (self.row_bytes(), self.tensor.cols());
        let (mut values, mut halves) = (vec![0.0; cols], Vec::new());
        for (index, out) in numbers.chunks_exact_mut(bytes).enumerate() {
            match self.format {
                Format::Reals => {
                    self.tensor.read_row(first + index, &mut values);
                    let encoded = self.precision.encode(&mut values, &mut halves);
                    out[..encoded.len()].copy_from_slice(encoded);
                }
                Format::Int8 => {
                    let quants = bytemuck::cast_slice_mut(&mut out[..cols]);
                    let scale = self.tensor.read_row_int8(first + index, &mut values, quants);
                    scales.as_chunks_mut().0[index] = scale.to_le_bytes();
                    for word in out.as_chunks_mut().0 {
                        let [a, b, c, d] = word.map(|quant: u8| quant ^ 128);
                        *word = [a, c, b, d];
                    }
                }
                Format::Int4 => {
                    let block = &mut scales[index / ROW_BLOCK * ROW_BLOCK * scale_bytes..];
                    let (chunks, size) = (out.as_chunks_mut().0, self.scale_bytes());
                    self.tensor.read_groups(
                        first + index,
                        &mut values,
                        self.has_zero_points,
                        |at, group| {
                            let scale =
                                &mut block[(at * ROW_BLOCK + index % ROW_BLOCK) * size..][..size];
                            self.write_group(group, &mut chunks[at], scale);
                        },
                    );
                }
            }
        }
    }

    fn scale_bytes(&self) -> usize {
        size_of::<f16>() << usize::from(self.has_zero_points)
    }

    fn write_group(&self, group: &Group, chunk: &mut [u8; GROUP / 2], scale: &mut [u8]) {
        for (word, &[a, b, c, d, e, f, g, h]) in
            chunk.as_chunks_mut().0.iter_mut().zip(group.quants.as_chunks().0)
        {
            *word = [a | c << 4, e | g << 4, b | d << 4, f | h << 4];
        }
        let [low, high] = match self.precision {
            Precision::Bf16 => bf16::from_f32(group.scale.to_f32()).to_le_bytes(),
            _ => group.scale.to_le_bytes(),
        };
        scale.copy_from_slice(&[low, high, group.zero, 0][..scale.len()]);
    }
}
