//! Keys and values packed as matrices, for queries that share them: a sequence's own rows, or all
//! the beams that read one encoder output.
//!
//! A head holds its keys as panels of `[dimension][key]`, and then its values as panels of
//! `[key][dimension]`, so both of attention's matmuls use the kernel of the linear layers.

use std::ops::Range;

use latimer_engine_core::graph::Heads;

use super::{KEYS, Unpacked};
use crate::matmul::multiply;
use crate::simd::{Element, MAX_LANES, MAX_VECTORS, Simd};
use crate::threads::Workers;
use crate::view::View;

/// One layer of one sequence.
#[derive(Clone, Copy)]
pub(super) struct Packed<'a, E> {
    pub layer: &'a [E],
    pub keys: usize,
    pub dim: usize,
}

/// The elements of a head with `keys` keys of `dim`, in panels of `panel` columns.
pub(crate) fn packed_head_len(panel: usize, keys: usize, dim: usize) -> usize {
    keys_len(panel, keys, dim) + keys * dim.next_multiple_of(panel)
}

fn keys_len(panel: usize, keys: usize, dim: usize) -> usize {
    keys.next_multiple_of(panel) * dim
}

/// Packs each sequence's keys and values into the space beside them.
pub(crate) fn pack<S: Simd, E: Element>(
    s: S,
    workers: &mut Workers<'_>,
    heads: Heads,
    sequences: Vec<Unpacked<'_>>,
) {
    // A task packs the same few panels of keys for every head, so that it reads whole rows.
    let (depth, share) = (heads.dim.div_ceil(S::PANEL), MAX_VECTORS * MAX_LANES);
    let tasks = sequences.into_iter().flat_map(|(k, v, out)| {
        let (mut places, out) = (Vec::new(), bytemuck::cast_slice_mut::<_, E>(out));
        for head in out.chunks_exact_mut(packed_head_len(S::PANEL, k.rows(), heads.dim)) {
            let (keys, values) = head.split_at_mut(keys_len(S::PANEL, k.rows(), heads.dim));
            places.push(keys.chunks_mut(share * heads.dim));
            let panels = values.chunks_exact_mut(k.rows() * S::PANEL);
            places.extend(panels.map(|panel| panel.chunks_mut(share * S::PANEL)));
        }
        (0..k.rows()).step_by(share).map(move |top| {
            let rows = top..k.rows().min(top + share);
            let places: Vec<&mut [E]> = places.iter_mut().filter_map(Iterator::next).collect();
            (k.slice_rows(rows.clone()), v.slice_rows(rows), places)
        })
    });
    workers.each_item(tasks, |(k, v, mut places), scratch| {
        let [transposed] = scratch.split([S::PANEL * heads.dim]);
        enter!(s, {
            for (index, value) in v.iter().enumerate() {
                s.prefetch_all(k.row(index));
                for (places, value) in places.chunks_mut(1 + depth).zip(value.chunks(heads.dim)) {
                    for (panel, part) in places[1..].iter_mut().zip(value.chunks(S::PANEL)) {
                        E::store_all(s, part, &mut panel[index * S::PANEL..]);
                    }
                }
            }
            transposed.fill(0.0);
            for (head, keys) in places.iter_mut().step_by(1 + depth).enumerate() {
                let mut rows = k.slice_cols(heads.columns(head)).iter();
                for panel in keys.chunks_exact_mut(transposed.len()) {
                    for (column, key) in (0..S::PANEL).zip(&mut rows) {
                        transposed
                            .chunks_exact_mut(S::PANEL)
                            .zip(key)
                            .for_each(|(row, &x)| row[column] = x);
                    }
                    E::store_all(s, transposed, panel);
                }
            }
        });
    });
}

impl<'a, E> Packed<'a, E> {
    /// A head's keys and its values.
    fn head<S: Simd>(self, head: usize) -> (&'a [E], &'a [E]) {
        let len = packed_head_len(S::PANEL, self.keys, self.dim);
        self.layer[head * len..][..len].split_at(keys_len(S::PANEL, self.keys, self.dim))
    }
}

impl<E: Element> Packed<'_, E> {
    /// They lie in order, so the kernel fetches them as it goes.
    pub(super) fn prefetch<S: Simd>(self, _: S, _head: usize, _known: &[u32]) {}

    /// Writes the dot products of `queries` with `keys`, which start at a multiple of [`KEYS`], to
    /// rows of `scores` that lie as many apart. Queries are padded with zeros, and what follows the
    /// scores of a row is undefined.
    pub(super) fn score<S: Simd>(
        self,
        s: S,
        head: usize,
        queries: View<'_>,
        keys: Range<usize>,
        scores: &mut [f32],
        _spare: &mut [f32],
    ) {
        let (panels, _) = self.head::<S>(head);
        for key in keys.clone().step_by(S::PANEL) {
            let (panel, scores) = (&panels[key * self.dim..], &mut scores[key - keys.start..]);
            multiply(s, queries.slice_cols(0..self.dim), panel, scores, KEYS, false);
        }
    }

    /// Adds the values of `keys`, times `weights`, to `sums`, whose rows are `stride` long.
    pub(super) fn mix<S: Simd>(
        self,
        s: S,
        head: usize,
        weights: View<'_>,
        keys: Range<usize>,
        (sums, stride): (&mut [f32], usize),
        _spare: &mut [f32],
    ) {
        let (_, panels) = self.head::<S>(head);
        for (index, panel) in panels.chunks_exact(self.keys * S::PANEL).enumerate() {
            let (panel, sums) = (&panel[keys.start * S::PANEL..], &mut sums[index * S::PANEL..]);
            multiply(s, weights, panel, sums, stride, true);
        }
    }
}
