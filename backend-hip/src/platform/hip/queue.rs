//! An AMD card's stream, and the limits on its memory.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use latimer_engine_core::{Error, Result};

use super::card::Card;
use super::runtime::Runtime;
use super::{environment, known_faults, sharing, sys};
use crate::platform::library::{Handle, Status};
use crate::platform::operands::{Address, Grid};
use crate::platform::queue::{Api, Direction, GraphHandles, Launches, OUT_OF_MEMORY, Queue};

/// Before HIP 7.14, the nodes of all graphs on all cards are numbered by one counter that has no
/// lock, and a node whose number repeats is lost. Capturing and instantiating both make nodes.
static MAKING_NODES: Mutex<()> = Mutex::new(());

/// With less free memory than this, the runtime can crash while it places a graph's arguments.
const MIN_FREE_BYTES: usize = 256 << 20;
/// What Windows is left for its desktop: an eighth of the card, and no more than these bytes.
const MAX_DESKTOP_BYTES: usize = 1 << 30;

pub(super) struct HipQueue {
    pub runtime: Runtime,
    pub card: Card,
    /// Runs all the work on the card.
    stream: Handle,
    /// Null, or the stream that this backend's launches are being captured on.
    capturing: AtomicPtr<c_void>,
    /// The most bytes that this process may hold, where the runtime would not refuse more. Windows
    /// counts no other program's memory as used, and puts what does not fit in the host's.
    ceiling: Option<usize>,
}

// SAFETY: the runtime's handles belong to no thread, and every use selects the card first.
unsafe impl Send for HipQueue {}
// SAFETY: the runtime's functions may be called from several threads at once.
unsafe impl Sync for HipQueue {}

impl HipQueue {
    pub(super) fn new(runtime: Runtime, card: Card) -> Result<Self> {
        let desktop = (card.memory / 8).min(MAX_DESKTOP_BYTES);
        let ceiling = environment::is_under_windows().then(|| card.memory - desktop);
        let (stream, capturing) = (ptr::null_mut(), AtomicPtr::default());
        let mut queue = Self { runtime, card, stream, capturing, ceiling };
        queue.stream = sharing::join(queue.card.ordinal, || queue.create_stream())?;
        Ok(queue)
    }

    /// The bytes that may still be allocated under the ceiling.
    fn headroom(&self) -> usize {
        let allocated = sharing::allocated(self.card.ordinal);
        self.ceiling.map_or(usize::MAX, |ceiling| ceiling.saturating_sub(allocated))
    }
}

impl Queue for HipQueue {
    fn api(&self) -> &Api {
        &self.runtime.api
    }

    fn description(&self) -> &str {
        &self.card.description
    }

    fn stream(&self) -> Handle {
        self.stream
    }

    fn bind(&self) -> Result<Handle> {
        // SAFETY: it takes no pointer.
        self.check("start", unsafe { (self.runtime.hip.hipSetDevice)(self.card.ordinal) })?;
        let capturing = self.capturing.load(Relaxed);
        Ok(if capturing.is_null() { self.stream } else { capturing })
    }

    /// hipBLAS and MIOpen are never captured: they may allocate, wait, or later free memory that
    /// the graph would still use.
    fn bind_for_library(&self) -> Result<Handle> {
        if !self.capturing.load(Relaxed).is_null() {
            return Err(Error::Compute("a call to a library cannot be captured".into()));
        }
        self.bind()
    }

    fn check(&self, action: &str, status: Status) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let name = self.runtime.take_error(status);
        let failure = format!("{} failed to {action} ({name})", self.card.description);
        Err(match status {
            OUT_OF_MEMORY => {
                Error::OutOfMemory(format!("{failure}; close other programs that use the card"))
            }
            _ => Error::Compute(format!(
                "{failure}; if it recurs, update AMD's driver and ROCm, or report it with the file \
                 that `latimer doctor --report` writes"
            )),
        })
    }

    unsafe fn copy(&self, from: Handle, to: Handle, bytes: usize, way: Direction) -> Result<()> {
        if way == Direction::DeviceToHost && known_faults::copies_early(&self.card) {
            self.wait()?;
        }
        let kind = match way {
            Direction::HostToDevice => sys::hipMemcpyHostToDevice,
            Direction::DeviceToHost => sys::hipMemcpyDeviceToHost,
            Direction::DeviceToDevice => sys::hipMemcpyDeviceToDevice,
        };
        let (copy, stream) = (self.runtime.hip.hipMemcpyAsync, self.bind()?);
        // SAFETY: the stream is alive, and the caller vouches for the host's memory.
        self.check("copy memory", unsafe { copy(to, from, bytes, kind, stream) })
    }

    unsafe fn launch(&self, function: Handle, grid: Grid, [a, b, c, d]: [Handle; 4]) -> Result<()> {
        let (launch, stream) = (self.runtime.hip.hipModuleLaunchKernel, self.bind()?);
        let ([x, y, z], mut extra) = (grid.blocks, [a, b, c, d, sys::HIP_LAUNCH_PARAM_END]);
        let (listed, packed) = (ptr::null_mut(), extra.as_mut_ptr());
        // SAFETY: the stream is alive, and the caller vouches for the rest.
        let status =
            unsafe { launch(function, x, y, z, grid.threads, 1, 1, 0, stream, listed, packed) };
        self.check("launch a kernel", status)
    }

    /// The source is kept, so that nothing rests on how much of it the runtime copies.
    fn capture(&self, graph: &mut GraphHandles, launches: Launches<'_>) -> Result<()> {
        if self.free_memory()? < MIN_FREE_BYTES {
            return Err(Error::OutOfMemory("there is too little memory to capture a graph".into()));
        }
        let _alone = MAKING_NODES.lock().unwrap_or_else(PoisonError::into_inner);
        // A stream whose capture was invalidated never works again, so each capture has its own.
        let stream = self.create_stream()?;
        self.capturing.store(stream, Relaxed);
        let captured = self.capture_source(graph, launches);
        self.capturing.store(ptr::null_mut(), Relaxed);
        // SAFETY: the stream is alive, and a graph does not depend on it.
        unsafe { (self.api().destroy_stream)(stream) };
        captured.and_then(|()| self.instantiate(graph))
    }

    fn free_memory(&self) -> Result<usize> {
        self.bind()?;
        // The runtime fails to report it in some containers, and on some APUs under Windows.
        let estimate = |_| self.card.memory.saturating_sub(sharing::allocated(self.card.ordinal));
        Ok(self.reported_free_memory().unwrap_or_else(estimate).min(self.headroom()))
    }

    fn allocate(&self, bytes: usize) -> Result<Option<Address>> {
        if bytes > self.headroom() {
            return Ok(None);
        }
        let address = self.allocate_from_runtime(bytes)?;
        Ok(address.inspect(|&address| sharing::note_allocation(self.card.ordinal, address, bytes)))
    }

    fn note_release(&self, address: Address) {
        sharing::note_release(self.card.ordinal, address);
    }
}

impl Drop for HipQueue {
    fn drop(&mut self) {
        if self.stream.is_null() {
            return;
        }
        let _ = self.wait();
        sharing::leave(self.card.ordinal, || {
            // SAFETY: all that used the stream held a queue, and this is the card's last.
            unsafe { (self.api().destroy_stream)(self.stream) };
        });
    }
}
