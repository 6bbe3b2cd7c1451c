//! A card's context, the one stream that we use in it, and its memory.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUcontext, CUresult, CUstream, CUstream_flags};
use latimer_engine_core::{Error, Result};

use super::card::Card;
use super::graph::Graph;
use crate::platform::parts::Stream;
use crate::platform::staging::Transfers;
use crate::platform::{Address, Recording};

/// A stream in the card's primary context, which other backends in the process may share.
pub(super) struct Queue {
    pub card: Card,
    context: CUcontext,
    stream: CUstream,
}

// SAFETY: the driver's handles belong to no thread, and every use binds the context first.
unsafe impl Send for Queue {}
// SAFETY: the driver's functions may be called from several threads at once.
unsafe impl Sync for Queue {}

impl Queue {
    pub(super) fn new(card: Card) -> Result<Self> {
        let mut queue = Self { card, context: ptr::null_mut(), stream: ptr::null_mut() };
        // SAFETY: the device is the driver's own, and it writes one handle.
        let status =
            unsafe { sys::cuDevicePrimaryCtxRetain(&mut queue.context, queue.card.device) };
        queue.check("start", status)?;
        queue.bind()?;
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the context is bound, and it writes one handle.
        let status = unsafe { sys::cuStreamCreate(&mut queue.stream, flags) };
        queue.check("start", status)?;
        Ok(queue)
    }

    /// Makes the context this thread's, and returns the stream.
    pub(super) fn bind(&self) -> Result<CUstream> {
        // SAFETY: the context is retained for as long as `self` lives.
        self.check("bind its context", unsafe { sys::cuCtxSetCurrent(self.context) })?;
        Ok(self.stream)
    }

    pub(super) fn check(&self, action: &str, status: CUresult) -> Result<()> {
        let remedy = match status {
            CUresult::CUDA_SUCCESS => return Ok(()),
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => "close other programs that use the card",
            _ => "check the card with nvidia-smi, and start again",
        };
        let card = &self.card.description;
        Err(Error::Compute(format!("{card} failed to {action} ({status:?}); {remedy}")))
    }
}

impl Stream for Queue {
    fn free_memory(&self) -> Result<usize> {
        self.bind()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: the card is this thread's, and it writes two sizes.
        let status = unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) };
        self.check("report its memory", status).map(|()| free)
    }

    fn allocate(&self, bytes: usize) -> Result<Option<Address>> {
        self.bind()?;
        let mut address = Address::NULL;
        // SAFETY: the context is bound, and it writes one address.
        match unsafe { sys::cuMemAlloc_v2(&mut address.0, bytes) } {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Ok(None),
            status => self.check("allocate memory", status).map(|()| Some(address)),
        }
    }

    /// A context that has failed frees nothing, and the next run reports it.
    fn free(&self, address: Address) {
        let _ = self.wait();
        // SAFETY: no queued work uses the memory, and the driver refuses an address not its own.
        let _ = unsafe { sys::cuMemFree_v2(address.0) };
    }

    fn copy(&self, from: Address, to: Address, bytes: usize) -> Result<()> {
        let stream = self.bind()?;
        // SAFETY: the stream is alive, and only device memory is touched.
        self.check("copy memory", unsafe { sys::cuMemcpyDtoDAsync_v2(to.0, from.0, bytes, stream) })
    }

    fn record(
        self: Arc<Self>,
        enqueue: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Box<dyn Recording>> {
        Ok(Box::new(Graph::capture(&self, enqueue)?))
    }
}

impl Transfers for Queue {
    fn allocate_locked(&self, bytes: usize) -> Result<*mut u8> {
        self.bind()?;
        let mut memory = ptr::null_mut();
        // SAFETY: the context is bound, and it writes one pointer.
        self.check("lock host memory", unsafe { sys::cuMemHostAlloc(&mut memory, bytes, 0) })?;
        Ok(memory.cast())
    }

    unsafe fn free_locked(&self, memory: *mut u8) {
        let _ = self.bind();
        // SAFETY: the caller vouches for the memory.
        let _ = unsafe { sys::cuMemFreeHost(memory.cast()) };
    }

    unsafe fn send(&self, from: *const u8, to: Address, bytes: usize) -> Result<()> {
        let stream = self.bind()?;
        // SAFETY: the stream is alive, and the caller vouches for the host's memory.
        let status = unsafe { sys::cuMemcpyHtoDAsync_v2(to.0, from.cast(), bytes, stream) };
        self.check("receive data", status)
    }

    unsafe fn fetch(&self, from: Address, to: *mut u8, bytes: usize) -> Result<()> {
        let stream = self.bind()?;
        // SAFETY: the stream is alive, and the caller vouches for the host's memory.
        let status = unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from.0, bytes, stream) };
        self.check("return data", status)
    }

    fn wait(&self) -> Result<()> {
        let stream = self.bind()?;
        // SAFETY: the stream is alive, and its context bound.
        self.check("finish its work", unsafe { sys::cuStreamSynchronize(stream) })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if self.context.is_null() {
            return;
        }
        let _ = self.wait();
        // SAFETY: all that used the stream or the context held `self`, and is gone. The release
        // pairs with the retain in `new`.
        unsafe {
            if !self.stream.is_null() {
                sys::cuStreamDestroy_v2(self.stream);
            }
            sys::cuDevicePrimaryCtxRelease_v2(self.card.device);
        }
    }
}
