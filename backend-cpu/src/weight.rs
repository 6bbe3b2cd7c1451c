//! A loaded tensor, in the form that its role calls for.

use latimer_engine_core::Result;
use latimer_engine_core::tensor::Tensor;

use crate::budget::{Budget, Reservation};
use crate::matmul::{FloatPanels, Int8Matrix};

pub(crate) enum Loaded {
    /// Row-major.
    Table {
        values: Vec<f32>,
        _reservation: Reservation,
    },
    Float(FloatPanels),
    Int8(Box<dyn Int8Matrix>),
}

impl Loaded {
    pub(crate) fn table(budget: &Budget, tensor: &Tensor) -> Result<Self> {
        let _reservation = budget.reserve(tensor.rows() * tensor.cols() * size_of::<f32>())?;
        Ok(Self::Table { values: tensor.to_vec(), _reservation })
    }

    /// Copies one row to `out`, which is as long as a row.
    pub(crate) fn read_row(&self, row: usize, out: &mut [f32]) {
        match self {
            Self::Table { values, .. } => {
                out.copy_from_slice(&values[row * out.len()..][..out.len()])
            }
            Self::Float(panels) => panels.read_row(row, out),
            Self::Int8(panels) => panels.read_row(row, out),
        }
    }
}
