//! Matmul of 4-bit weights and 8-bit inputs, both scaled group by group.
//!
//! For each group, a panel has its weights as `[two quads of inputs][output][4]`, with the second
//! quad in the bytes' high halves; then each output's scale; and then perhaps its zero point. A
//! group's products fit in 16 bits whatever they are.

use std::convert::identity;
use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use half::f16;
use latimer_engine_core::Result;
use latimer_engine_core::tensor::{GROUP, Group, MIDDLE, Tensor, quantise};

use super::{QuantisedMatrix, Sums, load_panel, twins, with_rows};
use crate::simd::{MAX_VECTORS, Simd, unrolled};
use crate::slab::{Packing, Piece, Slab};
use crate::threads::Workers;
use crate::view::View;

/// The words that hold one output's weights in a group.
const WORDS: usize = GROUP / 8;

type Word = [u8; 4];

/// One group of a row of inputs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Inputs {
    quads: [i32; GROUP / 4],
    scale: f32,
    /// What the zero point adds to a sum: in all, or if it varies, for each of its steps.
    offset: f32,
}

pub(crate) struct Int4Panels<S> {
    words: Piece<Word>,
    groups: usize,
    has_zero_points: bool,
    simd: S,
}

/// The words of one group of a panel.
#[inline(always)]
fn group_len<S: Simd>(has_zero_points: bool) -> usize {
    WORDS * S::PANEL + (1 + usize::from(has_zero_points)) * S::PANEL / 2
}

/// With 16 registers, unpacking the weights leaves room for only five rows.
#[inline(always)]
fn tile_rows<S: Simd>() -> usize {
    if S::LANES == 8 { 5 } else { S::INT_ROWS }
}

impl<S: Simd> Int4Panels<S> {
    pub(crate) fn pack(
        s: S,
        workers: &mut Workers<'_>,
        slab: &mut Slab,
        tensor: &Tensor,
    ) -> Result<Self> {
        let (outputs, groups) = (tensor.rows(), tensor.cols().div_ceil(GROUP));
        let has_zero_points = tensor.needs_zero_points();
        let len = group_len::<S>(has_zero_points);
        let panels = outputs.div_ceil(S::PANEL);
        let words =
            slab.packed(Packing::Int4, tensor, panels * groups * len, |all: &mut [Word]| {
                workers.each_item(
                    all.chunks_mut(groups * len).enumerate(),
                    |(panel, words), scratch| {
                        let [row] = scratch.split([tensor.cols()]);
                        for (column, output) in
                            (panel * S::PANEL..outputs).take(S::PANEL).enumerate()
                        {
                            enter!(s, {
                                inlined!(
                                    tensor.read_groups(output, row, has_zero_points),
                                    |index, group| {
                                        write::<S>(group, &mut words[index * len..][..len], column)
                                    }
                                )
                            });
                        }
                    },
                );
            })?;
        Ok(Self { words, groups, has_zero_points, simd: s })
    }

    fn panel(&self, panel: usize) -> &[Word] {
        let len = self.groups * group_len::<S>(self.has_zero_points);
        &self.words[panel * len..][..len]
    }

    fn sweep<const ZERO_POINTS: bool>(&self, x: View<'_>, panels: Range<usize>, sums: Sums<'_>) {
        let s = self.simd;
        if x.rows() == 1 {
            // Memory is the bottleneck, and a core gets more from it over two streams.
            return enter!(s, {
                for twins in twins(panels.clone()) {
                    let words = [self.panel(twins[0]), self.panel(twins[1])];
                    let totals = tile::<S, 1, 2>(s, x, words, ZERO_POINTS);
                    for (panel, totals) in twins.into_iter().zip(&totals) {
                        store(s, totals, &mut sums.values[(panel - panels.start) * S::PANEL..], 0);
                    }
                }
            });
        }
        enter!(s, {
            for (left, panel) in (0..).step_by(S::PANEL).zip(panels) {
                let panel = self.panel(panel);
                for top in (0..x.rows()).step_by(tile_rows::<S>()) {
                    let x = x.slice_rows(top..x.rows().min(top + tile_rows::<S>()));
                    let out = &mut sums.values[top * sums.stride + left..];
                    with_rows!(
                        x.rows(),
                        single_tile::<S>(s, x, (panel, ZERO_POINTS), out, sums.stride)
                    );
                }
            }
        });
    }
}

/// Puts `group` in one `column` of its place in a panel.
#[inline(always)]
fn write<S: Simd>(group: &Group, words: &mut [Word], column: usize) {
    let (weights, halves) = words.split_at_mut(WORDS * S::PANEL);
    let quads: [u32; 2 * WORDS] = bytemuck::cast(group.quants);
    for (words, quads) in weights.chunks_exact_mut(S::PANEL).zip(quads.chunks_exact(2)) {
        words[column] = (quads[0] | quads[1] << 4).to_ne_bytes();
    }
    let halves: &mut [f16] = cast_slice_mut(halves);
    halves[column] = group.scale;
    if let Some(zero) = halves.get_mut(S::PANEL + column) {
        *zero = group.zero.into();
    }
}

/// A quantised row is [`Inputs`] for each group.
impl<S: Simd> QuantisedMatrix for Int4Panels<S> {
    fn read_row(&self, output: usize, out: &mut [f32]) {
        let (len, column) = (group_len::<S>(self.has_zero_points), output % S::PANEL);
        for (words, out) in self.panel(output / S::PANEL).chunks(len).zip(out.chunks_mut(GROUP)) {
            let halves: &[f16] = cast_slice(&words[WORDS * S::PANEL..]);
            let zero = halves.get(S::PANEL + column).map_or(MIDDLE.into(), |zero| zero.to_f32());
            for (at, out) in out.iter_mut().enumerate() {
                let quant = words[at / 8 * S::PANEL + column][at % 4] >> (at & 4) & 15;
                *out = halves[column].to_f32() * (f32::from(quant) - zero);
            }
        }
    }

    fn row_len(&self) -> usize {
        self.groups * size_of::<Inputs>() / 4
    }

    fn quantise(&self, x: View<'_>, out: &mut [f32]) {
        let (s, zero) = (self.simd, if self.has_zero_points { 1.0 } else { f32::from(MIDDLE) });
        enter!(s, {
            for (x, out) in x.iter().zip(cast_slice_mut(out).chunks_exact_mut(self.groups)) {
                let (whole, rest) = x.as_chunks();
                for (x, out) in whole.iter().zip(&mut *out) {
                    *out = Inputs::new(x, zero);
                }
                if let Some(out) = out.get_mut(whole.len()) {
                    let padded = std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0.0));
                    *out = Inputs::new(&padded, zero);
                }
            }
        });
    }

    fn multiply(&self, x: View<'_>, panels: Range<usize>, sums: Sums<'_>) {
        match self.has_zero_points {
            true => self.sweep::<true>(x, panels, sums),
            false => self.sweep::<false>(x, panels, sums),
        }
    }
}

impl Inputs {
    #[inline(always)]
    fn new(x: &[f32; GROUP], zero: f32) -> Self {
        let mut quants = [0; GROUP];
        let scale = quantise(x, &mut quants);
        let sum: i16 = quants.iter().map(|&quant| i16::from(quant)).sum();
        Self { quads: bytemuck::cast(quants), scale, offset: -zero * f32::from(sum) * scale }
    }
}

type Totals<S, const ROWS: usize> = [[<S as Simd>::Floats; MAX_VECTORS]; ROWS];

/// Writes one register tile's results to rows of `out` that lie `stride` apart.
#[inline(always)]
fn single_tile<S: Simd, const ROWS: usize>(
    s: S,
    x: View<'_>,
    (panel, has_zero_points): (&[Word], bool),
    out: &mut [f32],
    stride: usize,
) {
    store(s, &tile::<S, ROWS, 1>(s, x, [panel], has_zero_points)[0], out, stride);
}

#[inline(always)]
fn store<S: Simd, const ROWS: usize>(
    s: S,
    totals: &Totals<S, ROWS>,
    out: &mut [f32],
    stride: usize,
) {
    for row in 0..ROWS {
        let out = &mut out[row * stride..][..S::PANEL];
        for v in 0..S::VECTORS {
            s.store(totals[row][v], &mut out[v * S::LANES..]);
        }
    }
}

#[inline(always)]
fn tile<S: Simd, const ROWS: usize, const PANELS: usize>(
    s: S,
    x: View<'_>,
    panels: [&[Word]; PANELS],
    has_zero_points: bool,
) -> [Totals<S, ROWS>; PANELS] {
    assert!(ROWS <= tile_rows::<S>());
    let len = group_len::<S>(has_zero_points);
    let groups = panels[0].len() / len;
    let rows: [&[Inputs]; ROWS] = std::array::from_fn(|row| &cast_slice(x.row(row))[..groups]);
    let mut totals = [[[s.splat(0.0); MAX_VECTORS]; ROWS]; PANELS];
    // There are no registers for these, and the compiler would spill the other sums instead.
    let totals = std::hint::black_box(&mut totals);
    for group in 0..groups {
        let mut words = panels;
        for words in &mut words {
            *words = &words[group * len..][..len];
            if PANELS == 1 || !S::IS_PLAIN_AVX2 {
                s.prefetch_ahead(words, S::PREFETCH_BYTES);
            }
        }
        let sums = multiply_group(s, &rows, group, words);
        inlined!(unrolled(PANELS), |panel| inlined!(unrolled(S::VECTORS), |v| {
            let halves: &[f16] = cast_slice(&words[panel][WORDS * S::PANEL..]);
            let scales = s.load_halves(&halves[v * S::LANES..]);
            inlined!(unrolled(ROWS), |row| {
                let Inputs { scale, offset, .. } = rows[row][group];
                let mut offset = s.splat(offset);
                if has_zero_points {
                    offset = s.mul(offset, s.load_halves(&halves[S::PANEL + v * S::LANES..]));
                }
                let sum =
                    s.mul_add(s.bounded_to_floats(sums[panel][row][v]), s.splat(scale), offset);
                totals[panel][row][v] = s.mul_add(sum, scales, totals[panel][row][v]);
            });
        }));
    }
    *totals
}

/// The integer sums of one `group`, whose `words` come from each panel.
#[inline(always)]
fn multiply_group<S: Simd, const ROWS: usize, const PANELS: usize>(
    s: S,
    rows: &[&[Inputs]; ROWS],
    group: usize,
    words: [&[Word]; PANELS],
) -> [[[S::Ints; MAX_VECTORS]; ROWS]; PANELS] {
    let mut sums = [[[s.splat_int(0); MAX_VECTORS]; ROWS]; PANELS];
    let mut add = inlined!(identity(), |word, half| {
        let (word, half): (usize, usize) = (word, half);
        inlined!(unrolled(PANELS), |panel| {
            let mut weights = load_panel(s, &words[panel][word * S::PANEL..]);
            for weights in &mut weights[..S::VECTORS] {
                *weights =
                    s.and(s.shift_right(*weights, 4 * half as i32), s.splat_int(0x0F0F_0F0F));
            }
            for row in 0..ROWS {
                let x = s.splat_row(rows[row][group].quads[2 * word + half]);
                s.dot_bounded(&mut sums[panel][row], weights, x);
            }
        });
    });
    if ROWS == 1 {
        inlined!(unrolled(WORDS), |word| inlined!(unrolled(2), |half| add(word, half)));
    } else {
        // Unrolled, this would keep each word for its high halves, and run out of registers.
        let count = std::hint::black_box(WORDS).min(WORDS);
        inlined!(unrolled(2), |half| for word in 0..count {
            add(word, half)
        });
    }
    sums
}
