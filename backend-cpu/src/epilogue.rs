//! Bias, activation, gate and residual, applied while a result is still in the cache.

use std::f32::consts::FRAC_2_PI;
use std::ops::Range;

use latimer_engine_core::graph::Activation;

use crate::simd::Simd;
use crate::simd::math::{capped, gelu, sigmoid};
use crate::team::Tile;
use crate::view::View;

/// An epilogue with its operands at hand.
pub(crate) struct Epilogue<'a> {
    pub bias: Option<&'a [f32]>,
    pub activation: Option<Activation>,
    pub gate: Option<View<'a>>,
    pub residual: Option<View<'a>>,
}

impl Epilogue<'_> {
    /// Fills `cols` of `tile` from rows of `sums` that lie `stride` apart, and spoils those.
    pub(crate) fn finish<S: Simd>(
        &self,
        s: S,
        sums: &mut [f32],
        stride: usize,
        cols: Range<usize>,
        tile: &mut Tile<'_>,
    ) {
        /// How many rows ahead the results' places and the residuals are fetched.
        const AHEAD: usize = 2;
        let (rows, left) = (tile.rows(), cols.start - tile.cols().start);
        s.enter(
            #[inline(always)]
            || {
                for (row, sums) in rows.clone().zip(sums.chunks_mut(stride)) {
                    if row + AHEAD < rows.end {
                        s.prefetch_all(&tile.row(row + AHEAD)[left..][..cols.len()]);
                        if let Some(residual) = self.residual {
                            s.prefetch_all(&residual.row(row + AHEAD)[cols.clone()]);
                        }
                    }
                    self.apply(s, &mut sums[..cols.len()], row, cols.start);
                    s.zip(
                        &mut tile.row(row)[left..][..cols.len()],
                        sums,
                        #[inline(always)]
                        |_, x| x,
                    );
                }
            },
        );
    }

    /// Changes `x`, the part of `row` that starts at column `left`.
    #[inline(always)]
    pub(crate) fn apply<S: Simd>(&self, s: S, x: &mut [f32], row: usize, left: usize) {
        if let Some(bias) = self.bias {
            s.zip(
                x,
                &bias[left..],
                #[inline(always)]
                |x, bias| s.add(x, bias),
            );
        }
        match self.activation {
            // The commonest get loops of their own.
            Some(Activation::Gelu) => s.map(
                x,
                #[inline(always)]
                |x| activate(s, x, Activation::Gelu),
            ),
            Some(Activation::Relu) => s.map(
                x,
                #[inline(always)]
                |x| activate(s, x, Activation::Relu),
            ),
            Some(other) => s.map(
                x,
                #[inline(always)]
                |x| activate(s, x, other),
            ),
            None => {}
        }
        if let Some(gate) = self.gate {
            s.zip(
                x,
                &gate.row(row)[left..],
                #[inline(always)]
                |x, gate| s.mul(x, gate),
            );
        }
        if let Some(residual) = self.residual {
            s.zip(
                x,
                &residual.row(row)[left..],
                #[inline(always)]
                |x, residual| s.add(x, residual),
            );
        }
    }
}

#[inline(always)]
fn activate<S: Simd>(s: S, x: S::Floats, activation: Activation) -> S::Floats {
    match activation {
        Activation::Relu => s.max(s.splat(0.0), x),
        Activation::Gelu => gelu(s, x),
        Activation::GeluTanh => {
            // Half of `1 + tanh(u)` is the logistic function of `2u`.
            let slope = 2.0 * FRAC_2_PI.sqrt();
            let factor = s.mul_add(s.mul(x, x), s.splat(0.044715 * slope), s.splat(slope));
            s.mul(x, sigmoid(s, s.mul(x, factor)))
        }
        Activation::GeluSigmoid => s.mul(x, sigmoid(s, s.mul(x, s.splat(1.702)))),
        Activation::Silu => s.mul(x, sigmoid(s, x)),
        Activation::Sigmoid => sigmoid(s, x),
        Activation::Tanh => capped(s, x, 1.0),
        Activation::Cap(cap) => capped(s, x, cap),
    }
}
