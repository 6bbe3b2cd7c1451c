//! Exact products of 8-bit integers. A panel is laid out `[quad of inputs][output][4]`.
//!
//! x86's instructions multiply unsigned by signed bytes, so there weights are raised by 128, and each
//! sum starts 128 times its inputs lower.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use latimer_engine_core::Result;
use latimer_engine_core::tensor::Tensor;

use super::quantiser::Quantised;
use super::stripe::{Excess, MAX_ROWS, Stripe};
use super::{Sums, each_input, each_input_in_streams, with_rows};
use crate::simd::{MAX_VECTORS, Simd};
use crate::slab::{Piece, Slab};
use crate::team::Crew;

/// Four adjacent inputs' raised weights for one output.
type Quad = [u8; 4];

/// A packed matrix.
pub(crate) struct Int8Panels<S> {
    levels: Piece<Quad>,
    /// The value of one level, for each output of every panel.
    steps: Vec<f32>,
    quads: usize,
    outputs: usize,
    layout: PhantomData<S>,
}

impl<S: Simd> Int8Panels<S> {
    pub(crate) fn pack(
        s: S,
        crew: &mut Crew<'_>,
        slab: &mut Slab,
        tensor: &Tensor,
    ) -> Result<Self> {
        let (outputs, inputs) = (tensor.rows(), tensor.cols());
        let quads = inputs.div_ceil(4);
        let mut steps = vec![0.0; outputs.next_multiple_of(S::PANEL)];
        let mut levels = slab.zeroed::<Quad>(steps.len() * quads)?;
        let panels = levels.chunks_mut(S::PANEL * quads).zip(steps.chunks_mut(S::PANEL));
        crew.each_item(panels.enumerate(), |(panel, (levels, steps)), scratch| {
            let [floats, row] = scratch.split([inputs, quads]);
            let row: &mut [i8] = cast_slice_mut(row);
            row.fill(0);
            s.enter(
                #[inline(always)]
                || {
                    for (column, output) in (panel * S::PANEL..outputs).take(S::PANEL).enumerate() {
                        steps[column] = tensor.read_row_int8(output, floats, &mut row[..inputs]);
                        for (levels, quad) in
                            levels.chunks_exact_mut(S::PANEL).zip(cast_slice::<_, u32>(row))
                        {
                            levels[column] =
                                (quad ^ u32::from_ne_bytes([S::RAISE; 4])).to_ne_bytes();
                        }
                    }
                },
            );
        });
        Ok(Self { levels, steps, quads, outputs, layout: PhantomData })
    }

    pub(crate) fn outputs(&self) -> usize {
        self.outputs
    }

    /// The levels of one output, perhaps followed by zeros, and the value of one.
    pub(crate) fn row(&self, output: usize) -> (impl Iterator<Item = i8>, f32) {
        let quads = self.levels(output / S::PANEL).chunks_exact(S::PANEL);
        let raised = quads.flat_map(move |quads| quads[output % S::PANEL]);
        (raised.map(|level| (level ^ S::RAISE).cast_signed()), self.steps[output])
    }

    /// Unpacks the weights of one output.
    pub(crate) fn read_row(&self, output: usize, out: &mut [f32]) {
        let (levels, step) = self.row(output);
        out.iter_mut().zip(levels).for_each(|(out, level)| *out = f32::from(level) * step);
    }

    /// Writes the product of some `rows` of `x` and some `panels` to `sums`.
    pub(super) fn multiply(
        &self,
        s: S,
        x: Quantised<'_>,
        rows: Range<usize>,
        panels: Range<usize>,
        sums: Sums<'_>,
    ) {
        // Few rows wait for memory. With both loops in one function, the compiler spills sums.
        if !S::SATURATES && rows.len() <= 2 * S::INT_ROWS {
            self.sweep::<true>(s, x, rows, panels, sums);
        } else {
            self.sweep::<false>(s, x, rows, panels, sums);
        }
    }

    /// The same, reading each panel in several `STREAMS` or straight through.
    fn sweep<const STREAMS: bool>(
        &self,
        s: S,
        x: Quantised<'_>,
        rows: Range<usize>,
        panels: Range<usize>,
        sums: Sums<'_>,
    ) {
        s.enter(
            #[inline(always)]
            || {
                for (left, panel) in (0..).step_by(S::PANEL).zip(panels) {
                    let (levels, steps) =
                        (self.levels(panel), &self.steps[panel * S::PANEL..][..S::PANEL]);
                    for (index, (count, quads, stripe)) in x.stripes::<S>(rows.clone()).enumerate()
                    {
                        let fetch = match index {
                            _ if STREAMS => Fetch::InStreams,
                            0 => Fetch::Ahead,
                            _ => Fetch::Cached,
                        };
                        let operands = Operands { quads, stripe, levels, fetch };
                        let out = &mut sums.values[index * S::INT_ROWS * sums.stride + left..];
                        with_rows!(count, tile::<S>(s, operands, steps, out, sums.stride));
                    }
                }
            },
        );
    }

    fn levels(&self, panel: usize) -> &[Quad] {
        &self.levels[panel * S::PANEL * self.quads..][..S::PANEL * self.quads]
    }
}

/// What one register tile reads.
#[derive(Clone, Copy)]
struct Operands<'a> {
    quads: &'a [i32],
    stripe: &'a Stripe,
    levels: &'a [Quad],
    fetch: Fetch,
}

/// How a tile gets its panel. Only the first to read one has to fetch it.
#[derive(Clone, Copy, PartialEq)]
enum Fetch {
    Cached,
    Ahead,
    InStreams,
}

type Totals<S, const ROWS: usize> = [[<S as Simd>::Ints; MAX_VECTORS]; ROWS];

/// Writes one register tile's results to rows of `out` that lie `stride` apart.
#[inline(always)]
fn tile<S: Simd, const ROWS: usize>(
    s: S,
    operands: Operands<'_>,
    steps: &[f32],
    out: &mut [f32],
    stride: usize,
) {
    let Operands { quads, stripe, levels, fetch } = operands;
    assert!(ROWS <= S::INT_ROWS && quads.len() >= levels.len() / S::PANEL * S::INT_ROWS);
    let (mut totals, mut quads) = (splat::<S, ROWS>(s, &stripe.origins), quads.as_ptr());
    // There are no registers for these, and the compiler would keep two copies in memory.
    let totals = if S::SATURATES { std::hint::black_box(&mut totals) } else { &mut totals };
    if S::SATURATES && !stripe.runs.is_empty() {
        let mut rest = levels;
        for run in &stripe.runs {
            let levels;
            (levels, rest) = rest.split_at(run.quads * S::PANEL);
            let mut short = splat::<S, ROWS>(s, &run.origins);
            // SAFETY: runs divide the panel, for all of which the assertion found inputs.
            unsafe { add::<S, ROWS, true>(s, &mut quads, levels, fetch, &mut short) };
            for row in 0..ROWS {
                for v in 0..S::VECTORS {
                    totals[row][v] = s.widen(totals[row][v], short[row][v]);
                }
            }
        }
    } else {
        let mut copy = splat::<S, ROWS>(s, &stripe.origins);
        // SAFETY: the assertion found inputs for the whole panel.
        unsafe { add::<S, ROWS, false>(s, &mut quads, levels, fetch, &mut copy) };
        for row in 0..ROWS {
            for v in 0..S::VECTORS {
                totals[row][v] = copy[row][v];
            }
        }
    }
    if S::SATURATES {
        for &Excess { quad, row, levels: inputs } in &stripe.excess {
            let weights = load(s, &levels[quad * S::PANEL..][..S::PANEL]);
            for v in 0..S::VECTORS {
                totals[row][v] = s.dot(totals[row][v], weights[v], s.splat_int(inputs));
            }
        }
    }

    for row in 0..ROWS {
        let out = &mut out[row * stride..][..S::PANEL];
        for v in 0..S::VECTORS {
            let step = s.mul(s.splat(stripe.steps[row]), s.load(&steps[v * S::LANES..]));
            s.store(s.mul(s.to_floats(totals[row][v]), step), &mut out[v * S::LANES..]);
        }
    }
}

/// Adds the products of `levels` and the next `quads` to `sums`, which may be `SHORT` ones. Only
/// where sums saturate is it called again, and has to move `quads` on.
///
/// # Safety
///
/// `quads` must have a stripe's inputs for each quad of `levels`, and the stripe at least `ROWS`.
#[inline(always)]
unsafe fn add<S: Simd, const ROWS: usize, const SHORT: bool>(
    s: S,
    quads: &mut *const i32,
    levels: &[Quad],
    fetch: Fetch,
    sums: &mut Totals<S, ROWS>,
) {
    if fetch == Fetch::InStreams {
        let start = *quads;
        return each_input_in_streams(
            s,
            levels,
            #[inline(always)]
            // SAFETY: the caller's promise.
            |quad, levels| unsafe {
                add_quad::<S, ROWS, SHORT>(s, start.add(quad * S::INT_ROWS), levels, sums)
            },
        );
    }
    each_input(
        s,
        levels,
        fetch == Fetch::Ahead,
        #[inline(always)]
        |_, levels| {
            // SAFETY: the caller's promise.
            unsafe { add_quad::<S, ROWS, SHORT>(s, *quads, levels, sums) };
            *quads = quads.wrapping_add(S::INT_ROWS);
        },
    );
}

/// # Safety
///
/// `inputs` must have a quad for each of `ROWS`.
#[inline(always)]
unsafe fn add_quad<S: Simd, const ROWS: usize, const SHORT: bool>(
    s: S,
    inputs: *const i32,
    levels: &[Quad],
    sums: &mut Totals<S, ROWS>,
) {
    let weights = load(s, levels);
    for (row, sums) in sums.iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        let x = s.splat_int(unsafe { *inputs.add(row) });
        for v in 0..S::VECTORS {
            sums[v] = match SHORT {
                true => s.dot_short(sums[v], weights[v], x),
                false => s.dot(sums[v], weights[v], x),
            };
        }
    }
}

#[inline(always)]
fn splat<S: Simd, const ROWS: usize>(s: S, origins: &[i32; MAX_ROWS]) -> Totals<S, ROWS> {
    let mut totals = [[s.splat_int(0); MAX_VECTORS]; ROWS];
    for row in 0..ROWS {
        totals[row][..S::VECTORS].fill(s.splat_int(origins[row]));
    }
    totals
}

/// One quad's weights for all the outputs of a panel.
#[inline(always)]
fn load<S: Simd>(s: S, levels: &[Quad]) -> [S::Ints; MAX_VECTORS] {
    let mut vectors = [s.splat_int(0); MAX_VECTORS];
    for (vector, levels) in vectors.iter_mut().zip(levels.chunks_exact(S::LANES)) {
        *vector = s.load_bytes(cast_slice(levels));
    }
    vectors
}
