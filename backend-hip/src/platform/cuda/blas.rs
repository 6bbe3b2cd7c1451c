//! Loads cuBLAS.

use std::sync::Arc;

use latimer_engine_core::{Error, Result};

use super::sys;
use crate::Vendor;
use crate::platform::blas::{Blas, BlasLibrary, Functions};
use crate::platform::library::Library;
use crate::platform::queue::Queue;

pub(super) fn open(library: &Library, queue: Arc<dyn Queue>) -> Result<Blas> {
    Blas::new(bind(library).map_err(|why| failure(queue.description(), &why))?, queue)
}

fn bind(library: &Library) -> Result<BlasLibrary, String> {
    Ok(BlasLibrary {
        functions: Functions::bind(library, Vendor::Nvidia)?,
        // SAFETY: the type is that of NVIDIA's header.
        gemm: unsafe { library.function("cublasGemmStridedBatchedEx") }?,
        // SAFETY: as above.
        set_workspace: Some(unsafe { library.function("cublasSetWorkspace_v2") }?),
        // The default mode never uses TF32 for floats. The flag keeps partial sums out of halves.
        mode: sys::CUBLAS_DEFAULT_MATH | sys::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION,
        op_none: sys::CUBLAS_OP_N,
        op_transpose: sys::CUBLAS_OP_T,
        compute_f32: sys::CUBLAS_COMPUTE_32F,
        default_algorithm: sys::CUBLAS_GEMM_DEFAULT,
        alloc_failed: sys::CUBLAS_STATUS_ALLOC_FAILED,
        max_rows: isize::MAX as usize,
        failure: |card, _, name| failure(card, name),
    })
}

fn failure(card: &str, why: &str) -> Error {
    Error::Compute(format!(
        "cuBLAS failed on {card} ({why}); check that the card has free memory and that the CUDA \
         Toolkit supports it"
    ))
}
