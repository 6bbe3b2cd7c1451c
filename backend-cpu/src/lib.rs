//! Latimer's CPU backend, in `float32`, `int16`, `int8` and `int4`.
//!
//! Every kernel is written once over the vector operations in `simd`, and the instruction set is
//! chosen at run time. No sum's order depends on the other rows of a batch or on the number of
//! threads, so neither changes a result by a single bit. Only a `library` in `float32` rounds
//! otherwise.

#[macro_use]
mod simd;

mod attention;
mod backend;
mod budget;
mod buffer;
mod depthwise;
mod epilogue;
mod instruction_set;
mod kernels;
mod library;
mod limits;
mod matmul;
mod norm;
mod rows;
mod run;
mod select;
mod slab;
mod state;
mod threads;
mod view;
mod weight;
mod weight_cache;

use std::num::NonZeroUsize;

use latimer_engine_core::Result;
use latimer_engine_core::backend::{Backend, ComputeType};

pub use budget::{Budget, prepare_process, trim_heap};
pub use instruction_set::InstructionSet;
pub use library::Gemm;
pub use limits::Limits;

use backend::Cpu;
use budget::Member;

/// How to drive the CPU.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The kernels.
    pub set: InstructionSet,
    /// What runs large matmuls.
    pub gemm: Gemm,
    /// `Float32`, `Int16`, `Int8` or `Int4`.
    pub compute_type: ComputeType,
    /// The threads, the calling one included.
    pub threads: NonZeroUsize,
}

/// Opens the CPU, within the process's budget.
pub fn open(settings: Settings) -> Result<Box<dyn Backend>> {
    open_within(settings, Budget::of_process(), None)
}

/// Opens the CPU within `budget`. While it is open, that holds at most `max_memory` bytes, in place
/// of what the machine or the container has room for.
pub fn open_within(
    settings: Settings,
    budget: Budget,
    max_memory: Option<usize>,
) -> Result<Box<dyn Backend>> {
    Ok(Box::new(Cpu::new(settings, Member::new(budget, max_memory))?))
}
