//! Matmul of 16-bit integers. A panel is laid out `[pair of inputs][output][2]`.
//!
//! Each row of weights and of inputs is scaled to a Euclidean length of about 2¹⁵. No sum can then
//! exceed 2³¹, by the Cauchy-Schwarz inequality.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use latimer_engine_core::Result;
use latimer_engine_core::tensor::{ROUNDER, Tensor};

use super::{QuantisedMatrix, Sums, load_panel, rows_of, with_rows};
use crate::simd::{MAX_VECTORS, Simd};
use crate::slab::{Packing, Piece, Slab};
use crate::threads::Workers;
use crate::view::View;

/// The pairs of inputs in one turn of the innermost loop.
const STEP: usize = 2;
/// The length of a quantised row. It leaves room for rounding, should one number be all of it.
const LENGTH: f32 = 32_700.0;

/// Two adjacent inputs' weights for one output.
type Pair = [u8; 4];

pub(crate) struct Int16Panels<S> {
    /// The panels, and then the scale of each of their outputs.
    words: Piece<Pair>,
    pairs: usize,
    simd: S,
}

impl<S: Simd> Int16Panels<S> {
    pub(crate) fn pack(
        s: S,
        workers: &mut Workers<'_>,
        slab: &mut Slab,
        tensor: &Tensor,
    ) -> Result<Self> {
        let (outputs, inputs) = (tensor.rows(), tensor.cols());
        let (pairs, padded) =
            (inputs.div_ceil(2).next_multiple_of(STEP), outputs.next_multiple_of(S::PANEL));
        let words =
            slab.packed(Packing::Int16, tensor, padded * (pairs + 1), |all: &mut [Pair]| {
                let (weights, scales) = all.split_at_mut(padded * pairs);
                let panels = weights.chunks_mut(S::PANEL * pairs).zip(scales.chunks_mut(S::PANEL));
                workers.each_item(panels.enumerate(), |(panel, (weights, scales)), scratch| {
                    let [floats, row] = scratch.split([inputs, pairs]);
                    for (column, output) in (panel * S::PANEL..outputs).take(S::PANEL).enumerate() {
                        tensor.read_row(output, floats);
                        scales[column] = enter!(s, quantise(s, floats, row)).to_ne_bytes();
                        for (weights, pair) in weights.chunks_exact_mut(S::PANEL).zip(&*row) {
                            weights[column] = pair.to_ne_bytes();
                        }
                    }
                });
            })?;
        Ok(Self { words, pairs, simd: s })
    }

    /// A panel's weights and scales.
    fn panel(&self, panel: usize) -> (&[Pair], &[f32]) {
        let (weights, scales) =
            self.words.split_at(self.words.len() / (self.pairs + 1) * self.pairs);
        let len = S::PANEL * self.pairs;
        (&weights[panel * len..][..len], cast_slice(&scales[panel * S::PANEL..][..S::PANEL]))
    }
}

/// A quantised row is its pairs, and then its scale.
impl<S: Simd> QuantisedMatrix for Int16Panels<S> {
    fn read_row(&self, output: usize, out: &mut [f32]) {
        let ((weights, scales), column) = (self.panel(output / S::PANEL), output % S::PANEL);
        let pairs = weights.chunks_exact(S::PANEL).map(|pairs| pairs[column]);
        for (out, quant) in out.iter_mut().zip(pairs.flat_map(bytemuck::cast::<_, [i16; 2]>)) {
            *out = f32::from(quant) * scales[column];
        }
    }

    fn row_len(&self) -> usize {
        // An odd number of cache lines spreads the rows over the cache's sets.
        (self.pairs + 1).next_multiple_of(16) | 16
    }

    fn quantise(&self, x: View<'_>, out: &mut [f32]) {
        let s = self.simd;
        enter!(s, {
            for (x, out) in x.iter().zip(out.chunks_exact_mut(self.row_len())) {
                out[self.pairs] = quantise(s, x, &mut out[..self.pairs]);
            }
        });
    }

    fn multiply(&self, x: View<'_>, panels: Range<usize>, sums: Sums<'_>) {
        let s = self.simd;
        enter!(s, {
            for (left, panel) in (0..).step_by(S::PANEL).zip(panels) {
                let panel = self.panel(panel);
                for top in (0..x.rows()).step_by(S::INT_ROWS) {
                    let x = x.slice_rows(top..x.rows().min(top + S::INT_ROWS));
                    let out = &mut sums.values[top * sums.stride + left..];
                    with_rows!(x.rows(), tile::<S>(s, x, panel, out, sums.stride, top == 0));
                }
            }
        });
    }
}

/// Fills `pairs` with `x` and then zeros, and returns their scale.
#[inline(always)]
fn quantise<S: Simd>(s: S, x: &[f32], pairs: &mut [f32]) -> f32 {
    let squares = inlined!(s.fold(x, 0.0, s.splat(0.0)), |sum, x| s.mul_add(x, x, sum));
    let length = s.sum_lanes(squares).sqrt();
    // The squares of a shorter row would have underflowed.
    let factor = LENGTH / if length < 1e-15 { 1e-15 } else { length };
    let (quants, padding) = cast_slice_mut::<_, i16>(pairs).split_at_mut(x.len());
    for (quant, x) in quants.iter_mut().zip(x) {
        *quant = (x * factor + ROUNDER).to_bits() as i16;
    }
    padding.fill(0);
    factor.recip()
}

/// Writes one register tile's results to rows of `out` that lie `stride` apart. Only the `first` to
/// read a panel has to fetch it.
#[inline(always)]
fn tile<S: Simd, const ROWS: usize>(
    s: S,
    x: View<'_>,
    (weights, scales): (&[Pair], &[f32]),
    out: &mut [f32],
    stride: usize,
    first: bool,
) {
    let (rows, pairs) = (rows_of::<ROWS>(x), weights.len() / S::PANEL);
    assert!(ROWS <= S::INT_ROWS && pairs < x.cols());
    let mut sums = [[s.splat_int(0); MAX_VECTORS]; ROWS];
    for (step, weights) in weights.chunks_exact(STEP * S::PANEL).enumerate() {
        if first {
            s.prefetch_ahead(weights, S::PREFETCH_BYTES);
        }
        for pair in 0..STEP {
            let weights = load_panel(s, &weights[pair * S::PANEL..]);
            for row in 0..ROWS {
                // SAFETY: the assertion found an input for each pair.
                let x = s.splat_row(unsafe { *rows[row].add(step * STEP + pair).cast() });
                s.dot_halves(&mut sums[row], weights, x);
            }
        }
    }
    for row in 0..ROWS {
        let (of_row, out) = (s.splat(x.row(row)[pairs]), &mut out[row * stride..][..S::PANEL]);
        for v in 0..S::VECTORS {
            let scale = s.mul(of_row, s.load(&scales[..S::PANEL][v * S::LANES..]));
            s.store(s.mul(s.to_floats(sums[row][v]), scale), &mut out[v * S::LANES..]);
        }
    }
}
