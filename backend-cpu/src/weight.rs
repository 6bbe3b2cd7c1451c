//! A loaded tensor, in the form that its role calls for.

use latimer_engine_core::Result;
use latimer_engine_core::backend::{ComputeType, Role};
use latimer_engine_core::tensor::Tensor;

use crate::budget::Reservation;
use crate::product::{FloatPanels, Int8Panels};
use crate::simd::Simd;
use crate::slab::Slab;
use crate::team::Team;

pub(crate) enum Loaded<S> {
    /// Row-major.
    Table {
        values: Vec<f32>,
        _reservation: Reservation,
    },
    Float(FloatPanels<S>),
    Int8(Int8Panels<S>),
}

impl<S: Simd> Loaded<S> {
    pub(crate) fn new(
        s: S,
        team: &mut Team,
        slab: &mut Slab,
        tensor: &Tensor,
        role: Role,
        compute_type: ComputeType,
    ) -> Result<Self> {
        match (role, compute_type) {
            (Role::Table, _) => {
                let bytes = tensor.shape().iter().product::<usize>() * size_of::<f32>();
                let _reservation = slab.budget().reserve(bytes)?;
                Ok(Self::Table { values: tensor.to_vec(), _reservation })
            }
            (Role::Matrix, ComputeType::Int8) => {
                team.work(|crew| Int8Panels::pack(s, crew, slab, tensor)).map(Self::Int8)
            }
            (Role::Matrix | Role::Filter, _) => {
                team.work(|crew| FloatPanels::pack(crew, slab, tensor)).map(Self::Float)
            }
        }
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
