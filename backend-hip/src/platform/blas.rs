//! Large matmuls, by hipBLAS or cuBLAS. They take the same arguments, with different enums.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Arc;

use latimer_engine_core::{Error, Result};

use super::library::{Handle, Status, Text, common_functions, status_name};
use super::operands::{Address, Matmul, Matrix};
use super::queue::Queue;
use crate::launch_limit::slices;
use crate::precision::Precision;

/// What rocBLAS takes on most cards, and NVIDIA recommends for Hopper. Given no workspace, ROCm 7's
/// may use the stream-ordered allocator, and cuBLAS allocates inside graphs.
const WORKSPACE_BYTES: usize = 32 << 20;

common_functions!(pub(super) Functions {
    create = hipblasCreate | cublasCreate_v2(*mut Handle) -> Status;
    destroy = hipblasDestroy | cublasDestroy_v2(Handle) -> Status;
    set_stream = hipblasSetStream | cublasSetStream_v2(Handle, Handle) -> Status;
    set_mode = hipblasSetAtomicsMode | cublasSetMathMode(Handle, c_int) -> Status;
    status_name = hipblasStatusToString | cublasGetStatusName(Status) -> Text;
});

/// `GemmStridedBatchedEx`.
#[rustfmt::skip]
type Gemm = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int,
    *const c_void, *const c_void, c_int, c_int, i64,
    *const c_void, c_int, c_int, i64,
    *const c_void, *mut c_void, c_int, c_int, i64,
    c_int, c_int, c_int,
) -> Status;

/// One vendor's library: its functions, its limits, and its values of the enums.
pub(super) struct BlasLibrary {
    pub functions: Functions,
    pub gemm: Gemm,
    pub set_workspace: Option<unsafe extern "C" fn(Handle, Handle, usize) -> Status>,
    /// For `set_mode`.
    pub mode: c_int,
    pub op_none: c_int,
    pub op_transpose: c_int,
    pub compute_f32: c_int,
    pub default_algorithm: c_int,
    pub alloc_failed: Status,
    /// The most rows of one call.
    pub max_rows: usize,
    /// Makes an error from the card's description, a status and that status's name.
    pub failure: fn(&str, Status, &str) -> Error,
}

pub(super) struct Blas {
    library: BlasLibrary,
    handle: Handle,
    workspace: Option<Address>,
    queue: Arc<dyn Queue>,
}

// SAFETY: a handle belongs to a card, not to a thread, and every use binds the card first.
unsafe impl Send for Blas {}
// SAFETY: the platform is called by one thread at a time.
unsafe impl Sync for Blas {}

impl Blas {
    pub(super) fn new(library: BlasLibrary, queue: Arc<dyn Queue>) -> Result<Self> {
        let (stream, functions) = (queue.bind_for_library()?, library.functions);
        let mut handle = ptr::null_mut();
        let paused = queue.pause_captures();
        // SAFETY: the card is this thread's, and it writes one handle.
        let status = unsafe { (functions.create)(&mut handle) };
        drop(paused);
        library.check(&*queue, status)?;

        let mut blas = Self { library, handle, workspace: None, queue };
        let check = |status| blas.library.check(&*blas.queue, status);
        // SAFETY: the handle is alive, and the stream outlives it.
        unsafe {
            check((functions.set_stream)(handle, stream))?;
            check((functions.set_mode)(handle, blas.library.mode))?;
        }
        // Setting the stream resets the workspace, so this comes last.
        if let Some(set_workspace) = blas.library.set_workspace {
            blas.workspace = blas.queue.allocate(WORKSPACE_BYTES)?;
            check(match blas.workspace {
                // SAFETY: the handle is alive, and the memory outlives it.
                Some(memory) => unsafe { set_workspace(handle, memory.pointer(), WORKSPACE_BYTES) },
                None => blas.library.alloc_failed,
            })?;
        }
        Ok(blas)
    }

    pub(super) fn multiply(&self, matmul: &Matmul) -> Result<()> {
        self.queue.bind_for_library()?;
        slices(matmul.rows, self.library.max_rows)
            .try_for_each(|rows| self.library.check(&*self.queue, self.gemm(&matmul.slice(rows))))
    }

    /// BLAS is column-major, so it is asked for `transpose(y) = weight * transpose(x)`.
    #[rustfmt::skip]
    fn gemm(&self, matmul: &Matmul) -> Status {
        let &Matmul { x, weight, y, rows, inputs, outputs, groups } = matmul;
        let library = &self.library;
        // A size beyond 31 bits becomes one that the library refuses.
        let int = |size: usize| c_int::try_from(size).unwrap_or(-1);
        // `hipDataType` and `cudaDataType` agree.
        let format = |matrix: Matrix| match matrix.precision {
            Precision::F32 => 0,
            Precision::F16 => 2,
            Precision::Bf16 => 14,
        };
        let (one, zero): (*const f32, *const f32) = (&1.0, &0.0);
        // SAFETY: the handle is alive, the two factors are constants, and all else is device
        // memory.
        unsafe {
            (library.gemm)(
                self.handle, library.op_transpose, library.op_none,
                int(outputs), int(rows), int(inputs),
                one.cast(),
                weight.address.pointer(), format(weight), int(weight.stride),
                (outputs * weight.stride) as i64,
                x.address.pointer(), format(x), int(x.stride), inputs as i64,
                zero.cast(),
                y.address.pointer(), format(y), int(y.stride), outputs as i64,
                int(groups), library.compute_f32, library.default_algorithm,
            )
        }
    }
}

impl BlasLibrary {
    fn check(&self, queue: &dyn Queue, status: Status) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it returns a constant C string for any status.
        let name = unsafe { status_name((self.functions.status_name)(status), status) };
        Err((self.failure)(queue.description(), status, &name))
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        let _ = self.queue.wait();
        let _paused = self.queue.pause_captures();
        // SAFETY: the handle is alive, and is not used again.
        unsafe { (self.library.functions.destroy)(self.handle) };
        if let Some(workspace) = self.workspace {
            self.queue.free(workspace);
        }
    }
}
