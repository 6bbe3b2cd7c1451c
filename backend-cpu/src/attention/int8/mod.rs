//! Attention in 8-bit integers.
//!
//! Keys are taken in groups of 64. A group's mean key and mean value stay in floats, and only the
//! differences from them are quantised: each key, and each dimension of the values, with a scale of
//! its own. Queries are quantised once, and weights for each query and group.
//!
//! Where sums have only 16 bits, scales also keep the Euclidean length of what passes through a
//! 16-bit lane below √32767. No sum can then overflow, by the Cauchy-Schwarz inequality.

mod groups;
mod products;
mod rounding;

use std::f32::consts::LOG2_E;

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use latimer_engine_core::graph::Heads;

pub(super) use groups::Block;
pub(crate) use groups::Groups;

use super::{KEYS, Unpacked};
use crate::matmul::with_rows;
use crate::simd::Simd;
use crate::simd::math::coarse_exp2;
use crate::threads::Workers;
use crate::view::View;
use products::{mix_tile, score_tile};
use rounding::{Extent, join, weights_length};

/// The keys in a group, and the dimensions that a head is padded to a multiple of.
const GROUP: usize = 64;
/// With more dimensions, 16-bit sums would leave each too few bits.
const MAX_DIM: usize = 128;
/// The most queries in a band: two register tiles.
const MAX_QUERIES: usize = 12;

/// A band's queries in 8 bits.
pub(crate) type Queries = [Query; MAX_QUERIES];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Query {
    quads: [i32; MAX_DIM / 4],
    /// Where its sums start, which undoes the keys' offset.
    origin: i32,
    scale: f32,
}

/// One query's weights on one group, in 8 bits.
#[derive(Clone, Copy, Zeroable)]
struct Weights {
    quads: [i32; GROUP / 4],
    scale: f32,
    /// Their sum before rounding.
    sum: f32,
}

/// The kernels of one instruction set.
pub(crate) trait Int8Attention: Send + Sync {
    /// The most queries in a band.
    fn queries(&self) -> usize;

    /// Packs each sequence's keys and values into the space beside them.
    fn pack(&self, workers: &mut Workers<'_>, heads: Heads, sequences: Vec<Unpacked<'_>>);

    /// Quantises padded `queries`.
    fn quantise(&self, queries: View<'_>, out: &mut Queries);

    /// Writes the dot products of `queries` with the block's keys to rows of `scores` that lie
    /// [`KEYS`] apart. What follows the scores of a row is undefined.
    fn score(&self, block: Block<'_>, queries: View<'_>, quantised: &Queries, scores: &mut [f32]);

    /// Turns each query's `scores` into weights relative to its shift. Adds those to the lanes of
    /// its total, and the block's values times them to its padded row of `sums`.
    fn mix(
        &self,
        block: Block<'_>,
        scores: &mut [f32],
        shifts: &[f32],
        totals: &mut [f32],
        sums: &mut [f32],
    );
}

impl<S: Simd> Int8Attention for S {
    fn queries(&self) -> usize {
        2 * S::INT_ROWS
    }

    fn pack(&self, workers: &mut Workers<'_>, heads: Heads, sequences: Vec<Unpacked<'_>>) {
        groups::pack(*self, workers, heads, sequences);
    }

    fn quantise(&self, queries: View<'_>, out: &mut Queries) {
        let s = *self;
        enter!(s, {
            for (x, query) in queries.iter().zip(out) {
                query.scale = Extent::<S>::of_row(s, x, true).scale_of_row(s, x.len());
                let quads = &mut query.quads[..x.len() / 4];
                join(s, x, query.scale.recip(), (128, true), cast_slice_mut(quads));
                query.origin = origin::<S>(quads);
            }
        });
    }

    fn score(&self, block: Block<'_>, queries: View<'_>, quantised: &Queries, scores: &mut [f32]) {
        let s = *self;
        enter!(s, {
            for (left, keys) in (0..).step_by(GROUP).zip(block.keys()) {
                for top in (0..queries.rows()).step_by(S::INT_ROWS) {
                    let x = queries.slice_rows(top..queries.rows().min(top + S::INT_ROWS));
                    let out = &mut scores[top * KEYS + left..];
                    with_rows!(x.rows(), score_tile::<S>(s, x, &quantised[top..], keys, out));
                }
            }
        });
    }

    fn mix(
        &self,
        block: Block<'_>,
        scores: &mut [f32],
        shifts: &[f32],
        totals: &mut [f32],
        sums: &mut [f32],
    ) {
        let (s, width) = (*self, sums.len() / shifts.len());
        let mut all = [Weights::zeroed(); MAX_QUERIES];
        let weights = &mut all[..shifts.len()];
        enter!(s, {
            for (left, values) in (0..).step_by(GROUP).zip(block.values()) {
                let rows = scores.chunks_exact_mut(KEYS).zip(totals.chunks_exact_mut(S::LANES));
                for (((scores, total), &shift), weights) in rows.zip(shifts).zip(&mut *weights) {
                    let scores = &mut scores[left..][..GROUP];
                    scores[GROUP.min(block.len() - left)..].fill(f32::NEG_INFINITY);
                    weights.exponentiate(s, scores, shift, total);
                }
                // In a loop of its own, so that no row waits for its square root.
                for (scores, weights) in scores.chunks_exact(KEYS).zip(&mut *weights) {
                    let quads = cast_slice_mut(&mut weights.quads);
                    join(s, &scores[left..][..GROUP], weights.scale.recip(), (0, false), quads);
                }
                let tiles = weights.chunks(S::INT_ROWS).zip(sums.chunks_mut(S::INT_ROWS * width));
                for (weights, sums) in tiles {
                    with_rows!(weights.len(), mix_tile::<S>(s, weights, values, sums));
                }
            }
        });
    }
}

impl Weights {
    /// Replaces `scores` by weights, and finds their sum and scale.
    #[inline(always)]
    fn exponentiate<S: Simd>(&mut self, s: S, scores: &mut [f32], shift: f32, total: &mut [f32]) {
        let (mut sum, mut squares) = (s.splat(0.0), s.splat(0.0));
        for scores in scores.chunks_exact_mut(S::LANES) {
            let power = s.mul_add(s.load(scores), s.splat(LOG2_E), s.splat(-shift * LOG2_E));
            let weights = coarse_exp2(s, power);
            (sum, squares) = (s.add(sum, weights), s.mul_add(weights, weights, squares));
            s.store(weights, scores);
        }
        s.store(s.add(s.load(total), sum), total);
        self.sum = s.sum_lanes(sum);
        self.scale = (s.sum_lanes(squares) + 1e-30).sqrt() * weights_length::<S>().recip();
    }
}

/// Minus [`Simd::OFFSET`] times the sum of `quads`, in the form that the set keeps sums in.
#[inline(always)]
fn origin<S: Simd>(quads: &[i32]) -> i32 {
    let mut halves = [0i32; 2];
    for &quad in quads {
        halves[0] += (quad << 24 >> 24) + (quad << 16 >> 24);
        halves[1] += (quad << 8 >> 24) + (quad >> 24);
    }
    let halves = halves.map(|sum| sum * -i32::from(S::OFFSET));
    if S::SATURATES { halves[0] & 0xFFFF | halves[1] << 16 } else { halves[0] + halves[1] }
}
