//! What the platform's calls take: addresses, matrices, grids and matmuls.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use bytemuck::{Pod, Zeroable};

use crate::kernels::OCTET;
use crate::precision::Precision;

/// A place in device memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Address(pub u64);

impl Address {
    pub(crate) const NULL: Self = Self(0);

    pub(crate) fn plus(self, bytes: usize) -> Self {
        Self(self.0 + bytes as u64)
    }

    /// As a vendor's functions take it.
    pub(super) fn pointer(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.0 as usize)
    }
}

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

/// The threads of a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub blocks: [u32; 3],
    pub threads: u32,
    /// Whether its blocks may take their places while the last kernel still runs, on a card that
    /// allows it. That hides the launch, but crowds them on whichever multiprocessors are free
    /// first.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "no AMD card allows it"))]
    pub early: bool,
}

impl Grid {
    /// A count beyond 32 bits becomes one that every driver refuses.
    pub(crate) fn new(blocks: [usize; 3], threads: usize) -> Self {
        let narrow = |count| u32::try_from(count).unwrap_or(u32::MAX);
        Self { blocks: blocks.map(narrow), threads: narrow(threads), early: true }
    }
}

/// `y = x * transpose(weight)`, for each of some groups. A group has `inputs` adjacent columns of
/// `x`, and `outputs` adjacent rows of `weight` and columns of `y`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Matmul {
    pub x: Matrix,
    /// In the format of `x`.
    pub weight: Matrix,
    /// In that format, or in floats.
    pub y: Matrix,
    pub rows: usize,
    pub inputs: usize,
    pub outputs: usize,
    pub groups: usize,
}

impl Matmul {
    /// The product of some of its rows.
    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        let (x, y) = (self.x.skip_rows(rows.start), self.y.skip_rows(rows.start));
        Self { x, y, rows: rows.len(), ..*self }
    }
}
