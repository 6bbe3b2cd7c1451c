//! Exact matmul of 8-bit integers. A panel is laid out `[quad of inputs][output][4]`.
//!
//! x86's instructions multiply unsigned by signed bytes, so there 128 is added to each weight. To
//! undo that, each sum starts at -128 times the sum of its inputs.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use latimer_engine_core::Result;
use latimer_engine_core::graph::InputRounding;
use latimer_engine_core::tensor::Tensor;

use super::quantiser::{Quantised, Quantiser, quads_of};
use super::runs::{self, Prefetch};
use super::stripe::{MAX_ROWS, Outlier, STEP, Stripe};
use super::{Sums, each_input, each_input_in_streams, headroom, load_panel, twins, with_rows};
use crate::simd::{MAX_VECTORS, Simd};
use crate::slab::{Packing, Piece, Slab};
use crate::threads::Workers;
use crate::view::View;

/// Four adjacent inputs' weights for one output, each plus [`Simd::OFFSET`].
pub(super) type Quad = [u8; 4];

/// A packed matrix, with the kernels of the instruction set that it is packed for.
pub(crate) trait Int8Matrix: Send + Sync {
    /// Unpacks the weights of one output.
    fn read_row(&self, output: usize, out: &mut [f32]);

    /// Unpacks the quantised values of one output, and returns their scale.
    fn read_quants(&self, output: usize, out: &mut [i8]) -> f32;

    /// Quantises `x` for [`multiply`](Self::multiply). With two passes, each row is followed by its
    /// rounding error.
    fn quantise<'a>(
        &self,
        quantiser: &'a mut Quantiser,
        workers: &mut Workers<'_>,
        x: View<'_>,
        rounding: InputRounding,
    ) -> Result<Quantised<'a>>;

    /// Writes the matmul of some `rows` of `x` and some `panels` to `sums`.
    fn multiply(&self, x: Quantised<'_>, rows: Range<usize>, panels: Range<usize>, sums: Sums<'_>);
}

pub(crate) struct Int8Panels<S> {
    /// The panels, then the scales as the cache keeps them, and then any [`headroom`].
    quants: Piece<Quad>,
    /// The scale of each output of every panel.
    scales: Vec<f32>,
    quads: usize,
    simd: S,
}

impl<S: Simd> Int8Panels<S> {
    pub(crate) fn pack(
        s: S,
        workers: &mut Workers<'_>,
        slab: &mut Slab,
        tensor: &Tensor,
    ) -> Result<Self> {
        let (outputs, inputs) = (tensor.rows(), tensor.cols());
        let quads = quads_of(inputs);
        let padded = outputs.next_multiple_of(S::PANEL);
        let len = padded * (quads + 1) + if S::SATURATES { headroom::count(quads) } else { 0 };
        let quants = slab.packed(Packing::Int8, tensor, len, |all: &mut [Quad]| {
            let (quants, rest) = all.split_at_mut(padded * quads);
            let (scales, limits) = rest.split_at_mut(padded);
            let scales: &mut [f32] = cast_slice_mut(scales);
            let panels = quants.chunks_mut(S::PANEL * quads).zip(scales.chunks_mut(S::PANEL));
            workers.each_item(panels.enumerate(), |(panel, (quants, scales)), scratch| {
                let [floats, row] = scratch.split([inputs, quads]);
                let row: &mut [i8] = cast_slice_mut(row);
                row.fill(0);
                enter!(s, {
                    for (column, output) in (panel * S::PANEL..outputs).take(S::PANEL).enumerate() {
                        scales[column] = tensor.read_row_int8(output, floats, &mut row[..inputs]);
                        for (quants, quad) in
                            quants.chunks_exact_mut(S::PANEL).zip(cast_slice::<_, u32>(row))
                        {
                            quants[column] =
                                (quad ^ u32::from_ne_bytes([S::OFFSET; 4])).to_ne_bytes();
                        }
                    }
                });
            });
            if S::SATURATES {
                headroom::measure(s, workers, quants, quads, cast_slice_mut(limits));
            }
        })?;
        let scales = cast_slice(&quants[padded * quads..][..padded]).to_vec();
        Ok(Self { quants, scales, quads, simd: s })
    }

    /// The quantised values of one output, perhaps followed by zeros.
    fn row(&self, output: usize) -> impl Iterator<Item = i8> {
        let quads = self.quants(output / S::PANEL).chunks_exact(S::PANEL);
        let unsigned = quads.flat_map(move |quads| quads[output % S::PANEL]);
        unsigned.map(|quant| (quant ^ S::OFFSET).cast_signed())
    }

    /// Multiplies, reading each panel in several `STREAMS` or straight through.
    fn sweep<const STREAMS: bool>(
        &self,
        s: S,
        x: Quantised<'_>,
        rows: Range<usize>,
        panels: Range<usize>,
        sums: Sums<'_>,
    ) {
        enter!(s, {
            for (left, panel) in (0..).step_by(S::PANEL).zip(panels) {
                let (quants, scales) =
                    (self.quants(panel), &self.scales[panel * S::PANEL..][..S::PANEL]);
                for (index, (count, quads, stripe)) in x.stripes::<S>(rows.clone()).enumerate() {
                    let fetch = match index {
                        _ if STREAMS => Fetch::InStreams,
                        0 => Fetch::Ahead,
                        _ => Fetch::Cached,
                    };
                    let prefetch = prefetch::<S>(quants, index, rows.len().div_ceil(S::INT_ROWS));
                    let operands = Operands { quads, stripe, quants, fetch, prefetch };
                    let out = &mut sums.values[index * S::INT_ROWS * sums.stride + left..];
                    with_rows!(count, tile::<S>(s, operands, scales, out, sums.stride));
                    add_outliers(s, stripe, quants, scales, out, sums.stride);
                }
            }
        });
    }

    /// Multiplies one stripe of `ROWS` by two panels at a time.
    fn sweep_twins<const ROWS: usize>(
        &self,
        x: (&[i32], &Stripe),
        panels: Range<usize>,
        sums: Sums<'_>,
    ) {
        let s = self.simd;
        enter!(s, {
            for twins in twins(panels.clone()) {
                let mut totals = [splat::<S, ROWS>(s, &x.1.origins); 2];
                runs::add_panels(
                    s,
                    x,
                    [self.quants(twins[0]), self.quants(twins[1])],
                    None,
                    &mut totals,
                );
                for (panel, totals) in twins.into_iter().zip(&totals) {
                    let out = &mut sums.values[(panel - panels.start) * S::PANEL..];
                    let scales = &self.scales[panel * S::PANEL..];
                    store(s, totals, x.1, scales, out, sums.stride);
                    add_outliers(s, x.1, self.quants(panel), scales, out, sums.stride);
                }
            }
        });
    }

    fn quants(&self, panel: usize) -> &[Quad] {
        &self.quants[panel * S::PANEL * self.quads..][..S::PANEL * self.quads]
    }
}

impl<S: Simd> Int8Matrix for Int8Panels<S> {
    fn read_row(&self, output: usize, out: &mut [f32]) {
        let scale = self.scales[output];
        out.iter_mut()
            .zip(self.row(output))
            .for_each(|(out, quant)| *out = f32::from(quant) * scale);
    }

    fn read_quants(&self, output: usize, out: &mut [i8]) -> f32 {
        out.iter_mut().zip(self.row(output)).for_each(|(out, quant)| *out = quant);
        self.scales[output]
    }

    fn quantise<'a>(
        &self,
        quantiser: &'a mut Quantiser,
        workers: &mut Workers<'_>,
        x: View<'_>,
        rounding: InputRounding,
    ) -> Result<Quantised<'a>> {
        let limits = cast_slice(&self.quants[self.scales.len() * (self.quads + 1)..]);
        quantiser.quantise(self.simd, workers, x, rounding, limits)
    }

    fn multiply(&self, x: Quantised<'_>, rows: Range<usize>, panels: Range<usize>, sums: Sums<'_>) {
        // With few rows, memory is the bottleneck. With both loops in one function, the compiler
        // spills sums.
        if S::IS_PLAIN_AVX2
            && let Some((count @ ..=2, quads, stripe)) = x.stripes::<S>(rows.clone()).next()
        {
            match count {
                1 => self.sweep_twins::<1>((quads, stripe), panels, sums),
                _ => self.sweep_twins::<2>((quads, stripe), panels, sums),
            }
        } else if !S::SATURATES && rows.len() <= 2 * S::INT_ROWS {
            self.sweep::<true>(self.simd, x, rows, panels, sums);
        } else {
            self.sweep::<false>(self.simd, x, rows, panels, sums);
        }
    }
}

/// What the tile at `index` among so many `tiles` fetches while it reads `panel`. The first few
/// share the next panel, so that none waits for memory.
#[inline(always)]
fn prefetch<S: Simd>(panel: &[Quad], index: usize, tiles: usize) -> Option<Prefetch> {
    let (len, shares) = (size_of_val(panel), if tiles < 4 { 2 } else { 4 });
    let (ahead, shares) =
        if tiles == 1 { (S::PREFETCH_BYTES, 1) } else { (len + index * len / shares, shares) };
    let from = panel.as_ptr().cast::<u8>().wrapping_add(ahead);
    (index < shares)
        .then_some(Prefetch { from, bytes: STEP * S::PANEL * size_of::<Quad>() / shares })
}

/// What one register tile reads.
#[derive(Clone, Copy)]
struct Operands<'a> {
    quads: &'a [i32],
    stripe: &'a Stripe,
    quants: &'a [Quad],
    fetch: Fetch,
    /// In place of `fetch`, where sums saturate.
    prefetch: Option<Prefetch>,
}

/// How a tile gets its panel. Only the first to read one has to fetch it.
#[derive(Clone, Copy, PartialEq)]
enum Fetch {
    Cached,
    Ahead,
    InStreams,
}

/// A register tile of integer sums.
pub(crate) type Totals<S, const ROWS: usize> = [[<S as Simd>::Ints; MAX_VECTORS]; ROWS];

/// Writes one register tile's results to rows of `out` that lie `stride` apart.
#[inline(always)]
fn tile<S: Simd, const ROWS: usize>(
    s: S,
    operands: Operands<'_>,
    scales: &[f32],
    out: &mut [f32],
    stride: usize,
) {
    let Operands { quads, stripe, quants, fetch, prefetch } = operands;
    assert!(ROWS <= S::INT_ROWS && quads.len() >= quants.len() / S::PANEL * S::INT_ROWS);
    let mut totals = splat::<S, ROWS>(s, &stripe.origins);
    if S::SATURATES {
        // There are no registers for these, and the compiler would keep two copies in memory.
        let totals = std::hint::black_box(&mut totals);
        runs::add::<S, ROWS>(s, (quads, stripe), quants, prefetch, totals);
        return store(s, totals, stripe, scales, out, stride);
    }
    // SAFETY: the assertion found inputs for the whole panel.
    unsafe { add::<S, ROWS>(s, quads.as_ptr(), quants, fetch, &mut totals) };
    store(s, &totals, stripe, scales, out, stride);
}

#[inline(always)]
fn store<S: Simd, const ROWS: usize>(
    s: S,
    totals: &Totals<S, ROWS>,
    stripe: &Stripe,
    scales: &[f32],
    out: &mut [f32],
    stride: usize,
) {
    for row in 0..ROWS {
        let out = &mut out[row * stride..][..S::PANEL];
        for v in 0..S::VECTORS {
            let scale = s.mul(s.splat(stripe.scales[row]), s.load(&scales[v * S::LANES..]));
            s.store(s.mul(s.to_floats(totals[row][v]), scale), &mut out[v * S::LANES..]);
        }
    }
}

/// Adds the products of a stripe's outliers and a `panel` to its rows of `out`.
#[inline(always)]
fn add_outliers<S: Simd>(
    s: S,
    stripe: &Stripe,
    panel: &[Quad],
    scales: &[f32],
    out: &mut [f32],
    stride: usize,
) {
    let scales = &scales[..S::PANEL];
    for &Outlier { row, input, value } in &stripe.outliers {
        let (quads, out) =
            (load_panel(s, &panel[input / 4 * S::PANEL..]), &mut out[row * stride..][..S::PANEL]);
        for (v, at) in (0..S::VECTORS).map(|v| (v, v * S::LANES)) {
            let signed = s.xor(quads[v], s.splat_int(i32::from_ne_bytes([S::OFFSET; 4])));
            // In a lane's highest byte, a weight is 2²⁴ times too large.
            let highest = s.shift_left(s.shift_right(signed, 8 * (input % 4) as i32), 24);
            let weights = s.mul(s.to_floats(highest), s.load(&scales[at..]));
            let sum = s.mul_add(weights, s.splat(value / (1 << 24) as f32), s.load(&out[at..]));
            s.store(sum, &mut out[at..]);
        }
    }
}

/// Adds the products of `quants` and `quads` to `totals`.
///
/// # Safety
///
/// `quads` must have a stripe's inputs for each quad of `quants`, and the stripe at least `ROWS`.
#[inline(always)]
unsafe fn add<S: Simd, const ROWS: usize>(
    s: S,
    mut quads: *const i32,
    quants: &[Quad],
    fetch: Fetch,
    totals: &mut Totals<S, ROWS>,
) {
    let mut sums = *totals;
    if fetch == Fetch::InStreams {
        inlined!(each_input_in_streams(s, quants), |quad, quants| {
            // SAFETY: the caller's promise.
            unsafe { add_quad::<S, ROWS>(s, quads.add(quad * S::INT_ROWS), quants, &mut sums) }
        });
    } else {
        inlined!(each_input(s, quants, fetch == Fetch::Ahead), |_, quants| {
            // SAFETY: the caller's promise.
            unsafe { add_quad::<S, ROWS>(s, quads, quants, &mut sums) };
            quads = quads.wrapping_add(S::INT_ROWS);
        });
    }
    *totals = sums;
}

/// # Safety
///
/// `inputs` must have a quad for each of `ROWS`.
#[inline(always)]
unsafe fn add_quad<S: Simd, const ROWS: usize>(
    s: S,
    inputs: *const i32,
    quants: &[Quad],
    sums: &mut Totals<S, ROWS>,
) {
    let weights = load_panel(s, quants);
    for (row, sums) in sums.iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        let x = s.splat_int(unsafe { *inputs.add(row) });
        for v in 0..S::VECTORS {
            sums[v] = s.dot(sums[v], weights[v], x);
        }
    }
}

#[inline(always)]
pub(super) fn splat<S: Simd, const ROWS: usize>(
    s: S,
    origins: &[i32; MAX_ROWS],
) -> Totals<S, ROWS> {
    let mut totals = [[s.splat_int(0); MAX_VECTORS]; ROWS];
    for row in 0..ROWS {
        totals[row][..S::VECTORS].fill(s.splat_int(origins[row]));
    }
    totals
}
