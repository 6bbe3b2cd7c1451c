//! A vendor's library of convolutions, which only some platforms have.

use latimer_engine_core::Result;
use latimer_engine_core::graph::ConvShape;

use super::Address;
use crate::precision::Precision;

/// Convolves one sequence at a time, on its platform's queue. It refuses graph capture.
pub(crate) trait Convolver: Send + Sync {
    /// The bytes of workspace that [`convolve`](Self::convolve) needs.
    fn workspace(&self, problem: &Problem) -> Result<usize>;

    /// Queues a convolution. The first for each problem waits, and may take many seconds.
    fn convolve(&self, problem: &Problem, operands: &Operands) -> Result<()>;
}

/// The sizes of a convolution, which must leave at least one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Problem {
    /// Those of the input.
    pub rows: usize,
    /// The channels of the input, in all groups together.
    pub inputs: usize,
    /// Likewise, of the output.
    pub outputs: usize,
    pub groups: usize,
    pub window: ConvShape,
    pub precision: Precision,
}

/// Arrays with no gaps between their rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operands {
    /// `[row][input]`.
    pub x: Address,
    /// `[output][tap][input of the group]`.
    pub filter: Address,
    /// `[row][output]`, for the bare sums.
    pub y: Address,
    pub workspace: Address,
    pub workspace_bytes: usize,
}
