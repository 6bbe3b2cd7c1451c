//! Loads hipBLAS.

use std::sync::{Arc, OnceLock};

use latimer_engine_core::{Error, Result};

use super::card::Card;
use super::install::Install;
use super::queue::HipQueue;
use super::search::Part;
use super::sys;
use crate::Vendor;
use crate::platform::blas::{Blas, BlasLibrary, Functions};
use crate::platform::library::Status;

/// Some of rocBLAS's kernels take a block for every 8 rows, and silently leave out the rows that
/// overflow their grid (ROCm/rocm-libraries#5706).
const MAX_ROWS: usize = 1 << 16;

/// The hipBLAS of `install`, if it supports `card`.
pub(super) fn load(install: &Install, card: &Card) -> Result<BlasLibrary, String> {
    let library = install.load_for(Part::Hipblas, &card.target)?;
    Ok(BlasLibrary {
        functions: Functions::bind(&library, Vendor::Amd)?,
        // SAFETY: the type is that of the headers. Before ROCm 7, the plain name takes other enums.
        gemm: unsafe {
            match library.function("hipblasGemmStridedBatchedEx_v2") {
                Err(_) if install.major >= 7 => library.function("hipblasGemmStridedBatchedEx"),
                found => found,
            }
        }?,
        // SAFETY: the type is that of ROCm 7's header. ROCm 6 lacks the function.
        set_workspace: unsafe { library.function("hipblasSetWorkspace") }.ok(),
        // With atomics, the order of a sum would vary from run to run.
        mode: sys::HIPBLAS_ATOMICS_NOT_ALLOWED,
        op_none: sys::HIPBLAS_OP_N,
        op_transpose: sys::HIPBLAS_OP_T,
        compute_f32: sys::HIPBLAS_COMPUTE_32F,
        default_algorithm: sys::HIPBLAS_GEMM_DEFAULT,
        alloc_failed: sys::HIPBLAS_STATUS_ALLOC_FAILED,
        max_rows: MAX_ROWS,
        failure,
    })
}

pub(super) fn open(queue: &Arc<HipQueue>) -> Result<Blas> {
    let library = load(&queue.runtime.install, &queue.card);
    let library = library.and_then(|library| claim(&queue.card).map(|()| library));
    let library = library.map_err(|why| {
        Error::Unavailable(format!(
            "hipBLAS cannot run on {}: {why}; install one that supports the card, or choose \
             built-in matmul kernels",
            queue.card.description
        ))
    })?;
    Blas::new(library, queue.clone())
}

fn failure(card: &str, status: Status, name: &str) -> Error {
    let failure = format!("hipBLAS failed on {card} ({name})");
    match status {
        sys::HIPBLAS_STATUS_ALLOC_FAILED => {
            Error::OutOfMemory(format!("{failure}; close other programs that use the card"))
        }
        _ => Error::Compute(format!("{failure}; choose built-in matmul kernels")),
    }
}

/// rocBLAS may keep the kernels of the first card that it sees for the whole process, and then
/// miscompute on any other architecture (ROCm/rocm-libraries#3413).
fn claim(card: &Card) -> Result<(), String> {
    static ARCHITECTURE: OnceLock<String> = OnceLock::new();
    match ARCHITECTURE.get_or_init(|| card.architecture.clone()) {
        first if *first == card.architecture => Ok(()),
        first => {
            Err(format!("it serves one architecture in a process, and already serves {first}"))
        }
    }
}
