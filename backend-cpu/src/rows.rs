//! The small ops that need no vector code of their own.

use latimer_engine_core::graph::{Pooling, Rope};

use crate::view::View;

/// Turns every head of `row` by the angles of `position`.
pub(crate) fn rotate(row: &mut [f32], position: usize, rope: &Rope, frequencies: &[f32]) {
    for (pair, frequency) in frequencies.iter().enumerate() {
        let (sin, cos) = (position as f32 * frequency).sin_cos();
        let (sin, cos) = (sin * rope.amplitude, cos * rope.amplitude);
        let (first, second) = rope.columns(pair);
        for head in row.chunks_exact_mut(rope.head_dim) {
            let (x, y) = (head[first], head[second]);
            head[first] = x * cos - y * sin;
            head[second] = y * cos + x * sin;
        }
    }
}

/// Sums up the sequence `x` in one row.
pub(crate) fn pool(x: View<'_>, pooling: Pooling, out: &mut [f32]) {
    out.copy_from_slice(x.row(0));
    if pooling == Pooling::Mean {
        for row in x.iter().skip(1) {
            out.iter_mut().zip(row).for_each(|(sum, x)| *sum += x);
        }
        out.iter_mut().for_each(|sum| *sum /= x.rows() as f32);
    }
}

/// Copies the rows of `x` end to end.
pub(crate) fn copy(x: View<'_>, out: &mut [f32]) {
    for (out, row) in out.chunks_exact_mut(x.cols()).zip(x.iter()) {
        out.copy_from_slice(row);
    }
}
