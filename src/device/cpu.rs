//! Opens the CPU.

use std::num::NonZeroUsize;

use latimer_backend_cpu::{Budget, Gemm, InstructionSet, Settings};
use latimer_engine_core::backend::{Backend, ComputeType};

use crate::{Blas, Convolution, CpuGemm, Error, ErrorKind, LoadOptions, Result};

const MAX_THREADS: usize = 1024;
/// Names an instruction set to use in place of the best.
const INSTRUCTION_SET: &str = "LATIMER_CPU_ISA";

pub(super) use latimer_backend_cpu::{prepare_process, trim_heap};

pub(super) fn open(options: &LoadOptions, compute_type: ComputeType) -> Result<Box<dyn Backend>> {
    if options.blas == Blas::Vendor || options.convolution == Convolution::Miopen {
        return Err(invalid("the vendor's BLAS and MIOpen run on a GPU, not on the CPU".into()));
    }
    let threads = match NonZeroUsize::new(options.threads) {
        Some(threads) if threads.get() > MAX_THREADS => {
            return Err(invalid(format!(
                "the number of threads must be at most {MAX_THREADS}, not {threads}"
            )));
        }
        Some(threads) => threads,
        None => std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
    };
    let gemm = match options.cpu_gemm {
        CpuGemm::Auto | CpuGemm::Builtin => Gemm::Builtin,
        CpuGemm::Mkl => Gemm::Mkl,
        CpuGemm::OneDnn => Gemm::OneDnn,
    };
    let settings = Settings { set: instruction_set()?, gemm, compute_type, threads };
    latimer_backend_cpu::open_within(settings, Budget::of_process(), options.max_memory)
        .map_err(Error::from)
}

/// Those that this processor has, slowest first.
pub(super) fn instruction_sets() -> Vec<String> {
    InstructionSet::ALL.iter().filter(|set| set.is_available()).map(ToString::to_string).collect()
}

fn instruction_set() -> Result<InstructionSet> {
    let Some(name) = std::env::var(INSTRUCTION_SET).ok().filter(|name| !name.is_empty()) else {
        return Ok(InstructionSet::best());
    };
    InstructionSet::ALL.iter().copied().find(|set| set.to_string() == name).ok_or_else(|| {
        let names: Vec<String> = InstructionSet::ALL.iter().map(ToString::to_string).collect();
        invalid(format!("{INSTRUCTION_SET} is {name:?}; choose from {}", names.join(", ")))
    })
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidOption, message)
}
