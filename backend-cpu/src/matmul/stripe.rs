//! How to sum the rows of one register tile exactly, with instructions that have only 16 bits.
//!
//! Without VNNI, an instruction multiplies bytes and adds each adjacent pair of products,
//! saturating at 16 bits. Two facts about the inputs make that both exact and quick:
//!
//! - A pair cannot saturate while its inputs sum to at most 128 in magnitude, and few inputs come
//!   near their row's largest. From every other pair, one input moves to a short list.
//! - While the magnitudes of the inputs that pass through a 16-bit lane add up to at most 255, its
//!   sum fits whatever the weights are. So pairs are added in 16 bits for a *run* of inputs, and
//!   only then widened: two instructions for each product instead of three.

use std::array::from_fn;

use bytemuck::cast;

/// At least the rows of any register tile.
pub(super) const MAX_ROWS: usize = 8;
/// Shorter runs than this, on average, save less than their ends cost.
const WORTHWHILE_QUADS: usize = 4;

/// One number for each pair of one quad of every row.
type Pairs = [i16; 2 * MAX_ROWS];

/// The scales of one register tile's rows, and the plan for summing them.
#[derive(Default)]
pub(super) struct Stripe {
    /// Each row's scale.
    pub scales: [f32; MAX_ROWS],
    /// Where each row's sums start, which undoes the weights' offset.
    pub origins: [i32; MAX_ROWS],
    /// They cover all the quads, unless there are none and each product is widened.
    pub runs: Vec<Run>,
    pub excess: Vec<Excess>,
}

/// Adjacent quads whose sums fit in 16 bits.
pub(super) struct Run {
    pub quads: usize,
    /// Where each row's two 16-bit sums start. The weights' offset makes them wrap round, to no
    /// harm.
    pub origins: [i32; MAX_ROWS],
}

/// A quantised input that was taken out, alone in its quad.
pub(super) struct Excess {
    pub quad: usize,
    pub row: usize,
    pub quants: i32,
}

impl Stripe {
    /// Finds the runs of `quads` and takes out their excess. They are laid out `[quad][row]`, with
    /// [`MAX_ROWS`] more elements of any value.
    #[inline(always)]
    pub(super) fn plan(&mut self, quads: &mut [i32], rows: usize) {
        self.runs.clear();
        self.excess.clear();
        let depth = (quads.len() - MAX_ROWS) / rows;
        let present: [i32; MAX_ROWS] = from_fn(|row| if row < rows { -1 } else { 0 });
        let (mut start, mut sums, mut sizes) = (0, [0; 2 * MAX_ROWS], [0; 2 * MAX_ROWS]);
        let mut quad = 0;
        while quad < depth {
            let quants = &mut quads[quad * rows..][..MAX_ROWS];
            let pairs: Pairs =
                cast::<[i32; MAX_ROWS], _>(from_fn(|row| quants[row] & present[row]));
            let (first, second) = (pairs.map(|pair| pair << 8 >> 8), pairs.map(|pair| pair >> 8));
            let sum: Pairs = from_fn(|lane| first[lane] + second[lane]);
            let grown: Pairs = from_fn(|lane| sizes[lane] + first[lane].abs() + second[lane].abs());
            // A pair whose sum is too large has a size of at least 256 with this added.
            let worst: Pairs = from_fn(|lane| grown[lane] | (sum[lane].abs() + 127));
            if cast::<_, [u64; 4]>(worst).iter().fold(0, |all, part| all | part)
                & !0x00FF_00FF_00FF_00FF
                == 0
            {
                (sums, sizes) = (from_fn(|lane| sums[lane] + sum[lane]), grown);
                quad += 1;
            } else if sum.iter().fold(false, |any, sum| any | (sum.abs() > 128)) {
                self.take_out(quad, &mut quants[..rows]);
            } else {
                self.end_run(quad - start, sums);
                (start, sums, sizes) = (quad, [0; 2 * MAX_ROWS], [0; 2 * MAX_ROWS]);
            }
        }
        self.end_run(depth - start, sums);

        if self.runs.len() * WORTHWHILE_QUADS > depth {
            self.runs.clear();
            return;
        }
        self.origins = [0; MAX_ROWS];
        for &Excess { row, quants, .. } in &self.excess {
            let quant: i32 = cast::<_, [i8; 4]>(quants).into_iter().map(i32::from).sum();
            self.origins[row] -= 128 * quant;
        }
    }

    #[inline(always)]
    fn end_run(&mut self, quads: usize, sums: Pairs) {
        self.runs.push(Run { quads, origins: cast(sums.map(|sum| sum.wrapping_mul(-128))) });
    }

    /// Moves the larger input out of each pair that could saturate.
    #[inline(never)]
    fn take_out(&mut self, quad: usize, rows: &mut [i32]) {
        for (row, quants) in bytemuck::cast_slice_mut::<_, [i8; 4]>(rows).iter_mut().enumerate() {
            for pair in [0, 2] {
                let [first, second] = [quants[pair], quants[pair + 1]].map(i16::from);
                if (first + second).abs() > 128 {
                    let (larger, mut moved) =
                        (pair + usize::from(second.abs() > first.abs()), [0; 4]);
                    moved[larger] = std::mem::take(&mut quants[larger]);
                    self.excess.push(Excess { quad, row, quants: cast::<[i8; 4], _>(moved) });
                }
            }
        }
    }
}
