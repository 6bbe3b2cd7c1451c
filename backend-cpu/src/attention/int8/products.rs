//! The register tiles of quantised attention's two matmuls.

use super::groups::Part;
use super::{GROUP, Query, Weights};
use crate::attention::KEYS;
use crate::matmul::{Totals, load_panel};
use crate::simd::{MAX_VECTORS, Simd, unrolled};
use crate::view::View;

/// The quads in one turn of the innermost loop.
const STEP: usize = 2;

/// Writes the scores of `ROWS` queries on a group of `keys` to rows that lie [`KEYS`] apart.
#[inline(always)]
pub(super) fn score_tile<S: Simd, const ROWS: usize>(
    s: S,
    queries: View<'_>,
    quantised: &[Query],
    keys: Part<'_>,
    scores: &mut [f32],
) {
    assert!(ROWS <= S::INT_ROWS);
    let (quantised, scores) = (&quantised[..ROWS], &mut scores[..(ROWS - 1) * KEYS + GROUP]);
    s.prefetch_ahead(keys.mean, keys.ahead);
    s.prefetch_ahead(keys.scales, keys.ahead);
    let (mut lanes, mut of_mean) = ([s.splat(0.0); ROWS], [0.0; ROWS]);
    for (left, mean) in (0..).step_by(GROUP).zip(keys.mean.chunks_exact(GROUP)) {
        for (row, lanes) in lanes.iter_mut().enumerate() {
            let query = &queries.row(row)[left..][..GROUP];
            for at in (0..GROUP / S::LANES).map(|v| v * S::LANES) {
                *lanes = s.mul_add(s.load(&query[at..]), s.load_halves(&mean[at..]), *lanes);
            }
        }
    }
    for row in 0..ROWS {
        of_mean[row] = s.sum_lanes(lanes[row]);
    }

    let (len, scales) = (keys.mean.len() / 4 * S::PANEL, &keys.scales[..GROUP]);
    for panel in 0..GROUP / S::PANEL {
        let mut sums = [[s.splat_int(0); MAX_VECTORS]; ROWS];
        for row in 0..ROWS {
            sums[row][..S::VECTORS].fill(s.splat_int(quantised[row].origin));
        }
        let steps = keys.quads[panel * len..][..len].chunks_exact(STEP * S::PANEL);
        for (step, quads) in (0..super::MAX_DIM / 4 / STEP).zip(steps) {
            s.prefetch_ahead(quads, keys.ahead);
            inlined!(add::<S, ROWS, true>(s, quads, &mut sums), |row, quad| quantised[row].quads
                [step * STEP + quad]);
        }
        inlined!(unrolled(S::VECTORS), |v| {
            let left = panel * S::PANEL + v * S::LANES;
            let scales = s.load_halves(&scales[left..]);
            inlined!(unrolled(ROWS), |row| {
                let sum = s.mul(s.bounded_to_floats(sums[row][v]), scales);
                let score = s.mul_add(sum, s.splat(quantised[row].scale), s.splat(of_mean[row]));
                s.store(score, &mut scores[row * KEYS + left..][..S::LANES]);
            });
        });
    }
}

/// Adds a group of `values`, times the `weights` of `ROWS` queries, to their rows of `out`.
#[inline(always)]
pub(super) fn mix_tile<S: Simd, const ROWS: usize>(
    s: S,
    weights: &[Weights],
    values: Part<'_>,
    out: &mut [f32],
) {
    assert!(ROWS <= S::INT_ROWS);
    let (weights, width) = (&weights[..ROWS], values.mean.len());
    s.prefetch_ahead(values.mean, values.ahead);
    s.prefetch_ahead(values.scales, values.ahead);
    // If the compiler unrolls the steps, it keeps every weight for the next panel, and spills.
    let steps = std::hint::black_box(usize::MAX).min(GROUP / 4 / STEP);
    for (panel, quads) in values.quads.chunks_exact(GROUP / 4 * S::PANEL).enumerate() {
        let mut sums = [[s.splat_int(0); MAX_VECTORS]; ROWS];
        for (step, quads) in (0..steps).zip(quads.chunks_exact(STEP * S::PANEL)) {
            s.prefetch_ahead(quads, values.ahead);
            inlined!(add::<S, ROWS, false>(s, quads, &mut sums), |row, quad| weights[row].quads
                [step * STEP + quad]);
        }
        let left = panel * S::PANEL;
        let (scales, mean) = (&values.scales[left..][..S::PANEL], &values.mean[left..][..S::PANEL]);
        inlined!(unrolled(ROWS), |row| {
            let out = &mut out[row * width + left..][..S::PANEL];
            for (v, at) in (0..S::VECTORS).map(|v| (v, v * S::LANES)) {
                let sum = s.mul(s.bounded_to_floats(sums[row][v]), s.load_halves(&scales[at..]));
                let total = s.mul_add(sum, s.splat(weights[row].scale), s.load(&out[at..]));
                let total = s.mul_add(s.splat(weights[row].sum), s.load_halves(&mean[at..]), total);
                s.store(total, &mut out[at..]);
            }
        });
    }
}

/// Adds one step of a panel times the rows, of which `quad_of` gives each quad. x86 needs one operand
/// unsigned, and that is the panel if it has `KEYS`.
#[inline(always)]
fn add<S: Simd, const ROWS: usize, const KEYS: bool>(
    s: S,
    panel: &[[u8; 4]],
    sums: &mut Totals<S, ROWS>,
    quad_of: impl Fn(usize, usize) -> i32,
) {
    for quad in 0..STEP {
        let vectors = load_panel(s, &panel[quad * S::PANEL..]);
        for (row, sums) in sums.iter_mut().enumerate() {
            let x = s.splat_row(quad_of(row, quad));
            let (unsigned, signed) = if KEYS { (vectors, x) } else { (x, vectors) };
            s.dot_bounded(sums, unsigned, signed);
        }
    }
}
