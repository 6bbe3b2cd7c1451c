//! Keys and values in the paged KV cache, reached through a sequence's table of slots.
//!
//! A layer is laid out `[head][slot][key, value]`, each padded to whole vectors.

use std::ops::Range;

use latimer_engine_core::graph::Heads;

use super::KEYS;
use super::dots::{dots, dots_with_panel};
use crate::matmul::multiply;
use crate::simd::{Element, MAX_LANES, MAX_VECTORS, Simd};
use crate::threads::Workers;
use crate::view::View;

/// How many keys ahead of a kernel they are fetched.
const AHEAD: usize = 8;
/// From this many queries on, keys and values are first gathered as `f32`. That changes no result.
const GATHERED_QUERIES: usize = 6;
/// The least that a task writes.
const TASK_ENTRIES: usize = 64;

/// One layer of the KV cache, as one sequence sees it.
#[derive(Clone, Copy)]
pub(super) struct Paged<'a, E> {
    pub layer: &'a [E],
    pub heads: Heads,
    pub slots: &'a [u32],
}

/// The elements of one slot of one head.
pub(crate) fn slot_len(dim: usize) -> usize {
    2 * dim.next_multiple_of(MAX_LANES)
}

/// The floats in which so many `queries` gather keys or values of `dim`.
pub(super) fn spare_len(queries: usize, dim: usize) -> usize {
    let len = MAX_LANES * MAX_VECTORS * (slot_len(dim) / 2).max(KEYS);
    if queries < GATHERED_QUERIES { 0 } else { len }
}

/// Writes the rows of `k` and `v` to `slots` of one layer.
pub(crate) fn write_slots<S: Simd, E: Element>(
    s: S,
    workers: &mut Workers<'_>,
    [k, v]: [View<'_>; 2],
    heads: Heads,
    slots: &[u32],
    layer: &mut [u8],
) {
    let layer: &mut [E] = bytemuck::cast_slice_mut(layer);
    let (len, head_len) = (slot_len(heads.dim), layer.len() / heads.count);
    let share = TASK_ENTRIES.div_ceil(slots.len());
    workers.each_item(layer.chunks_mut(share * head_len).enumerate(), |(task, entries), _| {
        enter!(s, {
            for (head, entries) in (task * share..).zip(entries.chunks_exact_mut(head_len)) {
                for (row, &slot) in slots.iter().enumerate() {
                    if let Some(&later) = slots.get(row + AHEAD) {
                        s.prefetch_all(&entries[later as usize * len..][..len]);
                    }
                    let (key, value) = entries[slot as usize * len..][..len].split_at_mut(len / 2);
                    E::store_all(s, &k.row(row)[heads.columns(head)], key);
                    E::store_all(s, &v.row(row)[heads.columns(head)], value);
                }
            }
        });
    });
}

/// One head of one layer.
#[derive(Clone, Copy)]
struct Entries<'a, E> {
    all: &'a [E],
    /// The elements of a key, and of a value.
    width: usize,
}

impl<'a, E> Paged<'a, E> {
    /// Calls `kernel` with a head's entries: at the usual width in a copy that has it as a
    /// constant.
    #[inline(always)]
    fn with_head<S: Simd>(self, s: S, head: usize, mut kernel: impl FnMut(Entries<'a, E>)) {
        let all = &self.layer[self.layer.len() / self.heads.count * head..];
        enter!(
            s,
            match slot_len(self.heads.dim) / 2 {
                64 => kernel(Entries { all, width: 64 }),
                width => kernel(Entries { all, width }),
            }
        );
    }
}

impl<'a, E> Entries<'a, E> {
    /// The key and then the value.
    #[inline(always)]
    fn at(self, slot: u32) -> &'a [E] {
        &self.all[slot as usize * 2 * self.width..][..2 * self.width]
    }
}

impl<E: Element> Entries<'_, E> {
    /// Adds the values of `slots`, times `weights`, to `sums`, from column `left` on and for as long as
    /// there are `VECTORS` more. Returns the column that it came to.
    #[inline(always)]
    fn mix<S: Simd, const VECTORS: usize>(
        self,
        s: S,
        mut left: usize,
        slots: &[u32],
        weights: &[f32],
        sums: &mut [f32],
    ) -> usize {
        let len = VECTORS * S::LANES;
        while left + len <= self.width {
            let (sums, mut vectors) = (&mut sums[left..][..len], [s.splat(0.0); VECTORS]);
            for (v, vector) in vectors.iter_mut().enumerate() {
                *vector = s.load(&sums[v * S::LANES..]);
            }
            for (&slot, &weight) in slots.iter().zip(weights) {
                let value = &self.at(slot)[self.width + left..][..len];
                for (v, vector) in vectors.iter_mut().enumerate() {
                    *vector =
                        s.mul_add(s.splat(weight), E::load(s, &value[v * S::LANES..]), *vector);
                }
            }
            for (v, &vector) in vectors.iter().enumerate() {
                s.store(vector, &mut sums[v * S::LANES..]);
            }
            left += len;
        }
        left
    }
}

impl<E: Element> Paged<'_, E> {
    /// Fetches a short sequence's entries, but for those that it shares with the `known` slots.
    pub(super) fn prefetch<S: Simd>(self, s: S, head: usize, known: &[u32]) {
        const KEYS: usize = 48;
        inlined!(self.with_head(s, head), |entries| {
            for (index, &slot) in self.slots.iter().take(KEYS).enumerate() {
                if known.get(index) != Some(&slot) {
                    s.prefetch_all(entries.at(slot));
                }
            }
        });
    }

    pub(super) fn score<S: Simd>(
        self,
        s: S,
        head: usize,
        queries: View<'_>,
        keys: Range<usize>,
        scores: &mut [f32],
        spare: &mut [f32],
    ) {
        let slots = &self.slots[keys];
        if queries.rows() >= GATHERED_QUERIES {
            return self.score_gathered(s, head, queries, slots, scores, spare);
        }
        inlined!(self.with_head(s, head), |entries| {
            // Slots are scattered, so the processor cannot foresee them.
            for &slot in slots.iter().take(AHEAD) {
                s.prefetch_all(entries.at(slot));
            }
            for first in (0..slots.len()).step_by(S::LANES) {
                let mut keys = [&[][..]; MAX_LANES];
                for (index, key) in (first..).zip(&mut keys[..S::LANES]) {
                    if let Some(&later) = slots.get(index + AHEAD) {
                        s.prefetch_all(entries.at(later));
                    }
                    *key = &entries.at(slots[index.min(slots.len() - 1)])[..entries.width];
                }
                dots(s, queries, &keys, entries.width, &mut scores[first..]);
            }
        });
    }

    fn score_gathered<S: Simd>(
        self,
        s: S,
        head: usize,
        queries: View<'_>,
        slots: &[u32],
        scores: &mut [f32],
        spare: &mut [f32],
    ) {
        let panel = &mut spare[..slot_len(self.heads.dim) / 2 * S::PANEL];
        for first in (0..slots.len()).step_by(S::PANEL) {
            inlined!(self.with_head(s, head), |entries| {
                for &later in slots.iter().skip(first + S::PANEL).take(S::PANEL) {
                    s.prefetch_all(&entries.at(later)[..entries.width]);
                }
                for left in (0..S::PANEL).step_by(S::LANES) {
                    let squares = panel.chunks_exact_mut(S::LANES * S::PANEL);
                    for (at, rows) in (0..).step_by(S::LANES).zip(squares) {
                        let columns = inlined!(s.transpose(), |lane| {
                            let slot = slots[(first + left + lane).min(slots.len() - 1)];
                            E::load(s, &entries.at(slot)[at..])
                        });
                        for lane in 0..S::LANES {
                            s.store(columns[lane], &mut rows[lane * S::PANEL + left..][..S::LANES]);
                        }
                    }
                }
            });
            dots_with_panel(s, queries, panel, &mut scores[first..]);
        }
    }

    pub(super) fn mix<S: Simd>(
        self,
        s: S,
        head: usize,
        weights: View<'_>,
        keys: Range<usize>,
        (sums, stride): (&mut [f32], usize),
        spare: &mut [f32],
    ) {
        if weights.rows() >= GATHERED_QUERIES {
            return self.mix_gathered(s, head, weights, &self.slots[keys], (sums, stride), spare);
        }
        let slots = &self.slots[keys];
        inlined!(self.with_head(s, head), |entries| {
            for (weights, sums) in weights.iter().zip(sums.chunks_exact_mut(stride)) {
                // Several vectors at a time, so that one sum's latency hides behind the others.
                let done = entries.mix::<S, 8>(s, 0, slots, weights, sums);
                let done = entries.mix::<S, 4>(s, done, slots, weights, sums);
                entries.mix::<S, 1>(s, done, slots, weights, sums);
            }
        });
    }

    fn mix_gathered<S: Simd>(
        self,
        s: S,
        head: usize,
        weights: View<'_>,
        slots: &[u32],
        (sums, stride): (&mut [f32], usize),
        spare: &mut [f32],
    ) {
        let panel = &mut spare[..slots.len() * S::PANEL];
        for left in (0..self.heads.dim).step_by(S::PANEL) {
            inlined!(self.with_head(s, head), |entries| {
                for (&slot, row) in slots.iter().zip(panel.chunks_exact_mut(S::PANEL)) {
                    widen(s, &entries.at(slot)[entries.width + left..], row);
                }
            });
            multiply(s, weights, panel, &mut sums[left..], stride, true);
        }
    }
}

/// Fills `to` with the first of `from`, and then zeros. Both are whole vectors.
#[inline(always)]
fn widen<S: Simd, E: Element>(s: S, from: &[E], to: &mut [f32]) {
    for (at, to) in (0..).step_by(S::LANES).zip(to.chunks_exact_mut(S::LANES)) {
        s.store(if at < from.len() { E::load(s, &from[at..]) } else { s.splat(0.0) }, to);
    }
}
