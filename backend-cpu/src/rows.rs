//! The small ops that need no vector code of their own.

use latimer_engine_core::graph::Pooling;

use crate::view::View;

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
