//! Attention that never holds a whole matrix of scores.
//!
//! A task is one head of a few [`Band`]s of queries. Each passes over the keys a block at a time,
//! keeping for each query its largest score so far, the sum of its weights and the weighted sum of
//! values, and rescaling the last two when the first rises. Blocks start at fixed keys, so a
//! query's result does not depend on which others share its band.

mod dots;
mod int8;
mod packed;
mod paged;
mod source;
mod term;
mod wide;

use std::ops::Range;

use latimer_engine_core::graph::{Attention, Mask};

pub(crate) use int8::{Groups, Int8Attention};
pub(crate) use packed::{pack, packed_head_len};
pub(crate) use paged::{slot_len, write_slots};
pub(crate) use source::{Layer, Source};
pub(crate) use term::Term;
pub(crate) use wide::Wide;

use int8::{Block, Queries};
use packed::Packed;
use paged::Paged;
use source::{Unpacked, dispatch};

use crate::simd::math::{capped, exp, largest, log_sum_exp};
use crate::simd::{MAX_LANES, MAX_VECTORS, Simd};
use crate::threads::{Scratch, Tile, Workers};
use crate::view::View;

/// The most queries in a band.
const QUERIES: usize = 48;
/// The keys in a block: whole panels in every instruction set.
const KEYS: usize = 256;
/// Bands are gathered until a task has this many pairs of a query and a key.
const TASK_PAIRS: usize = 768;
/// Lower than any real score, yet safe to compute with.
const FLOOR: f32 = -1e30;

/// Adjacent queries that attend to the same keys.
pub(crate) struct Band<'a> {
    rows: Range<usize>,
    source: Source<'a>,
    /// The index of the first query among the keys.
    first: usize,
    /// More keys, which share the softmax with those and are all visible.
    merged: Option<Source<'a>>,
}

impl<'a> Band<'a> {
    /// The bands for `rows`, the first of which is at index `first` among the keys.
    pub(crate) fn split(
        rows: Range<usize>,
        source: Source<'a>,
        first: usize,
    ) -> impl Iterator<Item = Self> {
        let most =
            if let Layer::Int8(_, kernels) = source.layer { kernels.queries() } else { QUERIES };
        rows.clone().step_by(most).map(move |top| Self {
            rows: top..rows.end.min(top + most),
            source,
            first: first + top - rows.start,
            merged: None,
        })
    }

    pub(crate) fn merged_with(self, merged: Option<Source<'a>>) -> Self {
        Self { merged, ..self }
    }
}

/// One attention op with its operands resolved.
pub(crate) struct Kernel<'a> {
    pub q: View<'a>,
    pub attention: &'a Attention,
    pub term: Option<Term<'a>>,
}

impl Kernel<'_> {
    /// Fills `out` from `bands`, which cover its rows in order, and returns the exposed weights.
    pub(crate) fn run<S: Simd>(
        &self,
        s: S,
        workers: &mut Workers<'_>,
        bands: &[Band<'_>],
        out: &mut [f32],
    ) -> Vec<f32> {
        let heads = self.attention.heads;
        let (mut cuts, mut pairs) = (Vec::new(), TASK_PAIRS);
        for band in bands {
            if pairs >= TASK_PAIRS {
                cuts.push(band.rows.start);
                pairs = 0;
            }
            pairs += band.rows.len() * band.source.keys;
        }
        cuts.push(self.q.rows());
        workers.each_tile(out, heads.width(), &cuts, heads.dim, &|mut tile, scratch| {
            let (rows, head) = (tile.rows(), tile.cols().start / heads.dim);
            let index = |row| bands.partition_point(|band| band.rows.start < row);
            for at in index(rows.start)..index(rows.end) {
                let band = &bands[at];
                if let (Some(known), Some(next)) = (band.source.slots, bands.get(at + 1)) {
                    dispatch!(next.source, prefetch(s, self.attention.key_head(head), known));
                }
                enter!(s, self.attend(s, band, head, &mut tile, scratch));
                if let Some(term) = self.term.filter(Term::has_values) {
                    let (weights, rows) = (self.weights(s, band, head, scratch), band.rows.clone());
                    for ((row, index), weights) in rows.zip(band.first..).zip(weights.iter()) {
                        term.add_values(s, index, weights, tile.row(row));
                    }
                }
            }
        });
        self.expose(s, workers, bands)
    }

    #[inline(always)]
    fn attend<S: Simd>(
        &self,
        s: S,
        band: &Band<'_>,
        head: usize,
        tile: &mut Tile<'_>,
        scratch: &mut Scratch,
    ) {
        let (count, stride) = (band.rows.len(), self.stride());
        let [queries, scores, spare, sums, totals, shifts] = scratch.split([
            self.queries_len(band),
            count * KEYS,
            self.spare_len(band),
            count * stride,
            count * S::LANES,
            count,
        ]);
        let queries = self.queries(s, band, head, queries);
        sums.fill(0.0);
        totals.fill(0.0);
        shifts.fill(FLOOR);

        let merged = band.merged.map(|source| Band { rows: band.rows.clone(), source, ..*band });
        let merged = merged.as_ref().map(|band| (band, Mask::FULL));
        for (band, mask) in [Some((band, self.attention.mask)), merged].into_iter().flatten() {
            let visible = |row| mask.visible(band.first + row, band.source.keys);
            let end = visible(count - 1).end;
            for start in (visible(0).start / KEYS * KEYS..end).step_by(KEYS) {
                let keys = start..end.min(start + KEYS);
                self.score(s, (band, mask), head, queries, keys.clone(), [scores, spare]);
                let (key_head, len) =
                    (self.attention.key_head(head), keys.len().next_multiple_of(S::LANES));
                let rows = scores.chunks_exact_mut(KEYS).zip(sums.chunks_exact_mut(stride));
                for (((scores, sums), total), shift) in
                    rows.zip(totals.chunks_exact_mut(S::LANES)).zip(&mut *shifts)
                {
                    raise_shift(s, &scores[..len], sums, total, shift);
                    if !matches!(band.source.layer, Layer::Int8(..)) {
                        exponentiate(s, &mut scores[..len], total, *shift);
                    }
                }
                if let Layer::Int8(layer, kernels) = band.source.layer {
                    kernels.mix(
                        Block::new(layer, &band.source, key_head, keys),
                        scores,
                        shifts,
                        totals,
                        sums,
                    );
                    continue;
                }
                let weights = View::new(scores, KEYS).slice_cols(0..keys.len());
                dispatch!(band.source, mix(s, key_head, weights, keys, (sums, stride), spare));
            }
        }

        for ((row, sums), total) in
            band.rows.clone().zip(sums.chunks_exact(stride)).zip(totals.chunks_exact(S::LANES))
        {
            let factor = s.splat(s.sum_lanes(s.load(total)).recip());
            inlined!(s.zip(tile.row(row), sums), |_, sum| s.mul(sum, factor));
        }
    }

    /// The length of a padded row of queries or sums.
    fn stride(&self) -> usize {
        self.attention.heads.dim.next_multiple_of(MAX_VECTORS * MAX_LANES)
    }

    /// The floats that [`queries`](Self::queries) needs.
    fn queries_len(&self, band: &Band<'_>) -> usize {
        let is_quantised = matches!(band.source.layer, Layer::Int8(..));
        band.rows.len() * self.stride() + if is_quantised { size_of::<Queries>() / 4 } else { 0 }
    }

    /// The floats that the band's kernels work in.
    fn spare_len(&self, band: &Band<'_>) -> usize {
        let (queries, dim) = (band.rows.len(), self.attention.heads.dim);
        let gathered = band.source.slots.map_or(0, |_| paged::spare_len(queries, dim));
        gathered.max(self.term.as_ref().map_or(0, Term::spare_len))
    }

    /// Copies one head of the band's queries to `buffer`, scaled and padded, and if the keys are
    /// quantised, also in 8 bits.
    #[inline(always)]
    fn queries<'b, S: Simd>(
        &self,
        s: S,
        band: &Band<'_>,
        head: usize,
        buffer: &'b mut [f32],
    ) -> (View<'b>, Option<&'b Queries>) {
        let (buffer, rest) = buffer.split_at_mut(band.rows.len() * self.stride());
        let scale = s.splat(self.attention.scale);
        let q = self.q.slice_rows(band.rows.clone()).slice_cols(self.attention.heads.columns(head));
        for (padded, query) in buffer.chunks_exact_mut(self.stride()).zip(q.iter()) {
            let (scaled, padding) = padded.split_at_mut(query.len());
            inlined!(s.zip(scaled, query), |_, x| s.mul(x, scale));
            padding.fill(0.0);
        }
        let floats = View::new(buffer, self.stride());
        let Layer::Int8(_, kernels) = band.source.layer else { return (floats, None) };
        let quantised = &mut bytemuck::cast_slice_mut(rest)[0];
        kernels.quantise(floats, quantised);
        (floats, Some(quantised))
    }

    /// The final scores of one block. Masked keys, and the rest of the last vector, get -∞.
    #[inline(always)]
    fn score<S: Simd>(
        &self,
        s: S,
        (band, mask): (&Band<'_>, Mask),
        head: usize,
        (queries, quantised): (View<'_>, Option<&Queries>),
        keys: Range<usize>,
        [scores, spare]: [&mut [f32]; 2],
    ) {
        let key_head = self.attention.key_head(head);
        if let (Layer::Int8(layer, kernels), Some(quantised)) = (band.source.layer, quantised) {
            let block = Block::new(layer, &band.source, key_head, keys.clone());
            kernels.score(block, queries, quantised, scores);
        } else {
            dispatch!(band.source, score(s, key_head, queries, keys.clone(), scores, spare));
        }
        if let Some(term) = self.term {
            let queries = queries.slice_cols(0..self.attention.heads.dim);
            term.add_products(s, (head, band.first), queries, keys.clone(), scores, spare);
        }
        for (row, scores) in scores.chunks_exact_mut(KEYS).enumerate() {
            let index = band.first + row;
            let visible = mask.visible(index, band.source.keys);
            let [from, to] = [visible.start, visible.end]
                .map(|key| key.clamp(keys.start, keys.end) - keys.start);
            if let Some(cap) = self.attention.cap {
                inlined!(s.map(&mut scores[from..to]), |score| capped(s, score, cap));
            }
            if let Some(term) = self.term {
                term.add_scores(
                    s,
                    head,
                    index,
                    queries.row(row),
                    keys.start + from,
                    &mut scores[from..to],
                );
            }
            scores[..from].fill(f32::NEG_INFINITY);
            scores[to..keys.len().next_multiple_of(S::LANES)].fill(f32::NEG_INFINITY);
        }
    }

    /// One head's weight on every key, for each query of the band: the slow way, a second pass.
    fn weights<'b, S: Simd>(
        &self,
        s: S,
        band: &Band<'_>,
        head: usize,
        scratch: &'b mut Scratch,
    ) -> View<'b> {
        let count = band.rows.len();
        let [queries, scores, spare, weights] = scratch.split([
            self.queries_len(band),
            count * KEYS,
            self.spare_len(band),
            count * band.source.keys,
        ]);
        enter!(s, {
            let queries = self.queries(s, band, head, queries);
            for start in (0..band.source.keys).step_by(KEYS) {
                let keys = start..band.source.keys.min(start + KEYS);
                self.score(
                    s,
                    (band, self.attention.mask),
                    head,
                    queries,
                    keys.clone(),
                    [scores, spare],
                );
                for (weights, scores) in
                    weights.chunks_exact_mut(band.source.keys).zip(scores.chunks_exact(KEYS))
                {
                    weights[keys.clone()].copy_from_slice(&scores[..keys.len()]);
                }
            }
            for weights in weights.chunks_exact_mut(band.source.keys) {
                let most = largest(s, weights, FLOOR);
                let (total, most) = (s.splat(log_sum_exp(s, weights, most)), s.splat(most));
                inlined!(s.map(weights), |x| exp(s, s.sub(s.sub(x, most), total)));
            }
        });
        View::new(weights, band.source.keys)
    }

    fn expose<S: Simd>(&self, s: S, workers: &mut Workers<'_>, bands: &[Band<'_>]) -> Vec<f32> {
        let heads = &self.attention.expose;
        if heads.is_empty() {
            return Vec::new();
        }
        let mut parts = vec![Vec::new(); bands.len()];
        workers.each_item(bands.iter().zip(&mut parts), |(band, part), scratch| {
            part.resize(band.rows.len() * heads.len() * band.source.keys, 0.0);
            for (slot, &head) in heads.iter().enumerate() {
                let places =
                    part.chunks_exact_mut(band.source.keys).skip(slot).step_by(heads.len());
                let weights = self.weights(s, band, head, scratch);
                places
                    .zip(weights.iter())
                    .for_each(|(place, weights)| place.copy_from_slice(weights));
            }
        });
        parts.concat()
    }
}

/// Weights are relative to `shift`, a query's largest score so far. If its block of `scores` raises
/// that, what others left in `sums` and in the lanes of `total` is scaled down to match.
#[inline(always)]
fn raise_shift<S: Simd>(
    s: S,
    scores: &[f32],
    sums: &mut [f32],
    total: &mut [f32],
    shift: &mut f32,
) {
    let most = largest(s, scores, FLOOR);
    if most > *shift {
        let decay = exp(s, s.splat(*shift - most));
        inlined!(s.map(sums), |sum| s.mul(sum, decay));
        s.store(s.mul(s.load(total), decay), total);
        *shift = most;
    }
}

/// Turns one query's block of `scores` into weights, and adds them to the lanes of `total`.
#[inline(always)]
fn exponentiate<S: Simd>(s: S, scores: &mut [f32], total: &mut [f32], shift: f32) {
    let mut lanes = s.load(total);
    for scores in scores.chunks_exact_mut(S::LANES) {
        let weights = exp(s, s.sub(s.load(scores), s.splat(shift)));
        lanes = s.add(lanes, weights);
        s.store(weights, scores);
    }
    s.store(lanes, total);
}
