//! The kernels of one instruction set, as trait objects, so that callers are compiled once.

use latimer_engine_core::Result;
use latimer_engine_core::graph::Node;
use latimer_engine_core::tensor::Tensor;

use crate::attention::Int8Attention;
use crate::limits::Probes;
use crate::matmul::{FloatPanels, Int4Panels, Int8Panels, Int16Panels};
use crate::run::{Operands, Run};
use crate::simd::Simd;
use crate::slab::{Packing, Slab};
use crate::threads::Workers;
use crate::weight::Loaded;

type Pack = dyn Fn(Packing, &mut Workers, &mut Slab, &Tensor) -> Result<Loaded> + Send;
type RunNode = dyn Fn(&mut Run, &Node, &Operands, &mut [f32]) -> Result<()> + Send;

/// The entry points of an instruction set, and some constants of its [`Simd`].
pub(crate) struct Kernels {
    pub pack: Box<Pack>,
    pub attention: Box<dyn Int8Attention>,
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
            pack: Box::new(move |packing, workers, slab, tensor| {
                Ok(match packing {
                    Packing::Table => Loaded::table(slab, tensor)?,
                    Packing::Float => {
                        Loaded::Float(FloatPanels::pack(S::PANEL, workers, slab, tensor)?)
                    }
                    Packing::Int16 => {
                        Loaded::Quantised(Box::new(Int16Panels::pack(s, workers, slab, tensor)?))
                    }
                    Packing::Int8 => {
                        Loaded::Int8(Box::new(Int8Panels::pack(s, workers, slab, tensor)?))
                    }
                    Packing::Int4 => {
                        Loaded::Quantised(Box::new(Int4Panels::pack(s, workers, slab, tensor)?))
                    }
                })
            }),
            attention: Box::new(s),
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
