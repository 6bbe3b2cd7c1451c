//! Bias, activation, gate and residual, applied while a result is still in the cache.

use std::f32::consts::FRAC_2_PI;
use std::ops::Range;

use latimer_engine_core::graph::Activation;

use crate::simd::Simd;
use crate::simd::math::{capped, gelu, sigmoid};
use crate::threads::Tile;
use crate::view::View;

/// An epilogue with its operands resolved.
pub(crate) struct Epilogue<'a> {
    pub bias: Option<&'a [f32]>,
    pub activation: Option<Activation>,
    pub gate: Option<View<'a>>,
    pub residual: Option<View<'a>>,
}

impl Epilogue<'_> {
    /// Fills `cols` of `tile` from rows of `sums` that lie `stride` apart.
    pub(crate) fn finish<S: Simd>(
        &self,
        s: S,
        sums: &[f32],
        stride: usize,
        cols: Range<usize>,
        tile: &mut Tile<'_>,
    ) {
        /// How many rows ahead the results' places, and the residuals or gates, are fetched.
        const AHEAD: usize = 2;
        let (rows, left) = (tile.rows(), cols.start - tile.cols().start);
        enter!(s, {
            for (row, sums) in rows.clone().zip(sums.chunks(stride)) {
                let later = (row + AHEAD).min(rows.end - 1);
                let place = tile.row(later)[left..].as_ptr();
                let other =
                    self.residual.or(self.gate).map(|all| all.row(later)[cols.start..].as_ptr());
                let out = &mut tile.row(row)[left..][..cols.len()];
                self.apply(s, sums, (row, cols.start), &[place, other.unwrap_or(place)], out);
            }
        });
    }

    /// Fills `out` from `x`, which starts at `place`, a row and a column. Meanwhile it fetches as
    /// many numbers from each of `later`.
    #[inline(always)]
    pub(crate) fn apply<S: Simd>(
        &self,
        s: S,
        x: &[f32],
        place: (usize, usize),
        later: &[*const f32],
        out: &mut [f32],
    ) {
        match self.activation {
            // The commonest get loops of their own.
            None => Self { activation: None, ..*self }.pass(s, x, place, later, out),
            Some(Activation::Gelu) => {
                Self { activation: Some(Activation::Gelu), ..*self }.pass(s, x, place, later, out)
            }
            Some(Activation::Relu) => {
                Self { activation: Some(Activation::Relu), ..*self }.pass(s, x, place, later, out)
            }
            Some(Activation::Silu) => {
                Self { activation: Some(Activation::Silu), ..*self }.pass(s, x, place, later, out)
            }
            Some(_) => self.pass(s, x, place, later, out),
        }
    }

    #[inline(always)]
    fn pass<S: Simd>(
        &self,
        s: S,
        x: &[f32],
        (row, left): (usize, usize),
        later: &[*const f32],
        out: &mut [f32],
    ) {
        let (len, cols) = (out.len(), left..left + out.len());
        let (x, bias) = (&x[..len], self.bias.map(|bias| &bias[cols.clone()]));
        let gate = self.gate.map(|gate| &gate.row(row)[cols.clone()]);
        let residual = self.residual.map(|residual| &residual.row(row)[cols.clone()]);
        inlined!(s.each_vector(len), |lanes| {
            for start in later {
                s.prefetch(start.wrapping_add(lanes.start).cast());
            }
            let mut x = s.load(&x[lanes.clone()]);
            if let Some(bias) = bias {
                x = s.add(x, s.load(&bias[lanes.clone()]));
            }
            if let Some(activation) = self.activation {
                x = activate(s, x, activation);
            }
            if let Some(gate) = gate {
                x = s.mul(x, s.load(&gate[lanes.clone()]));
            }
            if let Some(residual) = residual {
                x = s.add(x, s.load(&residual[lanes.clone()]));
            }
            s.store(x, &mut out[lanes]);
        });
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
