//! One sequence's keys and values, in whichever layout and format they are kept.

use std::ops::Range;

use half::f16;
use latimer_engine_core::graph::Heads;

use super::packed::Packed;
use super::paged::Paged;
use crate::simd::Simd;
use crate::view::View;

/// The keys and values of all heads.
#[derive(Clone, Copy)]
pub(crate) enum Layer<'a> {
    F32(&'a [f32]),
    F16(&'a [f16]),
}

#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub layer: Layer<'a>,
    pub heads: Heads,
    pub keys: usize,
    /// Each key's slot if the layer is [`Paged`]. Otherwise it is [`Packed`].
    pub slots: Option<&'a [u32]>,
}

/// Calls the method of the source's layout and format.
macro_rules! dispatch {
    ($source:ident.$($call:tt)+) => {{
        let Source { layer, heads, keys, slots } = $source;
        match (layer, slots) {
            (Layer::F32(layer), Some(slots)) => Paged { layer, heads, slots }.$($call)+,
            (Layer::F16(layer), Some(slots)) => Paged { layer, heads, slots }.$($call)+,
            (Layer::F32(layer), None) => Packed { layer, keys, dim: heads.dim }.$($call)+,
            (Layer::F16(layer), None) => Packed { layer, keys, dim: heads.dim }.$($call)+,
        }
    }};
}

impl Source<'_> {
    /// Writes the dot products of `queries` with `keys`, which start at a multiple of
    /// [`KEYS`](super::KEYS), to rows of `scores` that lie as many apart. Queries are padded with
    /// zeros, and what follows the scores of a row is undefined.
    pub(super) fn score<S: Simd>(
        self,
        s: S,
        head: usize,
        queries: View<'_>,
        keys: Range<usize>,
        scores: &mut [f32],
    ) {
        dispatch!(self.score(s, head, queries, keys, scores));
    }

    /// Adds the values of `keys`, times `weights`, to `sums`, whose rows are `stride` long.
    pub(super) fn mix<S: Simd>(
        self,
        s: S,
        head: usize,
        weights: View<'_>,
        keys: Range<usize>,
        sums: &mut [f32],
        stride: usize,
    ) {
        dispatch!(self.mix(s, head, weights, keys, sums, stride));
    }
}
