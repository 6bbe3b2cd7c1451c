//! Large products, by cuBLAS.

use std::ffi::{c_int, c_uint, c_void};
use std::ptr;
use std::sync::Arc;

use cudarc::cublas::sys::{
    cublasComputeType_t, cublasGemmAlgo_t, cublasHandle_t, cublasMath_t, cublasOperation_t,
    cublasStatus_t, cudaDataType,
};
use cudarc::driver::sys::CUstream;
use latimer_engine_core::{Error, Result};

use super::graph::pause_captures;
use super::queue::Queue;
use crate::platform::gemm::{self, Enums, Gemm};
use crate::platform::library::{Library, functions};
use crate::platform::parts::{Multiplier, Stream};
use crate::platform::staging::Transfers;
use crate::platform::{Address, Product};

/// What NVIDIA recommends for Hopper, its largest. Given none, cuBLAS allocates inside graphs.
const WORKSPACE_BYTES: usize = 32 << 20;

functions!(Cublas {
    cublasCreate_v2(*mut cublasHandle_t) -> cublasStatus_t;
    cublasDestroy_v2(cublasHandle_t) -> cublasStatus_t;
    cublasSetStream_v2(cublasHandle_t, CUstream) -> cublasStatus_t;
    cublasSetWorkspace_v2(cublasHandle_t, *mut c_void, usize) -> cublasStatus_t;
    cublasSetMathMode(cublasHandle_t, c_uint) -> cublasStatus_t;
});

const ENUMS: Enums = Enums {
    as_it_is: cublasOperation_t::CUBLAS_OP_N as c_int,
    transposed: cublasOperation_t::CUBLAS_OP_T as c_int,
    single: cudaDataType::CUDA_R_32F as c_int,
    half: cudaDataType::CUDA_R_16F as c_int,
    brain: cudaDataType::CUDA_R_16BF as c_int,
    sums_in_single: cublasComputeType_t::CUBLAS_COMPUTE_32F as c_int,
    default_algorithm: cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT as c_int,
};

pub(super) struct Blas {
    cublas: Cublas,
    gemm: Gemm<cublasStatus_t>,
    handle: cublasHandle_t,
    workspace: Option<Address>,
    queue: Arc<Queue>,
}

// SAFETY: a handle belongs to a context, not to a thread, and every use binds the context first.
unsafe impl Send for Blas {}
// SAFETY: cuBLAS lets threads share a handle whose configuration does not change.
unsafe impl Sync for Blas {}

impl Blas {
    pub(super) fn new(library: &Library, queue: &Arc<Queue>) -> Result<Self> {
        let cublas = Cublas::bind(library).map_err(|why| failure(queue, &why))?;
        // SAFETY: the type is that of NVIDIA's header.
        let gemm = unsafe { library.function("cublasGemmStridedBatchedEx") };
        let gemm = gemm.map_err(|why| failure(queue, &why))?;
        let stream = queue.bind()?;
        let mut handle = ptr::null_mut();
        let paused = pause_captures();
        // SAFETY: the context is bound, and it writes one handle.
        check(queue, unsafe { (cublas.cublasCreate_v2)(&mut handle) })?;
        drop(paused);
        let mut blas = Self { cublas, gemm, handle, workspace: None, queue: Arc::clone(queue) };

        blas.workspace = queue.allocate(WORKSPACE_BYTES)?;
        let workspace = blas.workspace.ok_or_else(|| failure(queue, "out of memory"))?.pointer();
        // The default mode never uses TF32 for floats. The flag keeps partial sums out of halves.
        let mode = cublasMath_t::CUBLAS_DEFAULT_MATH as c_uint
            | cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION as c_uint;
        // SAFETY: the stream and the workspace outlive the handle. Setting the stream resets the
        // workspace, so it comes first.
        unsafe {
            check(queue, (blas.cublas.cublasSetStream_v2)(handle, stream))?;
            check(queue, (blas.cublas.cublasSetWorkspace_v2)(handle, workspace, WORKSPACE_BYTES))?;
            check(queue, (blas.cublas.cublasSetMathMode)(handle, mode))?;
        }
        Ok(blas)
    }
}

impl Multiplier for Blas {
    fn multiply(&self, product: &Product) -> Result<()> {
        self.queue.bind()?;
        // SAFETY: the handle is alive, and all three are cuBLAS's.
        let status = unsafe { gemm::multiply(self.gemm, &ENUMS, self.handle.cast(), product) };
        check(&self.queue, status)
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        let _ = self.queue.wait();
        let _paused = pause_captures();
        // SAFETY: the handle is alive, and is not used again.
        let _ = unsafe { (self.cublas.cublasDestroy_v2)(self.handle) };
        if let Some(workspace) = self.workspace {
            self.queue.free(workspace);
        }
    }
}

fn check(queue: &Queue, status: cublasStatus_t) -> Result<()> {
    match status {
        cublasStatus_t::CUBLAS_STATUS_SUCCESS => Ok(()),
        _ => Err(failure(queue, &format!("{status:?}"))),
    }
}

fn failure(queue: &Queue, why: &str) -> Error {
    Error::Compute(format!(
        "cuBLAS failed on {} ({why}); check that the card has free memory and that the CUDA \
         Toolkit supports it",
        queue.card.description
    ))
}
