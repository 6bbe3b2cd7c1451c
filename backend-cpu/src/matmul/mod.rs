//! Linear layers and convolutions.
//!
//! Weights are packed at load into *panels* of [`Simd::PANEL`] outputs, each stored input by
//! input, so that a kernel reads one straight through while it keeps a few rows of sums in
//! registers. A task is a band of rows by a run of panels: the band stays in the second-level
//! cache, each panel is fetched once for it, and the epilogue is applied as the sums leave.

mod float;
mod int8;
mod quantiser;
mod stripe;

use std::ops::Range;

use latimer_engine_core::Result;
use latimer_engine_core::graph::{ConvShape, Weight};
use latimer_engine_core::tensor::quantise;

pub(crate) use float::{FloatPanels, multiply};
pub(crate) use int8::{Int8Matrix, Int8Panels};
pub(crate) use quantiser::Quantiser;

use crate::epilogue::Epilogue;
use crate::simd::Simd;
use crate::threads::{Tile, Workers, cuts};
use crate::view::View;

/// Bands are multiples of this many rows: whole register tiles in every instruction set.
const GRAIN: usize = 30;
/// The most rows in a band, and the most bytes unless it is only one grain.
const BAND_ROWS: usize = 150;
const BAND_BYTES: usize = 256 << 10;
/// The columns that the epilogue takes at a time: whole panels in every instruction set.
const BLOCK: usize = 256;
/// From one row of a block's sums to the next. The extra line spreads them over the cache's sets.
const STRIDE: usize = BLOCK + 16;
/// How far ahead of a kernel its panel is fetched from memory.
const PREFETCH_BYTES: usize = 2048;

/// Calls `$kernel::<ROWS>` for a register tile of `$rows` rows.
macro_rules! with_rows {
    ($rows:expr, $kernel:ident::<$($generic:ty),*>($($argument:expr),*)) => {
        match $rows {
            1 => $kernel::<$($generic),*, 1>($($argument),*),
            2 => $kernel::<$($generic),*, 2>($($argument),*),
            3 => $kernel::<$($generic),*, 3>($($argument),*),
            4 => $kernel::<$($generic),*, 4>($($argument),*),
            5 => $kernel::<$($generic),*, 5>($($argument),*),
            _ => $kernel::<$($generic),*, 6>($($argument),*),
        }
    };
}
use with_rows;

/// One linear layer, or one sequence's convolution.
pub(crate) struct Matmul<'a, 'c> {
    pub workers: &'a mut Workers<'c>,
    pub x: View<'a>,
    pub weight: &'a Weight,
    pub epilogue: &'a Epilogue<'a>,
    /// The rows of `out` that are written.
    pub rows: Range<usize>,
    pub out: &'a mut [f32],
}

impl Matmul<'_, '_> {
    pub(crate) fn float<S: Simd>(self, s: S, weight: &FloatPanels) {
        let x = self.x;
        self.linear(s, 4, 1, &|rows, panels, sums| {
            weight.multiply(s, x.slice_rows(rows), panels, sums);
        });
    }

    /// With a two-pass weight, each row's rounding error is quantised as a second row, and the two
    /// results are added.
    pub(crate) fn int8<S: Simd>(
        self,
        s: S,
        weight: &dyn Int8Matrix,
        quantiser: &mut Quantiser,
    ) -> Result<()> {
        if !self.weight.two_pass {
            let x = weight.quantise(quantiser, self.workers, self.x)?;
            self.linear(s, 1, 1, &|rows, panels, sums| weight.multiply(x, rows, panels, sums));
            return Ok(());
        }
        let pairs = with_rounding_errors(self.x);
        let x = weight.quantise(quantiser, self.workers, View::new(&pairs, self.x.cols()))?;
        self.linear(s, 1, 2, &|rows, panels, Sums { values, stride }| {
            let width = panels.len() * S::PANEL;
            weight.multiply(x, 2 * rows.start..2 * rows.end, panels, Sums { values, stride });
            for row in 0..rows.len() {
                let (rounded, rest) = values[2 * row * stride..].split_at_mut(stride);
                rounded[..width].iter_mut().zip(rest).for_each(|(sum, rest)| *sum += *rest);
                values.copy_within(2 * row * stride..2 * row * stride + width, row * stride);
            }
        });
        Ok(())
    }

    /// `kernel` reads `passes` rows of `size`-byte inputs for each row, and writes as many of sums.
    fn linear<S: Simd>(self, s: S, size: usize, passes: usize, kernel: &Kernel<'_>) {
        let Self { workers, x, weight, epilogue, rows, out } = self;
        let cuts: Vec<usize> = cuts(rows, band(x.rows(), size * passes * x.cols())).collect();
        // Several tasks for each thread even out their speeds. Few rows are split by columns.
        let columns = (4 * workers.threads()).div_ceil(cuts.len() - 1);
        let cols = weight.rows.div_ceil(columns).min(2 * BLOCK).next_multiple_of(S::PANEL);
        workers.each_tile(out, weight.rows, &cuts, cols, &|mut tile, scratch| {
            let [sums] = scratch.split([passes * tile.rows().len() * STRIDE]);
            fill(s, &mut tile, sums, epilogue, kernel);
        });
    }

    /// A convolution, as a matmul of its unfolded windows (im2col).
    pub(crate) fn convolve<S: Simd>(
        self,
        s: S,
        filter: &FloatPanels,
        window: ConvShape,
        groups: usize,
    ) {
        let Self { workers, x, weight, epilogue, rows, out } = self;
        let (inputs, outputs) = (x.cols() / groups, weight.rows / groups);
        let depth = window.taps * inputs;
        let cuts: Vec<usize> = cuts(rows.clone(), band(rows.len(), 4 * depth)).collect();
        workers.each_tile(out, weight.rows, &cuts, outputs, &|mut tile, scratch| {
            let [sums, unfolded] =
                scratch.split([STRIDE, depth].map(|len| tile.rows().len() * len));
            let group = tile.cols().start / outputs;
            let x = x.slice_cols(group * inputs..(group + 1) * inputs);
            for (row, taps) in tile.rows().zip(unfolded.chunks_exact_mut(depth)) {
                for (tap, channels) in taps.chunks_exact_mut(inputs).enumerate() {
                    match window.source(row - rows.start, tap, x.rows()) {
                        Some(source) => channels.copy_from_slice(x.row(source)),
                        None => channels.fill(0.0),
                    }
                }
            }
            let unfolded = View::new(unfolded, depth);
            fill(s, &mut tile, sums, epilogue, &|_, panels, sums| {
                filter.multiply(s, unfolded, panels, sums)
            });
        });
    }
}

/// Each row of `x`, followed by what quantising it loses.
fn with_rounding_errors(x: View<'_>) -> Vec<f32> {
    let (mut pairs, mut quants) = (Vec::with_capacity(2 * x.rows() * x.cols()), vec![0; x.cols()]);
    for row in x.iter() {
        let scale = quantise(row, &mut quants);
        pairs.extend(row);
        pairs.extend(row.iter().zip(&quants).map(|(x, &quant)| x - f32::from(quant) * scale));
    }
    pairs
}

/// The rows of a band, such that `rows` of `bytes` each fall into bands that are nearly equal.
fn band(rows: usize, bytes: usize) -> usize {
    let most = (BAND_BYTES / bytes / GRAIN * GRAIN).clamp(GRAIN, BAND_ROWS);
    rows.div_ceil(rows.div_ceil(most)).next_multiple_of(GRAIN)
}

/// Where a matmul writes: the starts of rows that lie `stride` apart.
pub(crate) struct Sums<'a> {
    values: &'a mut [f32],
    stride: usize,
}

/// Writes the matmul of some rows with some panels.
type Kernel<'a> = dyn Fn(Range<usize>, Range<usize>, Sums<'_>) + Sync + 'a;

/// Computes `tile` from the panels that it overlaps.
fn fill<S: Simd>(
    s: S,
    tile: &mut Tile<'_>,
    sums: &mut [f32],
    epilogue: &Epilogue<'_>,
    kernel: &Kernel<'_>,
) {
    let (rows, cols) = (tile.rows(), tile.cols());
    for left in (cols.start / S::PANEL * S::PANEL..cols.end).step_by(BLOCK) {
        let shared = left.max(cols.start)..cols.end.min(left + BLOCK);
        let panels = left / S::PANEL..shared.end.div_ceil(S::PANEL);
        kernel(rows.clone(), panels, Sums { values: sums, stride: STRIDE });
        epilogue.finish(s, &sums[shared.start - left..], STRIDE, shared, tile);
    }
}

/// Calls `step` with the index of each input of `panel` and its weights, and if asked, fetches the
/// panel a fixed distance ahead.
#[inline(always)]
fn each_input<S: Simd, T>(s: S, panel: &[T], prefetch: bool, mut step: impl FnMut(usize, &[T])) {
    let inputs = panel.chunks_exact(S::PANEL).enumerate();
    if !prefetch {
        for (input, weights) in inputs {
            step(input, weights);
        }
        return;
    }
    for (input, weights) in inputs {
        for offset in (0..size_of_val(weights)).step_by(64) {
            s.prefetch(weights.as_ptr().cast::<u8>().wrapping_add(PREFETCH_BYTES + offset));
        }
        step(input, weights);
    }
}

/// The same for sums whose order does not matter. It walks several parts of the panel at once,
/// since a core gets more from memory over several streams than over one.
#[inline(always)]
fn each_input_in_streams<S: Simd, T>(s: S, panel: &[T], mut step: impl FnMut(usize, &[T])) {
    const STREAMS: usize = 4;
    let inputs = panel.len() / S::PANEL;
    let (len, mut turn, mut input) = (inputs.div_ceil(STREAMS), 0, 0);
    // The compiler would unroll an inner loop over the streams, and run out of registers.
    for _ in 0..inputs {
        let weights = &panel[input * S::PANEL..][..S::PANEL];
        for offset in (0..size_of_val(weights)).step_by(64) {
            s.prefetch(weights.as_ptr().cast::<u8>().wrapping_add(PREFETCH_BYTES / 2 + offset));
        }
        step(input, weights);
        input += len;
        if input >= inputs {
            turn += 1;
            input = turn;
        }
    }
}
