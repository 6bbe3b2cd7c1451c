//! How to sum the rows of one register tile exactly, with instructions that have only 16 bits.
//!
//! Without VNNI, an instruction multiplies bytes and adds each adjacent pair of products,
//! saturating at 16 bits. Two facts about the inputs make that both exact and quick:
//!
//! - A pair cannot saturate while its inputs sum to at most 128 in magnitude.
//! - While the magnitudes of the inputs that pass through a 16-bit lane add up to at most 255, its
//!   sum fits whatever the weights are. So pairs are added in 16 bits for a *run* of inputs, and
//!   only then widened: two instructions for each product instead of three. A run may also be as
//!   large as the matrix's [`headroom`](super::headroom) allows.
//!
//! Few inputs come near their row's largest. Those that break either limit move to a short list.
//! A stripe's runs all have one length, so that the processor predicts their ends.

use std::array::from_fn;
use std::ops::Range;

use bytemuck::{cast, cast_slice_mut};

use super::headroom::Limit;

/// At least the rows of any register tile.
pub(super) const MAX_ROWS: usize = 8;
/// The quads of inputs in one turn of the innermost loop.
pub(super) const STEP: usize = 2;
/// The lengths that a run may have, in steps.
pub(super) const RUN_LENGTHS: [usize; 10] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32];
const PAIR_LIMIT: i16 = 128;
const RUN_LIMIT: i16 = 255;

/// One number for each 16-bit lane: the first and the second pair of a quad, for every row.
type Lanes = [i16; 2 * MAX_ROWS];

/// The scales of one register tile's rows, and the plan for summing them.
#[derive(Default)]
pub(super) struct Stripe {
    /// Each row's scale.
    pub scales: [f32; MAX_ROWS],
    /// Where each row's sums start, which undoes the weights' offset.
    pub origins: [i32; MAX_ROWS],
    /// The quads in each run but the last.
    pub run_len: usize,
    /// For each run, where each row's two 16-bit sums start. The weights' offset makes them wrap
    /// round, to no harm.
    pub runs: Vec<[i32; MAX_ROWS]>,
    pub excess: Vec<Excess>,
    pub outliers: Vec<Outlier>,
}

/// An input that was not quantised.
pub(super) struct Outlier {
    pub row: usize,
    pub input: usize,
    pub value: f32,
}

/// A quantised input that was taken out, alone in its quad.
pub(super) struct Excess {
    pub quad: usize,
    pub row: usize,
    pub quants: i32,
}

/// Of some inputs in each lane, the sums of themselves, of their magnitudes and of their squares.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Totals {
    sums: Lanes,
    sizes: Lanes,
    /// They saturate.
    squares: [u16; 2 * MAX_ROWS],
}

impl Totals {
    #[inline(always)]
    fn of_quad(quants: &[i32], rows: usize) -> Self {
        let quants = &quants[..MAX_ROWS];
        let present: [i32; MAX_ROWS] = from_fn(|row| if row < rows { -1 } else { 0 });
        let pairs: Lanes = cast::<[i32; MAX_ROWS], _>(from_fn(|row| quants[row] & present[row]));
        let (first, second) = (pairs.map(|pair| pair << 8 >> 8), pairs.map(|pair| pair >> 8));
        Self {
            sums: from_fn(|lane| first[lane] + second[lane]),
            sizes: from_fn(|lane| first[lane].abs() + second[lane].abs()),
            squares: from_fn(|lane| (first[lane].pow(2) + second[lane].pow(2)).cast_unsigned()),
        }
    }

    #[inline(always)]
    fn of_all(parts: &[Self]) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.sums = from_fn(|lane| all.sums[lane] + part.sums[lane]);
            all.sizes = from_fn(|lane| all.sizes[lane] + part.sizes[lane]);
            all.squares = from_fn(|lane| all.squares[lane].saturating_add(part.squares[lane]));
        }
        all
    }

    /// About how many inputs must be taken out of each lane of a run, and zero just if it fits.
    #[inline(always)]
    fn excess(&self, limit: Limit) -> Lanes {
        let limits: [u16; 2 * MAX_ROWS] = cast([cast::<_, u32>(limit); MAX_ROWS]);
        // Such an input has a magnitude of about 64.
        from_fn(|lane| {
            let by_size = ((self.sizes[lane] - RUN_LIMIT).max(0) + 63) >> 6;
            let by_squares =
                self.squares[lane].saturating_sub(limits[lane]).saturating_add(4095) >> 12;
            by_size.min(by_squares.cast_signed())
        })
    }
}

impl Stripe {
    /// Chooses the runs of `quads` and takes out their excess. They are laid out `[quad][row]`, with
    /// [`MAX_ROWS`] more elements of any value. The first rows are `used`, and `steps` is scratch.
    #[inline(always)]
    pub(super) fn plan(
        &mut self,
        quads: &mut [i32],
        rows: usize,
        used: usize,
        limits: &[Limit],
        steps: &mut [Totals],
    ) {
        self.excess.clear();
        for (step, totals) in steps.iter_mut().enumerate() {
            let mut parts = [Totals::default(); STEP];
            for (quad, part) in (step * STEP..).zip(&mut parts) {
                *part = Totals::of_quad(&quads[quad * rows..], rows);
                if exceeds(part.sums.map(i16::abs), PAIR_LIMIT) {
                    self.limit_pairs(quads, rows, quad, part.sums);
                    *part = Totals::of_quad(&quads[quad * rows..], rows);
                }
            }
            *totals = Totals::of_all(&parts);
        }

        let (len, limits) = cheapest_runs(steps, limits, used);
        self.run_len = len * STEP;
        self.runs.clear();
        for ((first, steps), &limit) in
            (0..).step_by(self.run_len).zip(steps.chunks(len)).zip(limits)
        {
            let mut totals = Totals::of_all(steps);
            if exceeds(totals.excess(limit), 0) {
                self.limit_run(quads, rows, first..first + steps.len() * STEP, limit, &mut totals);
            }
            self.runs.push(cast(totals.sums.map(|sum| sum.wrapping_mul(-128))));
        }
        self.origins = [0; MAX_ROWS];
        for &Excess { row, quants, .. } in &self.excess {
            let quant: i32 = cast::<_, [i8; 4]>(quants).into_iter().map(i32::from).sum();
            self.origins[row] -= 128 * quant;
        }
    }

    #[inline(never)]
    fn limit_pairs(&mut self, quads: &mut [i32], rows: usize, quad: usize, sums: Lanes) {
        for lane in (0..2 * rows).filter(|&lane| sums[lane].abs() > PAIR_LIMIT) {
            self.take_largest(quads, rows, quad..quad + 1, lane);
        }
    }

    #[inline(never)]
    fn limit_run(
        &mut self,
        quads: &mut [i32],
        rows: usize,
        run: Range<usize>,
        limit: Limit,
        totals: &mut Totals,
    ) {
        let excess = totals.excess(limit);
        for lane in (0..2 * rows).filter(|&lane| excess[lane] > 0) {
            let (size, squares) = (&mut totals.sizes[lane], &mut totals.squares[lane]);
            while *size > RUN_LIMIT && *squares > limit[lane % 2] {
                let taken = i16::from(self.take_largest(quads, rows, run.clone(), lane));
                totals.sums[lane] -= taken;
                *size -= taken.abs();
                if *squares < u16::MAX {
                    *squares -= taken.pow(2).cast_unsigned();
                }
            }
        }
    }

    /// Moves the largest input of a `lane` within some quads to the excess, and returns it.
    fn take_largest(
        &mut self,
        quads: &mut [i32],
        rows: usize,
        within: Range<usize>,
        lane: usize,
    ) -> i8 {
        let quants: &mut [i8] = cast_slice_mut(quads);
        let mut largest = (0, 0);
        for first in within.map(|quad| 4 * rows * quad + 2 * lane) {
            for at in [first, first + 1] {
                largest = largest.max((quants[at].unsigned_abs(), at));
            }
        }
        let (at, mut moved) = (largest.1, [0; 4]);
        moved[at % 4] = std::mem::take(&mut quants[at]);
        self.excess.push(Excess { quad: at / (4 * rows), row: lane / 2, quants: cast(moved) });
        moved[at % 4]
    }
}

#[inline(always)]
fn exceeds(lanes: Lanes, limit: i16) -> bool {
    lanes.into_iter().fold(false, |any, lane| any | (lane > limit))
}

/// The steps in a run that take the fewest instructions for a tile of `rows`, and the limits of such
/// runs, from among `all`.
#[inline(always)]
fn cheapest_runs<'a>(steps: &[Totals], mut all: &'a [Limit], rows: usize) -> (usize, &'a [Limit]) {
    /// What an input that is taken out costs, with its share of this planning.
    const EXCESS: usize = 24;
    let (end_of_run, mut least, mut best) = (7 * rows + 8, usize::MAX, (1, all));
    for len in RUN_LENGTHS {
        let (limits, mut excess);
        ((limits, all), excess) = (all.split_at(steps.len().div_ceil(len)), [0i16; 2 * MAX_ROWS]);
        for (run, &limit) in steps.chunks(len).zip(limits) {
            let more = Totals::of_all(run).excess(limit);
            excess = from_fn(|lane| excess[lane].saturating_add(more[lane]));
        }
        let excess: usize = excess.into_iter().map(|count| count as usize).sum();
        let cost = end_of_run * limits.len() + EXCESS * excess;
        if cost >= least {
            break;
        }
        (least, best) = (cost, (len, limits));
    }
    best
}
