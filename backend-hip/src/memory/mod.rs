//! Device memory, by how long it lives: weights, states, and the workspace of a run.

mod download;
mod heap;
mod states;
mod weights;
mod workspace;

pub(crate) use heap::Heap;
pub(crate) use states::{CacheLayout, States};
pub(crate) use weights::{Stored, Weights};
pub(crate) use workspace::Workspace;

use crate::kernels::OCTET;
use crate::platform::Address;
use crate::precision::Precision;

/// Every array starts at a multiple of these bytes, which lets BLAS choose its fastest kernels.
pub(crate) const ALIGNMENT: usize = 256;

/// Where the rows of a matrix lie in device memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Matrix {
    pub address: Address,
    /// The numbers from one row to the next.
    pub stride: usize,
    pub precision: Precision,
}

impl Matrix {
    /// The stride that keeps rows of `width` aligned.
    pub(crate) fn padded(width: usize) -> usize {
        width.next_multiple_of(OCTET)
    }

    /// Whether each `width` columns of every row are whole, aligned chunks of 16 bytes.
    pub(crate) fn is_in_chunks(self, width: usize) -> bool {
        let size = self.precision.size();
        [self.address.0 as usize, self.stride * size, width * size]
            .iter()
            .all(|bytes| bytes % 16 == 0)
    }

    /// The rows from `first` on.
    pub(crate) fn skip_rows(self, first: usize) -> Self {
        self.skip(first * self.stride)
    }

    /// The same rows, without their first `columns`.
    pub(crate) fn skip(self, columns: usize) -> Self {
        Self { address: self.address.plus(columns * self.precision.size()), ..self }
    }
}
