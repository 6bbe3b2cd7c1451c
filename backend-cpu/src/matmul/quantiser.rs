//! Prepares the input of an 8-bit matmul, a [`Stripe`] of rows at a time.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use latimer_engine_core::Result;
use latimer_engine_core::graph::InputRounding;
use latimer_engine_core::tensor::{ROUNDER, quantise, quantise_inliers};

use super::headroom::Limit;
use super::stripe::{MAX_ROWS, Outlier, STEP, Stripe, Totals};
use crate::budget::Budget;
use crate::buffer::Buffer;
use crate::simd::Simd;
use crate::threads::Workers;
use crate::view::View;

/// About how many numbers a task quantises.
const TASK: usize = 16 << 10;

/// Holds the quantised input of one linear layer at a time.
pub(crate) struct Quantiser {
    quads: Buffer<i32>,
    stripes: Vec<Stripe>,
}

/// Quantised rows.
#[derive(Clone, Copy)]
pub(crate) struct Quantised<'a> {
    /// For each stripe, its quantised values as `[quad of inputs][row][4]`, and then some slack.
    quads: View<'a, i32>,
    stripes: &'a [Stripe],
}

impl Quantiser {
    pub(crate) fn new(budget: &Budget) -> Self {
        Self { quads: Buffer::empty(budget), stripes: Vec::new() }
    }

    pub(super) fn quantise<S: Simd>(
        &mut self,
        s: S,
        workers: &mut Workers<'_>,
        x: View<'_>,
        rounding: InputRounding,
        limits: &[Limit],
    ) -> Result<Quantised<'_>> {
        let all = passes(rounding) * x.rows();
        let (count, depth) = (all.div_ceil(S::INT_ROWS), quads_of(x.cols()));
        let len = (depth * S::INT_ROWS + MAX_ROWS).next_multiple_of(16);
        let quads = self.quads.scratch(count * len)?;
        self.stripes.resize_with(self.stripes.len().max(count), Stripe::default);
        let stripes = &mut self.stripes[..count];

        let share = TASK.div_ceil(4 * len);
        let tasks = quads.chunks_mut(share * len).zip(stripes.chunks_mut(share));
        workers.each_item(tasks.enumerate(), |(task, (quads, stripes)), scratch| {
            let [quants, steps] =
                scratch.split([S::INT_ROWS * depth, depth / STEP * size_of::<Totals>() / 4]);
            let tops = (task * share * S::INT_ROWS..).step_by(S::INT_ROWS);
            enter!(s, {
                for ((top, quads), stripe) in tops.zip(quads.chunks_mut(len)).zip(stripes) {
                    let rows = top..all.min(top + S::INT_ROWS);
                    fill(s, (x, rounding), rows.clone(), cast_slice_mut(quants), quads, stripe);
                    if S::SATURATES {
                        stripe.plan(quads, S::INT_ROWS, rows.len(), limits, cast_slice_mut(steps));
                    }
                }
            });
        });
        Ok(Quantised { quads: View::new(quads, len), stripes })
    }
}

/// The quads that hold so many `inputs`, in whole steps.
pub(super) fn quads_of(inputs: usize) -> usize {
    inputs.div_ceil(4).next_multiple_of(STEP)
}

/// The quantised rows that each row of inputs becomes.
pub(super) fn passes(rounding: InputRounding) -> usize {
    1 + usize::from(rounding == InputRounding::TwoPasses)
}

/// Makes some quantised `rows` of `x` in those of `quants`, and interleaves them in `quads`.
#[inline(always)]
fn fill<S: Simd>(
    s: S,
    (x, rounding): (View<'_>, InputRounding),
    rows: Range<usize>,
    quants: &mut [i32],
    quads: &mut [i32],
    stripe: &mut Stripe,
) {
    let (depth, passes) = (quads_of(x.cols()), passes(rounding));
    stripe.outliers.clear();
    for (row, quants) in quants.chunks_exact_mut(depth).enumerate() {
        if row >= rows.len() {
            quants.fill(0);
            continue;
        }
        quants[depth - STEP..].fill(0);
        let (x, pass) = (x.row((rows.start + row) / passes), (rows.start + row) % passes);
        let scale = match rounding {
            InputRounding::Inliers => quantise_inliers(x, cast_slice_mut(quants), |input| {
                stripe.outliers.push(Outlier { row, input, value: x[input] });
            }),
            _ => quantise(x, cast_slice_mut(quants)),
        };
        stripe.scales[row] =
            if pass == 0 { scale } else { refine(x, scale, cast_slice_mut(quants)) };
        if !S::SATURATES {
            let all = cast_slice::<_, i8>(quants).iter().map(|&quant| i32::from(quant));
            stripe.origins[row] =
                all.fold(0, i32::wrapping_add).wrapping_mul(-i32::from(S::OFFSET));
        }
    }
    let quants = &quants[..S::INT_ROWS * depth];
    // Each vector overwrites the spare lanes of the last.
    let transposed = if S::LANES == MAX_ROWS { depth - depth % S::LANES } else { 0 };
    for left in (0..transposed).step_by(S::LANES) {
        let columns = inlined!(s.transpose(), |row| match row < S::INT_ROWS {
            true => s.load(cast_slice(&quants[row * depth + left..][..S::LANES])),
            false => s.splat(0.0),
        });
        let out =
            cast_slice_mut(&mut quads[left * S::INT_ROWS..][..S::LANES * S::INT_ROWS + MAX_ROWS]);
        for quad in 0..S::LANES {
            s.store(columns[quad], &mut out[quad * S::INT_ROWS..][..S::LANES]);
        }
    }
    let rest = quads[transposed * S::INT_ROWS..S::INT_ROWS * depth].chunks_exact_mut(S::INT_ROWS);
    for (quad, quads) in (transposed..).zip(rest) {
        for (row, place) in quads.iter_mut().enumerate() {
            // SAFETY: `quants` was cut to that many rows of `depth` quads.
            *place = unsafe { *quants.get_unchecked(row * depth + quad) };
        }
    }
}

/// Replaces the `quants` of `x` by their rounding errors, and returns the scale of those. They are
/// spread evenly, so they get only 7 bits, in which no pair can saturate.
#[inline(always)]
fn refine(x: &[f32], scale: f32, quants: &mut [i8]) -> f32 {
    const STEPS: f32 = 126.0;
    let factor = scale.recip();
    for (quant, x) in quants.iter_mut().zip(x) {
        *quant = ((x * factor - f32::from(*quant)) * STEPS + ROUNDER).to_bits() as i8;
    }
    scale / STEPS
}

impl<'a> Quantised<'a> {
    /// Each stripe's row count, quantised values and plan. `rows` must start where a stripe does.
    #[inline(always)]
    pub(super) fn stripes<S: Simd>(
        self,
        rows: Range<usize>,
    ) -> impl Iterator<Item = (usize, &'a [i32], &'a Stripe)> {
        rows.clone().step_by(S::INT_ROWS).map(move |top| {
            let index = top / S::INT_ROWS;
            (S::INT_ROWS.min(rows.end - top), self.quads.row(index), &self.stripes[index])
        })
    }
}
