//! Linear layers and convolutions.
//!
//! Weights are packed at load into *panels* of [`Simd::PANEL`] outputs, each stored input by
//! input, so that a kernel reads one straight through while it keeps a few rows of sums in
//! registers. A task is a band of rows by a run of panels: the band stays in the second-level
//! cache, each panel is fetched once for it, and the epilogue is applied as the sums leave.

mod convolution;
mod float;
mod headroom;
mod int16;
mod int4;
mod int8;
mod quantiser;
mod runs;
mod stripe;

use std::ops::Range;

use latimer_engine_core::Result;
use latimer_engine_core::graph::Weight;

pub(crate) use float::{FloatPanels, multiply};
pub(crate) use int4::Int4Panels;
pub(crate) use int8::{Int8Matrix, Int8Panels, Totals};
pub(crate) use int16::Int16Panels;
pub(crate) use quantiser::Quantiser;

use crate::epilogue::Epilogue;
use crate::simd::{MAX_VECTORS, Simd};
use crate::threads::{Scratch, Tile, Workers, cuts};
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
pub(crate) use with_rows;

/// A packed matrix whose input each task quantises for itself, with the kernels of the instruction
/// set that it is packed for.
pub(crate) trait QuantisedMatrix: Send + Sync {
    /// Unpacks the weights of one output.
    fn read_row(&self, output: usize, out: &mut [f32]);

    /// The words that a quantised row of inputs takes.
    fn row_len(&self) -> usize;

    /// Quantises the rows of `x` into those of `out`.
    fn quantise(&self, x: View<'_>, out: &mut [f32]);

    /// Writes the matmul of the quantised `x` and some `panels` to `sums`.
    fn multiply(&self, x: View<'_>, panels: Range<usize>, sums: Sums<'_>);
}

/// A matrix whose tasks read their input as floats.
#[derive(Clone, Copy)]
pub(crate) enum Panels<'a> {
    Float(&'a FloatPanels),
    Quantised(&'a dyn QuantisedMatrix),
}

impl Panels<'_> {
    /// The words of scratch memory that a task needs for each row, besides its sums.
    fn row_len(self) -> usize {
        match self {
            Self::Float(_) => 0,
            Self::Quantised(matrix) => matrix.row_len(),
        }
    }

    /// Computes `tile` from `x`, which has just its rows. The first output goes to column `origin`.
    fn fill<S: Simd>(
        self,
        s: S,
        x: View<'_>,
        (tile, origin): (&mut Tile<'_>, usize),
        [sums, quantised]: [&mut [f32]; 2],
        epilogue: &Epilogue<'_>,
    ) {
        match self {
            Self::Float(matrix) => {
                fill(s, (tile, origin), sums, epilogue, &|panels, sums| {
                    matrix.multiply(s, x, panels, sums)
                });
            }
            Self::Quantised(matrix) => {
                matrix.quantise(x, quantised);
                let x = View::new(quantised, matrix.row_len());
                fill(s, (tile, origin), sums, epilogue, &|panels, sums| {
                    matrix.multiply(x, panels, sums)
                });
            }
        }
    }
}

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
    pub(crate) fn linear<S: Simd>(self, s: S, weight: Panels<'_>) {
        let (x, epilogue, row_len) = (self.x, self.epilogue, weight.row_len());
        let words = if row_len == 0 { x.cols() } else { row_len };
        self.each_task::<S>(4 * words, &|mut tile, scratch| {
            let scratch = scratch.split([STRIDE, row_len].map(|len| tile.rows().len() * len));
            weight.fill(s, x.slice_rows(tile.rows()), (&mut tile, 0), scratch, epilogue);
        });
    }

    /// With two passes, each row's rounding error is quantised as a second row, and the two
    /// results are added.
    pub(crate) fn int8<S: Simd>(
        self,
        s: S,
        weight: &dyn Int8Matrix,
        quantiser: &mut Quantiser,
    ) -> Result<()> {
        let (epilogue, passes) = (self.epilogue, quantiser::passes(self.weight.rounding));
        let (bytes, x) = (
            passes * self.x.cols(),
            weight.quantise(quantiser, self.workers, self.x, self.weight.rounding)?,
        );
        self.each_task::<S>(bytes, &|mut tile, scratch| {
            let rows = passes * tile.rows().start..passes * tile.rows().end;
            let [sums] = scratch.split([rows.len() * STRIDE]);
            fill(s, (&mut tile, 0), sums, epilogue, &|panels, Sums { values, stride }| {
                let width = panels.len() * S::PANEL;
                weight.multiply(x, rows.clone(), panels, Sums { values, stride });
                for row in 0..rows.len() - rows.len() / passes {
                    let (rounded, rest) = values[2 * row * stride..].split_at_mut(stride);
                    rounded[..width].iter_mut().zip(rest).for_each(|(sum, rest)| *sum += *rest);
                    values.copy_within(2 * row * stride..2 * row * stride + width, row * stride);
                }
            });
        });
        Ok(())
    }

    /// Divides a linear layer whose kernel reads so many `bytes` for each row.
    fn each_task<S: Simd>(self, bytes: usize, task: &(dyn Fn(Tile<'_>, &mut Scratch) + Sync)) {
        let Self { workers, weight, rows, out, .. } = self;
        let cuts = Vec::from_iter(cuts(rows.clone(), band(rows.len(), bytes, workers.threads())));
        // Several tasks for each thread even out their speeds. Few rows are split by columns.
        let columns = (4 * workers.threads()).div_ceil(cuts.len() - 1);
        let cols = weight.rows.div_ceil(columns).min(2 * BLOCK).next_multiple_of(S::PANEL.max(32));
        workers.each_tile(out, weight.rows, &cuts, cols, task);
    }
}

/// The rows of a band, such that `rows` of `bytes` each fall into bands that are nearly equal. If
/// there are enough, each thread gets its own, and so keeps them in its cache from op to op.
fn band(rows: usize, bytes: usize, threads: usize) -> usize {
    let most = (BAND_BYTES / bytes / GRAIN * GRAIN).clamp(GRAIN, BAND_ROWS);
    let shares = if 2 * rows >= 3 * GRAIN * threads { threads } else { 1 };
    rows.div_ceil(rows.div_ceil(most).next_multiple_of(shares)).next_multiple_of(GRAIN)
}

/// Where a matmul writes: the starts of rows that lie `stride` apart.
pub(crate) struct Sums<'a> {
    values: &'a mut [f32],
    stride: usize,
}

/// Writes the matmul of a task's rows with some panels.
type Kernel<'a> = dyn Fn(Range<usize>, Sums<'_>) + 'a;

/// Computes `tile` from the panels that it overlaps, the first of which starts at column `origin`.
fn fill<S: Simd>(
    s: S,
    (tile, origin): (&mut Tile<'_>, usize),
    sums: &mut [f32],
    epilogue: &Epilogue<'_>,
    kernel: &Kernel<'_>,
) {
    let cols = tile.cols().start - origin..tile.cols().end - origin;
    for left in (cols.start / S::PANEL * S::PANEL..cols.end).step_by(BLOCK) {
        let shared = left.max(cols.start)..cols.end.min(left + BLOCK);
        let panels = left / S::PANEL..shared.end.div_ceil(S::PANEL);
        kernel(panels, Sums { values: sums, stride: STRIDE });
        let places = origin + shared.start..origin + shared.end;
        epilogue.finish(s, &sums[shared.start - left..], STRIDE, places, tile);
    }
}

/// Pairs each panel of the first half with one of the second, to be read as two streams. With an odd
/// number, the last is paired with itself.
#[inline(always)]
fn twins(panels: Range<usize>) -> impl Iterator<Item = [usize; 2]> {
    let half = panels.len() / 2;
    let last = (panels.len() % 2 == 1).then(|| [panels.end - 1; 2]);
    (panels.start..panels.start + half).map(move |first| [first, first + half]).chain(last)
}

/// One word for each output of a panel, as vectors.
#[inline(always)]
pub(crate) fn load_panel<S: Simd>(s: S, words: &[[u8; 4]]) -> [S::Ints; MAX_VECTORS] {
    let mut vectors = [s.splat_int(0); MAX_VECTORS];
    for (vector, words) in vectors.iter_mut().zip(words[..S::PANEL].chunks_exact(S::LANES)) {
        *vector = s.load_bytes(words.as_flattened());
    }
    vectors
}

/// Where each of a register tile's rows starts.
#[inline(always)]
fn rows_of<const ROWS: usize>(x: View<'_>) -> [*const f32; ROWS] {
    // If the compiler sees that they are evenly spaced, it adds up the stride anew for each input.
    std::hint::black_box(std::array::from_fn(|row| x.row(row).as_ptr()))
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
        s.prefetch_ahead(weights, S::PREFETCH_BYTES);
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
        s.prefetch_ahead(weights, S::PREFETCH_BYTES / 2);
        step(input, weights);
        input += len;
        if input >= inputs {
            turn += 1;
            input = turn;
        }
    }
}
