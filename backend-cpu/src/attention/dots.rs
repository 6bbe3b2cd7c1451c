//! Dot products of queries with keys from the KV cache, for a step and for a prompt.
//!
//! Both kernels add in one order, so a query's scores do not depend on which of them it gets. Each
//! lane of a key is summed over the key's vectors, and then the lanes as in [`Simd::sum_each`].

use super::KEYS;
use crate::matmul::with_rows;
use crate::simd::{Element, MAX_LANES, MAX_VECTORS, Simd};
use crate::view::View;

/// Writes the dot products of each query with a vector's worth of `keys` to its row of `scores`.
#[inline(always)]
pub(super) fn dots<S: Simd, E: Element>(
    s: S,
    queries: View<'_>,
    keys: &[&[E]; MAX_LANES],
    width: usize,
    scores: &mut [f32],
) {
    for (query, scores) in queries.iter().zip(scores.chunks_mut(KEYS)) {
        let (query, mut sums) = (&query[..width], [s.splat(0.0); MAX_LANES]);
        for lane in 0..S::LANES {
            let key = &keys[lane][..width];
            for at in (0..width / S::LANES).map(|v| v * S::LANES) {
                let query = s.load(&query[at..][..S::LANES]);
                sums[lane] = s.mul_add(query, E::load(s, &key[at..]), sums[lane]);
            }
        }
        s.store(s.sum_each(sums), &mut scores[..S::LANES]);
    }
}

/// The same for a `panel` of keys, which is laid out `[dimension][key]`.
pub(super) fn dots_with_panel<S: Simd>(s: S, queries: View<'_>, panel: &[f32], scores: &mut [f32]) {
    enter!(s, {
        for top in (0..queries.rows()).step_by(S::FLOAT_ROWS) {
            let x = queries.slice_rows(top..queries.rows().min(top + S::FLOAT_ROWS));
            with_rows!(x.rows(), tile::<S>(s, x, panel, &mut scores[top * KEYS..]));
        }
    });
}

/// Takes the lanes in the order of the tree's leaves, and keeps each level's unpaired subtree.
#[inline(always)]
fn tile<S: Simd, const ROWS: usize>(s: S, queries: View<'_>, panel: &[f32], scores: &mut [f32]) {
    const LEVELS: usize = MAX_LANES.ilog2() as usize;
    let (width, zeros) = (panel.len() / S::PANEL, [[s.splat(0.0); MAX_VECTORS]; ROWS]);
    let rows: [&[f32]; ROWS] = std::array::from_fn(|row| &queries.row(row)[..width]);
    let mut unpaired = [zeros; LEVELS + 1];
    for leaf in 0..S::LANES {
        let reversed = leaf.reverse_bits() >> (usize::BITS - S::LANES.ilog2());
        let (mut at, mut sums) = (if S::SUMS_NEIGHBOURS_FIRST { leaf } else { reversed }, zeros);
        while at < width {
            let (keys, mut vectors) = (&panel[at * S::PANEL..][..S::PANEL], zeros[0]);
            for v in 0..S::VECTORS {
                vectors[v] = s.load(&keys[v * S::LANES..]);
            }
            for row in 0..ROWS {
                let x = s.splat(rows[row][at]);
                for v in 0..S::VECTORS {
                    sums[row][v] = s.mul_add(x, vectors[v], sums[row][v]);
                }
            }
            at += S::LANES;
        }
        let level = leaf.trailing_ones() as usize;
        for earlier in &unpaired[..level] {
            for row in 0..ROWS {
                for v in 0..S::VECTORS {
                    sums[row][v] = s.add(earlier[row][v], sums[row][v]);
                }
            }
        }
        for row in 0..ROWS {
            for v in 0..S::VECTORS {
                unpaired[level][row][v] = sums[row][v];
            }
        }
    }
    for (row, sums) in unpaired[S::LANES.ilog2() as usize].iter().enumerate() {
        let scores = &mut scores[row * KEYS..][..S::PANEL];
        for v in 0..S::VECTORS {
            s.store(sums[v], &mut scores[v * S::LANES..]);
        }
    }
}
