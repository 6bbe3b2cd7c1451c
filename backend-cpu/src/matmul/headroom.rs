//! How large the inputs of a run may be, given a matrix's own weights.
//!
//! By the Cauchy-Schwarz inequality, a 16-bit sum fits while the squares of its inputs add up to at
//! most 32767² over the like total of its weights. That allows runs about twice as long as a bound
//! which holds for any weights.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::int8::Quad;
use super::load_panel;
use super::stripe::{RUN_LENGTHS, STEP};
use crate::simd::Simd;
use crate::threads::Workers;

/// For the two 16-bit lanes of one run, the most that their inputs' squares may add up to.
pub(super) type Limit = [u16; 2];

/// The runs of every length in a row of so many `quads`. Their limits lie in that order.
pub(super) fn count(quads: usize) -> usize {
    RUN_LENGTHS.iter().map(|len| quads.div_ceil(len * STEP)).sum()
}

/// Fills `limits` from all the `panels` of a matrix, which are `quads` deep.
pub(super) fn measure<S: Simd>(
    s: S,
    workers: &mut Workers<'_>,
    panels: &[Quad],
    quads: usize,
    limits: &mut [Limit],
) {
    /// The panels of a task.
    const PANELS: usize = 16;
    let most = Vec::from_iter(limits.iter().map(|_| [0, 0].map(AtomicU32::new)));
    workers.each_item(panels.chunks(PANELS * quads * S::PANEL), |panels, scratch| {
        let [steps, lanes] =
            scratch.split([quads / STEP * 2 * S::PANEL, 2 * most.len() * S::LANES]);
        lanes.fill(0.0);
        for panel in panels.chunks(quads * S::PANEL) {
            enter!(s, raise(s, panel, steps, lanes));
        }
        for (most, lanes) in most.as_flattened().iter().zip(lanes.chunks(S::LANES)) {
            most.fetch_max(lanes.iter().fold(0.0, |most: f32, &x| most.max(x)) as u32, Relaxed);
        }
    });
    for (limit, most) in limits.as_flattened_mut().iter_mut().zip(most.as_flattened()) {
        // A total of the inputs' squares that has saturated must exceed any limit.
        *limit = (32767 * 32767 / most.load(Relaxed).max(1)).min(u32::from(u16::MAX - 1)) as u16;
    }
}

/// Raises the `lanes` of each run to the totals of the squares of one `panel`'s weights. Those are
/// whole numbers below 2²⁴, and so exact.
#[inline(always)]
fn raise<S: Simd>(s: S, panel: &[Quad], steps: &mut [f32], lanes: &mut [f32]) {
    let len = 2 * S::PANEL;
    let steps = &mut steps[..panel.len() / S::PANEL / STEP * len];
    for (quads, squares) in panel.chunks_exact(STEP * S::PANEL).zip(steps.chunks_exact_mut(len)) {
        let quads = [load_panel(s, quads), load_panel(s, &quads[S::PANEL..])];
        for half in 0..2 {
            for v in 0..S::VECTORS {
                let mut sum = s.splat(0.0);
                for (quad, byte) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                    let byte = s.shift_right(quads[quad][v], 16 * half as i32 + 8 * byte);
                    let weight = s.sub(s.to_floats(s.and(byte, s.splat_int(0xFF))), s.splat(128.0));
                    sum = s.mul_add(weight, weight, sum);
                }
                s.store(sum, &mut squares[half * S::PANEL + v * S::LANES..][..S::LANES]);
            }
        }
    }
    let mut lanes = lanes.chunks_exact_mut(2 * S::LANES);
    for run_len in RUN_LENGTHS {
        for (run, lanes) in steps.chunks(run_len * len).zip(&mut lanes) {
            for (half, lanes) in lanes.chunks_exact_mut(S::LANES).enumerate() {
                let mut most = s.load(lanes);
                for at in (0..S::VECTORS).map(|v| half * S::PANEL + v * S::LANES) {
                    let mut sum = s.splat(0.0);
                    for step in run.chunks_exact(len) {
                        sum = s.add(sum, s.load(&step[at..][..S::LANES]));
                    }
                    most = s.max(sum, most);
                }
                s.store(most, lanes);
            }
        }
    }
}
