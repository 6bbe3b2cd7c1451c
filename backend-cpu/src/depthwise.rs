//! Depthwise convolutions. Channels are adjacent, so a vector's lanes are channels.

use std::ops::Range;

use latimer_engine_core::graph::Conv2d;

use crate::epilogue::Epilogue;
use crate::simd::Simd;
use crate::threads::{Workers, cuts};
use crate::view::View;

/// About how many results a task has.
const TASK: usize = 32 << 10;
/// The vectors of sums that are kept in registers.
const VECTORS: usize = 8;

/// One tap's inputs and weights. A single input serves every channel.
type Tap<'a> = (&'a [f32], &'a [f32]);

/// One sequence's convolution, with its operands resolved.
pub(crate) struct Convolution<'a> {
    pub x: View<'a>,
    pub filter: View<'a>,
    pub conv: &'a Conv2d,
    pub epilogue: &'a Epilogue<'a>,
}

impl Convolution<'_> {
    /// Fills `rows` of `out`.
    pub(crate) fn run<S: Simd>(
        &self,
        s: S,
        workers: &mut Workers<'_>,
        rows: Range<usize>,
        out: &mut [f32],
    ) {
        let (channels, width) = (self.filter.cols(), self.conv.output_bins() * self.filter.cols());
        let cuts = Vec::from_iter(cuts(rows.clone(), TASK.div_ceil(width)));
        workers.each_tile(out, width, &cuts, width, &|mut tile, scratch| {
            let ([sums], mut taps) = (scratch.split([channels]), Vec::new());
            enter!(s, {
                for row in tile.rows() {
                    for (bin, out) in tile.row(row).chunks_exact_mut(channels).enumerate() {
                        self.find_taps(row - rows.start, bin, &mut taps);
                        if self.x.cols() == self.conv.bins {
                            add_up::<S, true>(s, &taps, sums);
                        } else {
                            add_up::<S, false>(s, &taps, sums);
                        }
                        self.epilogue.apply(s, sums, (row, bin * channels), &[], out);
                    }
                }
            });
        });
    }

    /// Lists the taps of an output's `row` and `bin` that do not lie in the padding.
    fn find_taps<'a>(&'a self, row: usize, bin: usize, taps: &mut Vec<Tap<'a>>) {
        let Conv2d { time, frequency, bins, .. } = *self.conv;
        let inputs = self.x.cols() / bins;
        taps.clear();
        for down in 0..time.taps {
            let Some(source) = time.source(row, down, self.x.rows()) else { continue };
            for across in 0..frequency.taps {
                if let Some(bin) = frequency.source(bin, across, bins) {
                    let x = &self.x.row(source)[bin * inputs..][..inputs];
                    taps.push((x, self.filter.row(down * frequency.taps + across)));
                }
            }
        }
    }
}

/// With `SHARED`, each tap has a single input.
#[inline(always)]
fn add_up<S: Simd, const SHARED: bool>(s: S, taps: &[Tap<'_>], sums: &mut [f32]) {
    let (block, len) = (VECTORS * S::LANES, sums.len());
    for left in (0..len / block).map(|index| index * block) {
        let mut totals = [s.splat(0.0); VECTORS];
        for &(x, weights) in taps {
            let (x, weights) =
                (if SHARED { x } else { &x[left..][..block] }, &weights[left..][..block]);
            for (v, total) in totals.iter_mut().enumerate() {
                let x = if SHARED { s.splat(x[0]) } else { s.load(&x[v * S::LANES..]) };
                *total = s.mul_add(x, s.load(&weights[v * S::LANES..]), *total);
            }
        }
        for (total, sums) in totals.into_iter().zip(sums[left..].chunks_exact_mut(S::LANES)) {
            s.store(total, sums);
        }
    }
    for left in (len - len % block..len).step_by(S::LANES) {
        let mut total = s.splat(0.0);
        for &(x, weights) in taps {
            let x = if SHARED { s.splat(x[0]) } else { s.load(&x[left..]) };
            total = s.mul_add(x, s.load(&weights[left..]), total);
        }
        s.store(total, &mut sums[left..]);
    }
}
