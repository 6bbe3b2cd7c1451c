//! hipBLAS: its handles here, and its GEMMs in `gemm`.

pub(super) mod gemm;

use std::ffi::{c_char, c_int};

use super::{Out, Status, call, call_without_faults};
use crate::world::{Claim, Handle, require};

pub(crate) const NOT_INITIALIZED: Status = 1;
const ALLOC_FAILED: Status = 2;
const INVALID_VALUE: Status = 3;
const EXECUTION_FAILED: Status = 5;
const NOT_SUPPORTED: Status = 7;
const HANDLE_IS_NULLPTR: Status = 9;
const INVALID_ENUM: Status = 10;

/// A real handle takes 32 MiB or more.
const OWN_BYTES: usize = 1 << 20;

/// What a handle stands for.
pub(crate) struct Context {
    card: usize,
    stream: Handle,
    own_memory: usize,
    workspace: Option<Claim>,
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn stand_in_hipblasCreate(handle: Out<Handle>) -> Status {
    call("hipblasCreate", |world| {
        let card = world.current_card().map_err(|why| why.reported_as(NOT_INITIALIZED))?;
        let own_memory = world.allocate(OWN_BYTES).map_err(|why| why.reported_as(ALLOC_FAILED))?;
        let context = Context { card, stream: 0, own_memory, workspace: None };
        handle.set(world.blas.insert(Some(card), context), HANDLE_IS_NULLPTR)
    })
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_hipblasDestroy(handle: Handle) -> Status {
    call_without_faults("hipblasDestroy", |world| {
        let context = world.blas.remove(handle)?;
        world.free(context.own_memory).map_err(|why| why.reported_as(EXECUTION_FAILED))
    })
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn stand_in_hipblasSetStream(handle: Handle, stream: Handle) -> Status {
    call("hipblasSetStream", |world| {
        let card = world.streams.get(stream).map_err(|why| why.reported_as(INVALID_VALUE))?.card;
        let context = world.blas.get(handle)?;
        require!(card == context.card, INVALID_VALUE, "the stream is another card's");
        context.stream = stream;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_hipblasSetAtomicsMode(handle: Handle, mode: c_int) -> Status {
    call("hipblasSetAtomicsMode", |world| {
        require!(matches!(mode, 0 | 1), INVALID_ENUM, "mode {mode} is unknown");
        world.blas.get(handle).map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_hipblasSetWorkspace(handle: Handle, address: usize, bytes: usize) -> Status {
    call("hipblasSetWorkspace", |world| {
        let context = world.blas.get(handle)?;
        let claim = (bytes > 0).then(|| world.memory.claim(address, bytes, Some(context.card)));
        context.workspace = claim.transpose().map_err(|why| why.reported_as(INVALID_VALUE))?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn stand_in_hipblasStatusToString(status: Status) -> *const c_char {
    let name = match status {
        0 => c"HIPBLAS_STATUS_SUCCESS",
        NOT_INITIALIZED => c"HIPBLAS_STATUS_NOT_INITIALIZED",
        ALLOC_FAILED => c"HIPBLAS_STATUS_ALLOC_FAILED",
        INVALID_VALUE => c"HIPBLAS_STATUS_INVALID_VALUE",
        EXECUTION_FAILED => c"HIPBLAS_STATUS_EXECUTION_FAILED",
        NOT_SUPPORTED => c"HIPBLAS_STATUS_NOT_SUPPORTED",
        HANDLE_IS_NULLPTR => c"HIPBLAS_STATUS_HANDLE_IS_NULLPTR",
        INVALID_ENUM => c"HIPBLAS_STATUS_INVALID_ENUM",
        _ => c"HIPBLAS_STATUS_UNKNOWN",
    };
    name.as_ptr()
}
