//! The layout of quantised keys and values.
//!
//! A head is a row of groups, and a group is its keys and then its values. Either is its bytes, then
//! its mean, and then its scales, the last two in `f16`. Keys are panels of
//! `[quad of dimensions][key][4]`, and values are panels of `[quad of keys][dimension][4]`.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;
use latimer_engine_core::graph::Heads;

use super::rounding::{Extent, bytes, join};
use super::{GROUP, MAX_DIM};
use crate::attention::{KEYS, Source, Unpacked};
use crate::simd::{Element, Simd};
use crate::threads::Workers;
use crate::view::View;

/// The sizes of one head.
#[derive(Clone, Copy)]
pub(crate) struct Groups {
    count: usize,
    /// The padded dimensions.
    width: usize,
}

impl Groups {
    pub(crate) fn suits(heads: Heads) -> bool {
        heads.dim <= MAX_DIM
    }

    pub(crate) fn new(keys: usize, dim: usize) -> Self {
        Self { count: keys.div_ceil(GROUP), width: dim.next_multiple_of(GROUP) }
    }

    pub(crate) fn bytes(self) -> usize {
        self.count * self.group_bytes()
    }

    fn group_bytes(self) -> usize {
        self.key_bytes() + GROUP * self.width + 2 * size_of::<f16>() * self.width
    }

    fn key_bytes(self) -> usize {
        GROUP * self.width + size_of::<f16>() * (self.width + GROUP)
    }
}

/// The groups of one head that hold a block of keys.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    bytes: &'a [u8],
    sizes: Groups,
    len: usize,
}

/// The keys or the values of one group.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub quads: &'a [[u8; 4]],
    pub mean: &'a [f16],
    pub scales: &'a [f16],
    /// How many bytes further on the part lies that should be fetched meanwhile.
    pub ahead: usize,
}

impl<'a> Block<'a> {
    /// `keys` start at a multiple of [`KEYS`].
    pub(crate) fn new(
        layer: &'a [u8],
        source: &Source<'_>,
        head: usize,
        keys: Range<usize>,
    ) -> Self {
        let sizes = Groups::new(source.keys, source.heads.dim);
        let start = head * sizes.bytes() + keys.start / GROUP * sizes.group_bytes();
        let bytes = &layer[start..][..keys.len().div_ceil(GROUP) * sizes.group_bytes()];
        Self { bytes, sizes, len: keys.len() }
    }

    /// The number of keys.
    pub(super) fn len(self) -> usize {
        self.len
    }

    /// Each group's keys, which fetch its values.
    #[inline(always)]
    pub(super) fn keys(self) -> impl Iterator<Item = Part<'a>> {
        self.parts(0..self.sizes.key_bytes(), self.sizes.key_bytes())
    }

    /// Each group's values, which fetch the keys of the next block.
    #[inline(always)]
    pub(super) fn values(self) -> impl Iterator<Item = Part<'a>> {
        let (start, end) = (self.sizes.key_bytes(), self.sizes.group_bytes());
        self.parts(start..end, KEYS / GROUP * end - start)
    }

    #[inline(always)]
    fn parts(self, place: Range<usize>, ahead: usize) -> impl Iterator<Item = Part<'a>> {
        self.bytes.chunks(self.sizes.group_bytes()).map(move |group| {
            let (quads, halves) = group[place.clone()].split_at(GROUP * self.sizes.width);
            let (mean, scales) = cast_slice(halves).split_at(self.sizes.width);
            Part { quads: quads.as_chunks().0, mean, scales, ahead }
        })
    }
}

/// A task packs one group of every head, so that it reads whole rows.
pub(super) fn pack<S: Simd>(
    s: S,
    workers: &mut Workers<'_>,
    heads: Heads,
    sequences: Vec<Unpacked<'_>>,
) {
    let tasks = sequences.into_iter().flat_map(|(k, v, out)| {
        let sizes = Groups::new(k.rows(), heads.dim);
        let mut all = Vec::from_iter(
            out.chunks_mut(sizes.bytes()).map(|it| it.chunks_mut(sizes.group_bytes())),
        );
        (0..k.rows()).step_by(GROUP).map(move |top| {
            let rows = top..k.rows().min(top + GROUP);
            let places = Vec::from_iter(all.iter_mut().filter_map(Iterator::next));
            (k.slice_rows(rows.clone()), v.slice_rows(rows), sizes, places)
        })
    });
    workers.each_item(tasks, |(k, v, sizes, places), scratch| {
        let [centred, words] = scratch.split([GROUP * sizes.width, GROUP * sizes.width / 4]);
        enter!(s, {
            for (head, group) in places.into_iter().enumerate() {
                let (keys, values) = group.split_at_mut(sizes.key_bytes());
                let (quads, scales) = centre(s, k.slice_cols(heads.columns(head)), centred, keys);
                pack_keys(s, View::new(centred, sizes.width), words, quads, scales);
                let (quads, scales) = centre(s, v.slice_cols(heads.columns(head)), centred, values);
                pack_values(s, View::new(centred, sizes.width), quads, scales);
            }
        });
    });
}

/// Writes the mean of the rows of `x` to its place in `part`, and their differences from it to
/// `centred`, among zeros. Returns the places of the part's bytes and scales.
#[inline(always)]
fn centre<'p, S: Simd>(
    s: S,
    x: View<'_>,
    centred: &mut [f32],
    part: &'p mut [u8],
) -> (&'p mut [f32], &'p mut [f16]) {
    let (width, mut mean) = (centred.len() / GROUP, [0.0; MAX_DIM]);
    let (quads, halves) = part.split_at_mut(centred.len());
    let (stored, scales) = cast_slice_mut(halves).split_at_mut(width);
    for row in x.iter() {
        // The next head's columns.
        s.prefetch_ahead(row, size_of_val(row));
        inlined!(s.zip(&mut mean[..row.len()], row), |sum, x| s.add(sum, x));
    }
    let share = s.splat((x.rows() as f32).recip());
    for (mean, stored) in mean.chunks_exact_mut(S::LANES).zip(stored.chunks_exact_mut(S::LANES)) {
        f16::store(s, s.mul(s.load(mean), share), stored);
        s.store(s.load_halves(stored), mean);
    }
    if x.rows() * x.cols() < centred.len() {
        centred.fill(0.0);
    }
    for (row, out) in x.iter().zip(centred.chunks_exact_mut(width)) {
        inlined!(s.each_vector(row.len()), |lanes| {
            let difference = s.sub(s.load(&row[lanes.clone()]), s.load(&mean[lanes.clone()]));
            s.store(difference, &mut out[lanes]);
        });
    }
    (cast_slice_mut(quads), scales)
}

/// Stores a vector of `scales`, rounded up, and returns the reciprocals of what is stored.
#[inline(always)]
fn store_scales<S: Simd>(s: S, scales: &[f32], to: &mut [f16]) -> S::Floats {
    let (larger, least) = (1.0 + f16::EPSILON.to_f32_const(), f16::MIN_POSITIVE_SUBNORMAL);
    f16::store(s, s.mul_add(s.load(scales), s.splat(larger), s.splat(least.to_f32_const())), to);
    s.div(s.splat(1.0), s.load_halves(to))
}

#[inline(always)]
fn pack_keys<S: Simd>(
    s: S,
    keys: View<'_>,
    words: &mut [f32],
    quads: &mut [f32],
    scales: &mut [f16],
) {
    let (depth, mut factors) = (keys.cols() / 4, [0.0; GROUP]);
    for (key, factor) in keys.iter().zip(&mut factors) {
        *factor = Extent::<S>::of_row(s, key, false).scale_of_row(s, key.len());
    }
    for (factors, scales) in
        factors.chunks_exact_mut(S::LANES).zip(scales.chunks_exact_mut(S::LANES))
    {
        s.store(store_scales(s, factors, scales), factors);
    }
    for ((key, factor), words) in keys.iter().zip(factors).zip(words.chunks_exact_mut(depth)) {
        join(s, key, factor, (128, S::OFFSET == 0), words);
    }
    for first in (0..GROUP).step_by(S::LANES) {
        let panel = &mut quads[first / S::PANEL * S::PANEL * depth + first % S::PANEL..];
        for left in (0..depth).step_by(S::LANES) {
            let columns = inlined!(s.transpose(), |key| s
                .load(&words[(first + key) * depth + left..][..S::LANES]));
            for (quad, &column) in (left..).zip(&columns[..S::LANES]) {
                s.store(column, &mut panel[quad * S::PANEL..][..S::LANES]);
            }
        }
    }
}

#[inline(always)]
fn pack_values<S: Simd>(s: S, values: View<'_>, quads: &mut [f32], scales: &mut [f16]) {
    for left in (0..values.cols()).step_by(S::LANES) {
        let (values, mut extent) = (values.slice_cols(left..left + S::LANES), Extent::new(s));
        for quad in 0..GROUP / 4 {
            extent.include(s, keys_of(s, values, quad));
        }
        let mut lanes = [0.0; crate::simd::MAX_LANES];
        extent.scales_of_lanes(s, GROUP, &mut lanes);
        let factors = store_scales(s, &lanes, &mut scales[left..]);
        let panel = &mut quads[left / S::PANEL * S::PANEL * GROUP / 4 + left % S::PANEL..];
        for quad in 0..GROUP / 4 {
            let bytes = bytes(s, keys_of(s, values, quad), factors, (128, true));
            s.store(bytes, &mut panel[quad * S::PANEL..][..S::LANES]);
        }
    }
}

/// The rows of `values` whose weights [`join`] puts in one `quad`.
#[inline(always)]
fn keys_of<S: Simd>(s: S, values: View<'_>, quad: usize) -> [S::Floats; 4] {
    let (first, mut rows) = (quad / S::LANES * 4 * S::LANES + quad % S::LANES, [s.splat(0.0); 4]);
    for (index, row) in rows.iter_mut().enumerate() {
        *row = s.load(values.row(first + index * S::LANES));
    }
    rows
}
