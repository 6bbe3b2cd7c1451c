//! The terms of attention that depend on the distance from query to key.

use std::ops::Range;

use latimer_engine_core::graph::PositionTerm;

use super::KEYS;
use crate::matmul::{FloatPanels, multiply};
use crate::simd::{MAX_LANES, MAX_VECTORS, Simd};
use crate::view::View;

/// The queries that are multiplied with the keys of positions at a time. The fewer they are, the
/// more nearly they need the same entries.
const QUERIES: usize = 12;
/// The most entries that those need for a block of keys, in whole panels.
const ENTRIES: usize = KEYS + 2 * MAX_VECTORS * MAX_LANES + MAX_LANES;

/// A [`PositionTerm`] with its tables resolved.
#[derive(Clone, Copy)]
pub(crate) enum Term<'a> {
    Alibi { slopes: &'a [f32] },
    Bias { table: View<'a>, zero: usize },
    Shaw { keys: View<'a>, values: Option<View<'a>>, zero: usize },
    TransformerXl { keys: &'a FloatPanels, bias: View<'a>, zero: usize },
}

impl Term<'_> {
    /// The floats that [`add_products`](Self::add_products) works in.
    pub(super) fn spare_len(&self) -> usize {
        if matches!(self, Self::TransformerXl { .. }) { QUERIES * ENTRIES } else { 0 }
    }

    pub(super) fn has_values(&self) -> bool {
        matches!(self, Self::Shaw { values: Some(_), .. })
    }

    /// Adds Transformer-XL's products with the keys of positions to a block's `scores`. The scaled
    /// `queries` of `head` start at `index`.
    pub(super) fn add_products<S: Simd>(
        self,
        s: S,
        (head, index): (usize, usize),
        queries: View<'_>,
        keys: Range<usize>,
        scores: &mut [f32],
        spare: &mut [f32],
    ) {
        let Self::TransformerXl { keys: table, zero, .. } = self else { return };
        let head_len = queries.cols() * S::PANEL;
        for top in (0..queries.rows()).step_by(QUERIES) {
            let queries = queries.slice_rows(top..queries.rows().min(top + QUERIES));
            let first_entry = |row: usize| keys.start + zero - (index + top + row);
            let panels = first_entry(queries.rows() - 1) / S::PANEL
                ..(first_entry(0) + keys.len()).div_ceil(S::PANEL);
            for (left, panel) in (0..).step_by(S::PANEL).zip(panels.clone()) {
                let weights = &table.panel(panel)[head * head_len..][..head_len];
                multiply(s, queries, weights, &mut spare[left..], ENTRIES, false);
            }
            enter!(s, {
                for row in 0..queries.rows() {
                    let products =
                        &spare[row * ENTRIES + first_entry(row) - panels.start * S::PANEL..];
                    let scores = &mut scores[(top + row) * KEYS..][..keys.len()];
                    inlined!(s.zip(scores, products), |score, product| s.add(score, product));
                }
            });
        }
    }

    /// Adds the rest of the term to `scores`, those of the scaled `query` at `index` from `first_key` on.
    pub(super) fn add_scores<S: Simd>(
        self,
        s: S,
        head: usize,
        index: usize,
        query: &[f32],
        first_key: usize,
        scores: &mut [f32],
    ) {
        enter!(
            s,
            match self {
                Self::Alibi { slopes } => {
                    (first_key..).zip(scores).for_each(|(key, score)| {
                        *score -= slopes[head] * index.abs_diff(key) as f32
                    });
                }
                Self::Bias { table, zero } | Self::TransformerXl { bias: table, zero, .. } => {
                    let biases = table.row(head);
                    let entry = |key| PositionTerm::entry(index, key, zero, biases.len());
                    let (first, count) = (entry(first_key), scores.len());
                    // Unless they pass an end of the table, adjacent keys have adjacent entries.
                    if count > 0 && entry(first_key + count - 1) == first + count - 1 {
                        inlined!(s.zip(scores, &biases[first..]), |score, bias| s.add(score, bias));
                    } else {
                        (first_key..)
                            .zip(scores)
                            .for_each(|(key, score)| *score += biases[entry(key)]);
                    }
                }
                Self::Shaw { keys, zero, .. } => {
                    // All distant keys share an entry, and so a dot product.
                    let (mut known, mut dot) = (None, 0.0);
                    for (key, score) in (first_key..).zip(scores) {
                        let entry = PositionTerm::entry(index, key, zero, keys.rows());
                        if known.replace(entry) != Some(entry) {
                            let mut sum = s.splat(0.0);
                            for (a, b) in
                                keys.row(entry).chunks(S::LANES).zip(query.chunks(S::LANES))
                            {
                                sum = s.mul_add(s.load(a), s.load(b), sum);
                            }
                            dot = s.sum_lanes(sum);
                        }
                        *score += dot;
                    }
                }
            }
        );
    }

    /// Adds the term's values to `out`, for the query at `index` with `weights` on the keys.
    pub(super) fn add_values<S: Simd>(self, s: S, index: usize, weights: &[f32], out: &mut [f32]) {
        let Self::Shaw { values: Some(values), zero, .. } = self else {
            return;
        };
        enter!(s, {
            for (key, &weight) in weights.iter().enumerate() {
                let value = values.row(PositionTerm::entry(index, key, zero, values.rows()));
                inlined!(s.zip(out, value), |sum, x| s.mul_add(s.splat(weight), x, sum));
            }
        });
    }
}
