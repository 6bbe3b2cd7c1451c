//! The terms of attention that depend on the distance from query to key.

use latimer_engine_core::graph::PositionTerm;

use crate::simd::Simd;
use crate::view::View;

/// A [`PositionTerm`] with its tables resolved.
#[derive(Clone, Copy)]
pub(crate) enum Term<'a> {
    Alibi { slopes: &'a [f32] },
    Bias { table: View<'a>, zero: usize },
    Shaw { keys: View<'a>, values: Option<View<'a>>, zero: usize },
}

impl Term<'_> {
    pub(super) fn has_values(&self) -> bool {
        matches!(self, Self::Shaw { values: Some(_), .. })
    }

    /// Adds the term to `scores`, those of the scaled `query` at `index` from `first_key` on.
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
                Self::Bias { table, zero } => {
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
