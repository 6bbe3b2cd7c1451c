//! The kernels of one instruction set, behind a trait object so that all above them is compiled
//! once.

use latimer_engine_core::Result;
use latimer_engine_core::graph::Node;
use latimer_engine_core::tensor::Tensor;

use crate::instruction_set::WithSimd;
use crate::matmul::{Int8Matrix, Int8Panels};
use crate::run::{Operands, Run};
use crate::simd::Simd;
use crate::slab::Slab;
use crate::threads::Workers;

/// Some constants of a [`Simd`].
#[derive(Clone, Copy)]
pub(crate) struct Tiling {
    pub panel: usize,
    pub float_rows: usize,
    pub int_rows: usize,
    pub saturates: bool,
}

pub(crate) trait Kernels: Send {
    fn tiling(&self) -> Tiling;

    fn pack_int8(
        &self,
        workers: &mut Workers<'_>,
        slab: &mut Slab,
        tensor: &Tensor,
    ) -> Result<Box<dyn Int8Matrix>>;

    /// Computes `node` into `out`.
    fn run(&self, run: &mut Run, node: &Node, operands: &Operands, out: &mut [f32]) -> Result<()>;
}

impl<S: Simd> Kernels for S {
    fn tiling(&self) -> Tiling {
        let (float_rows, int_rows) = (S::FLOAT_ROWS, S::INT_ROWS);
        Tiling { panel: S::PANEL, float_rows, int_rows, saturates: S::SATURATES }
    }

    fn pack_int8(
        &self,
        workers: &mut Workers<'_>,
        slab: &mut Slab,
        tensor: &Tensor,
    ) -> Result<Box<dyn Int8Matrix>> {
        Ok(Box::new(Int8Panels::pack(*self, workers, slab, tensor)?))
    }

    fn run(&self, run: &mut Run, node: &Node, operands: &Operands, out: &mut [f32]) -> Result<()> {
        run.node(self.base(), node, operands, out)
    }
}

/// Boxes the kernels of whichever instruction set is chosen.
pub(crate) struct BoxKernels;

impl WithSimd for BoxKernels {
    type Output = Box<dyn Kernels>;

    fn call<S: Simd>(self, s: S) -> Self::Output {
        Box::new(s)
    }
}
