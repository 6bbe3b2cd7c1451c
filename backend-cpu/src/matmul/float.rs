//! Matmul in `f32`. A panel is laid out `[input][output]`.

use std::ops::Range;

use latimer_engine_core::Result;
use latimer_engine_core::tensor::Tensor;

use super::{Sums, each_input, rows_of, with_rows};
use crate::simd::{Element, MAX_VECTORS, Simd};
use crate::slab::{Packing, Piece, Slab};
use crate::threads::Workers;
use crate::view::View;

/// The bytes of a panel that all rows of a band pass over before the next are fetched.
const BLOCK_BYTES: usize = 128 << 10;

/// A packed matrix. Its last panel is filled up with zeros.
pub(crate) struct FloatPanels {
    values: Piece<f32>,
    inputs: usize,
    /// The outputs of a panel: the [`Simd::PANEL`] of the kernels that it is packed for.
    width: usize,
}

impl FloatPanels {
    pub(crate) fn pack(
        width: usize,
        workers: &mut Workers<'_>,
        slab: &mut Slab,
        tensor: &Tensor,
    ) -> Result<Self> {
        let (outputs, inputs) = (tensor.rows(), tensor.cols());
        let len = outputs.next_multiple_of(width) * inputs;
        let values = slab.packed(Packing::Float, tensor, len, |values| {
            workers.each_item(
                values.chunks_mut(width * inputs).enumerate(),
                |(panel, values), scratch| {
                    let [row] = scratch.split([inputs]);
                    for (column, output) in (panel * width..outputs).take(width).enumerate() {
                        tensor.read_row(output, row);
                        values
                            .chunks_exact_mut(width)
                            .zip(&*row)
                            .for_each(|(values, &x)| values[column] = x);
                    }
                },
            )
        })?;
        Ok(Self { values, inputs, width })
    }

    /// Unpacks the weights of one output.
    pub(crate) fn read_row(&self, output: usize, out: &mut [f32]) {
        let panel = self.panel(output / self.width).chunks_exact(self.width);
        out.iter_mut().zip(panel).for_each(|(out, values)| *out = values[output % self.width]);
    }

    /// Writes the matmul of `x` and some `panels` to `sums`.
    pub(super) fn multiply<S: Simd>(
        &self,
        s: S,
        x: View<'_>,
        panels: Range<usize>,
        sums: Sums<'_>,
    ) {
        let depth = BLOCK_BYTES / size_of::<f32>() / S::PANEL;
        for (left, panel) in (0..).step_by(S::PANEL).zip(panels) {
            for (index, block) in self.panel(panel).chunks(depth * S::PANEL).enumerate() {
                let x = x.slice_cols(index * depth..self.inputs.min((index + 1) * depth));
                multiply(s, x, block, &mut sums.values[left..], sums.stride, index > 0);
            }
        }
    }

    /// The weights of one panel's outputs, as `[input][output]`.
    pub(crate) fn panel(&self, panel: usize) -> &[f32] {
        &self.values[panel * self.width * self.inputs..][..self.width * self.inputs]
    }
}

/// Writes, or adds, the matmul of `x` and `panel` to rows of `sums` that lie `stride` apart.
///
/// Each sum runs over its inputs in order, however rows are tiled or inputs are split into calls.
pub(crate) fn multiply<S: Simd, E: Element>(
    s: S,
    x: View<'_>,
    panel: &[E],
    sums: &mut [f32],
    stride: usize,
    accumulate: bool,
) {
    enter!(s, {
        for top in (0..x.rows()).step_by(S::FLOAT_ROWS) {
            let x = x.slice_rows(top..x.rows().min(top + S::FLOAT_ROWS));
            let sums = &mut sums[top * stride..];
            with_rows!(x.rows(), tile::<S, E>(s, x, panel, sums, stride, accumulate, top == 0));
        }
    });
}

/// One register tile. Only the `first` to read a panel has to fetch it.
#[inline(always)]
fn tile<S: Simd, E: Element, const ROWS: usize>(
    s: S,
    x: View<'_>,
    panel: &[E],
    sums: &mut [f32],
    stride: usize,
    accumulate: bool,
    first: bool,
) {
    let rows = rows_of::<ROWS>(x);
    let mut tile = [[s.splat(0.0); MAX_VECTORS]; ROWS];
    if accumulate {
        for row in 0..ROWS {
            let sums = &sums[row * stride..][..S::PANEL];
            for v in 0..S::VECTORS {
                tile[row][v] = s.load(&sums[v * S::LANES..]);
            }
        }
    }
    inlined!(each_input(s, &panel[..x.cols() * S::PANEL], first), |input, weights| {
        let mut vectors = [s.splat(0.0); MAX_VECTORS];
        for v in 0..S::VECTORS {
            vectors[v] = E::load(s, &weights[v * S::LANES..]);
        }
        for row in 0..ROWS {
            // SAFETY: the panel was cut to as many inputs as a row has columns.
            let x = s.splat(unsafe { *rows[row].add(input) });
            for v in 0..S::VECTORS {
                tile[row][v] = s.mul_add(x, vectors[v], tile[row][v]);
            }
        }
    });
    for row in 0..ROWS {
        let sums = &mut sums[row * stride..][..S::PANEL];
        for v in 0..S::VECTORS {
            s.store(tile[row][v], &mut sums[v * S::LANES..]);
        }
    }
}
