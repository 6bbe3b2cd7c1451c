//! A card's context, and the one stream that we use in it.

use std::ptr;
use std::sync::{PoisonError, RwLock, RwLockWriteGuard};

use latimer_engine_core::{Error, Result};

use super::card::{Card, Driver};
use super::sys::{self, LaunchAttribute, LaunchConfig};
use crate::platform::library::{Handle, Status};
use crate::platform::operands::Grid;
use crate::platform::queue::{Api, Direction, GraphHandles, Launches, OUT_OF_MEMORY, Queue};

/// Shared by the threads that are capturing. Starting or ending cuBLAS or a module may wait for all
/// the streams of a context, which is not allowed while one of those is being captured.
static CAPTURES: RwLock<()> = RwLock::new(());

/// A stream in the card's primary context, which other backends in the process may share.
pub(super) struct CudaQueue {
    driver: Driver,
    card: Card,
    context: Handle,
    stream: Handle,
}

// SAFETY: the driver's handles belong to no thread, and every use binds the context first.
unsafe impl Send for CudaQueue {}
// SAFETY: the driver's functions may be called from several threads at once.
unsafe impl Sync for CudaQueue {}

impl CudaQueue {
    pub(super) fn new(driver: Driver, card: Card) -> Result<Self> {
        let mut queue = Self { driver, card, context: ptr::null_mut(), stream: ptr::null_mut() };
        let retain = queue.driver.cuda.cuDevicePrimaryCtxRetain;
        // SAFETY: the device is the driver's own, and it writes one handle.
        let status = unsafe { retain(&mut queue.context, queue.card.device) };
        queue.check("start", status)?;
        queue.stream = queue.create_stream()?;
        Ok(queue)
    }
}

impl Queue for CudaQueue {
    fn api(&self) -> &Api {
        &self.driver.api
    }

    fn description(&self) -> &str {
        &self.card.description
    }

    fn stream(&self) -> Handle {
        self.stream
    }

    fn bind(&self) -> Result<Handle> {
        // SAFETY: the context is retained for as long as `self` lives.
        let status = unsafe { (self.driver.cuda.cuCtxSetCurrent)(self.context) };
        self.check("bind its context", status).map(|()| self.stream)
    }

    fn check(&self, action: &str, status: Status) -> Result<()> {
        let remedy = match status {
            0 => return Ok(()),
            OUT_OF_MEMORY => "close other programs that use the card",
            _ => "check the card with nvidia-smi, and start again",
        };
        let (card, name) = (&self.card.description, self.driver.startup.error_name(status));
        Err(Error::Compute(format!("{card} failed to {action} ({name}); {remedy}")))
    }

    unsafe fn copy(&self, from: Handle, to: Handle, bytes: usize, way: Direction) -> Result<()> {
        let (cuda, stream) = (&self.driver.cuda, self.bind()?);
        let (action, copy) = match way {
            Direction::HostToDevice => ("receive data", cuda.cuMemcpyHtoDAsync_v2),
            Direction::DeviceToHost => ("return data", cuda.cuMemcpyDtoHAsync_v2),
            Direction::DeviceToDevice => ("copy memory", cuda.cuMemcpyDtoDAsync_v2),
        };
        // SAFETY: the stream is alive, and the caller vouches for the host's memory.
        self.check(action, unsafe { copy(to, from, bytes, stream) })
    }

    unsafe fn launch(&self, function: Handle, grid: Grid, [a, b, c, d]: [Handle; 4]) -> Result<()> {
        let id = sys::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        let mut overlap = LaunchAttribute { id, padding: 0, value: [0; 16] };
        overlap.value[0] = 1;
        let config = LaunchConfig {
            grid: grid.blocks,
            block: [grid.threads, 1, 1],
            shared_bytes: 0,
            stream: self.bind()?,
            attributes: &raw mut overlap,
            attribute_count: (grid.early && self.card.overlaps_kernels).into(),
        };
        let (launch, mut extra) =
            (self.driver.cuda.cuLaunchKernelEx, [a, b, c, d, sys::CU_LAUNCH_PARAM_END]);
        // SAFETY: the stream is alive, the driver copies the configuration before it returns, and
        // the caller vouches for the rest.
        let status = unsafe { launch(&config, function, ptr::null_mut(), extra.as_mut_ptr()) };
        self.check("launch a kernel", status)
    }

    fn capture(&self, graph: &mut GraphHandles, launches: Launches<'_>) -> Result<()> {
        let _capturing = CAPTURES.read().unwrap_or_else(PoisonError::into_inner);
        self.capture_source(graph, launches)?;
        self.instantiate(graph)?;
        // SAFETY: the source is alive, and an executable does not depend on it.
        unsafe { (self.api().destroy_graph)(std::mem::take(&mut graph.source)) };
        Ok(())
    }

    /// The driver frees a running graph once it has finished.
    fn prepare_to_destroy_graph(&self) -> Result<()> {
        self.bind().map(drop)
    }

    fn pause_captures(&self) -> Option<RwLockWriteGuard<'static, ()>> {
        Some(CAPTURES.write().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        if self.context.is_null() {
            return;
        }
        let _ = self.wait();
        // SAFETY: all that used the stream or the context held `self`, and is gone. The release
        // pairs with the retain in `new`.
        unsafe {
            if !self.stream.is_null() {
                (self.api().destroy_stream)(self.stream);
            }
            (self.driver.cuda.cuDevicePrimaryCtxRelease_v2)(self.card.device);
        }
    }
}
