//! The kernels of one instruction set, as trait objects, so that callers are compiled once.

use latimer_engine_core::Result;
use latimer_engine_core::graph::Node;
use latimer_engine_core::tensor::Tensor;

use crate::limits::Probes;
use crate::matmul::{Int8Matrix, Int8Panels};
use crate::run::{Operands, Run};
use crate::simd::Simd;
use crate::slab::Slab;
use crate::threads::Workers;

type PackInt8 = dyn Fn(&mut Workers, &mut Slab, &Tensor) -> Result<Box<dyn Int8Matrix>> + Send;
type RunNode = dyn Fn(&mut Run, &Node, &Operands, &mut [f32]) -> Result<()> + Send;

/// The entry points of an instruction set, and some constants of its [`Simd`].
pub(crate) struct Kernels {
    pub pack_int8: Box<PackInt8>,
    pub run_node: Box<RunNode>,
    pub probes: Box<dyn Probes>,
    pub panel: usize,
    pub float_rows: usize,
    pub int_rows: usize,
    pub saturates: bool,
}

impl Kernels {
    pub(crate) fn new<S: Simd>(s: S) -> Self {
        Self {
            pack_int8: Box::new(move |workers, slab, tensor| {
                Ok(Box::new(Int8Panels::pack(s, workers, slab, tensor)?))
            }),
            run_node: Box::new(move |run, node, operands, out| {
                run.node(s.base(), node, operands, out)
            }),
            probes: Box::new(s),
            panel: S::PANEL,
            float_rows: S::FLOAT_ROWS,
            int_rows: S::INT_ROWS,
            saturates: S::SATURATES,
        }
    }
}
