//! Bounds the work of one launch by the card's size.
//!
//! Windows resets a card that takes two seconds to yield, and a card is sure to yield only between
//! launches. So a large matmul runs as slices of its rows, and attention as slices of its tasks.

use std::ops::Range;

use crate::platform::CardInfo;
use crate::precision::Precision;

/// A compute unit has 64 lanes. At 1 GHz and a tenth of their peak, they do these in 0.17 s.
const MULTIPLY_ADDS_PER_UNIT: usize = 1 << 30;
/// The slowest matrix instructions, those of RDNA 3, do this many times as much in a cycle.
const MATRIX_SPEEDUP: usize = 4;

/// The most multiply-adds in one launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LaunchLimit(pub usize);

impl LaunchLimit {
    pub(crate) fn of(card: &CardInfo, precision: Precision) -> Self {
        let uses_matrices = card.has_matrix_instructions && precision != Precision::F32;
        let speedup = if uses_matrices { MATRIX_SPEEDUP } else { 1 };
        Self(card.compute_units * speedup * MULTIPLY_ADDS_PER_UNIT)
    }

    /// How many of `count` items one launch takes, if each costs `multiply_adds`. Unless that is
    /// all of them it is a power of two, which fills whole tiles and seldom changes between steps.
    pub(crate) fn per_launch(self, count: usize, multiply_adds: usize) -> usize {
        match self.0 / multiply_adds.max(1) {
            fitting if fitting >= count => count,
            fitting => 1 << fitting.max(1).ilog2(),
        }
    }
}

/// `0..count` in consecutive ranges of up to `size`.
pub(crate) fn slices(count: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(size.max(1)).map(move |first| first..count.min(first + size))
}
