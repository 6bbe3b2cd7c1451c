//! A loaded tensor, in the form that its role calls for.

use latimer_engine_core::Result;
use latimer_engine_core::tensor::Tensor;

use crate::matmul::{FloatPanels, Int8Matrix, QuantisedMatrix};
use crate::slab::{Packing, Piece, Slab};

pub(crate) enum Loaded {
    /// Row-major.
    Table(Piece<f32>),
    Float(FloatPanels),
    Int8(Box<dyn Int8Matrix>),
    /// In 4 or 16 bits.
    Quantised(Box<dyn QuantisedMatrix>),
}

impl Loaded {
    pub(crate) fn table(slab: &mut Slab, tensor: &Tensor) -> Result<Self> {
        let read = |values: &mut [f32]| {
            let rows = values.chunks_exact_mut(tensor.cols()).enumerate();
            rows.for_each(|(row, out)| tensor.read_row(row, out));
        };
        slab.packed(Packing::Table, tensor, tensor.rows() * tensor.cols(), read).map(Self::Table)
    }

    /// Copies one row to `out`, which is as long as a row.
    pub(crate) fn read_row(&self, row: usize, out: &mut [f32]) {
        match self {
            Self::Table(values) => out.copy_from_slice(&values[row * out.len()..][..out.len()]),
            Self::Float(panels) => panels.read_row(row, out),
            Self::Int8(panels) => panels.read_row(row, out),
            Self::Quantised(panels) => panels.read_row(row, out),
        }
    }
}
