//! All that the backend needs from a vendor's libraries.

#[cfg(any(feature = "hip", feature = "cuda"))]
mod compiler;
mod convolver;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(any(feature = "hip", feature = "cuda"))]
mod embedded;
#[cfg(any(feature = "hip", feature = "cuda"))]
mod gemm;
#[cfg(feature = "hip")]
mod hip;
#[cfg(any(feature = "hip", feature = "cuda"))]
mod library;
mod parts;
mod staging;
mod vendors;

pub(crate) use convolver::{Convolver, Operands, Problem};
#[cfg(feature = "hip")]
pub(crate) use hip::limit_hardware_queues;
pub(crate) use vendors::{open, survey};

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::{Pod, Zeroable};
use latimer_engine_core::Result;
use parts::{Launcher, Multiplier, Stream};
use staging::Staging;

use crate::kernels::Kernel;
use crate::memory::Matrix;

/// One card with the kernels loaded, and one queue of work on it, which runs in order.
///
/// Any thread may call it, one at a time. Device memory holds no Rust values, so a wrong address
/// gives wrong numbers or an error, and the methods that take one are safe to call.
pub(crate) struct Platform {
    pub card: Facts,
    // Each part holds the queue until it has freed what it owns.
    convolver: Option<Box<dyn Convolver>>,
    blas: Option<Box<dyn Multiplier>>,
    module: Box<dyn Launcher>,
    staging: Mutex<Staging>,
    queue: Arc<dyn Stream>,
    history: History,
}

/// What has happened on a platform.
#[derive(Default)]
struct History {
    launches: AtomicUsize,
    /// Whether the last call to BLAS failed.
    blas_failed: AtomicBool,
    blas_dropped: AtomicBool,
}

/// What shared code knows of a card.
pub(crate) struct Facts {
    /// For people.
    pub description: String,
    /// Its bytes, free or not.
    pub memory: usize,
    /// Whether allocations may succeed beyond those.
    pub may_exceed_memory: bool,
    /// Or NVIDIA's multiprocessors. At least one.
    pub compute_units: usize,
    /// The lanes of a wave.
    pub wave: usize,
    pub graphs: GraphSupport,
    /// Whether it has them for halves. This only steers the choice and the size of launches.
    pub has_matrix_instructions: bool,
    /// Whether a call to its BLAS can be recorded.
    pub records_blas: bool,
}

/// Whether a card's graphs can be relied on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum GraphSupport {
    Trusted,
    /// Only once they have passed a check.
    Unproven,
    /// They cannot, for this reason.
    Unfit(String),
}

impl Platform {
    /// The bytes of the card that no program uses just now.
    pub(crate) fn free_memory(&self) -> Result<usize> {
        self.queue.free_memory()
    }

    /// `bytes` at a multiple of 256, or nothing if the card has no room.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<Option<Address>> {
        self.queue.allocate(bytes)
    }

    /// Frees an allocation once the queued work is done.
    pub(crate) fn free(&self, address: Address) {
        self.queue.free(address);
    }

    /// Queues a copy from the host. `bytes` have been read when it returns.
    pub(crate) fn upload(&self, to: Address, bytes: &[u8]) -> Result<()> {
        self.staging.lock().unwrap_or_else(PoisonError::into_inner).upload(to, bytes)
    }

    /// Waits for all queued work, even if `bytes` is empty, and copies to the host.
    pub(crate) fn download(&self, from: Address, bytes: &mut [u8]) -> Result<()> {
        self.staging.lock().unwrap_or_else(PoisonError::into_inner).download(from, bytes)
    }

    /// Waits for all queued work.
    pub(crate) fn wait(&self) -> Result<()> {
        self.download(Address::NULL, &mut [])
    }

    /// Queues a copy within the card.
    pub(crate) fn copy(&self, from: Address, to: Address, bytes: usize) -> Result<()> {
        self.queue.copy(from, to, bytes)
    }

    /// Queues a kernel. `arguments` are its parameters, laid out as in C.
    pub(crate) fn launch(&self, kernel: Kernel, grid: Grid, arguments: &[u8]) -> Result<()> {
        self.history.launches.fetch_add(1, Relaxed);
        self.module.launch(kernel, grid, arguments)
    }

    /// How many kernels have been launched or recorded.
    pub(crate) fn launches(&self) -> usize {
        self.history.launches.load(Relaxed)
    }

    /// Whether [`multiply`](Self::multiply) may be called.
    pub(crate) fn has_blas(&self) -> bool {
        self.blas.is_some() && !self.history.blas_dropped.load(Relaxed)
    }

    /// Stops using BLAS if the last call to it failed, and says whether that has just happened.
    pub(crate) fn drop_blas_if_failed(&self) -> bool {
        let History { blas_failed, blas_dropped, .. } = &self.history;
        blas_failed.load(Relaxed) && !blas_dropped.swap(true, Relaxed)
    }

    /// Queues a product by the vendor's BLAS, with sums in full `f32`.
    pub(crate) fn multiply(&self, product: &Product) -> Result<()> {
        let queued = self.blas.as_ref().expect("the caller has checked for one").multiply(product);
        self.history.blas_failed.store(queued.is_err(), Relaxed);
        queued
    }

    /// The library that runs convolutions, if one was asked for.
    pub(crate) fn convolver(&self) -> Option<&dyn Convolver> {
        self.convolver.as_deref()
    }

    /// Records the launches and products of `enqueue` instead of running them. It must make no
    /// other call. After a failure nothing has been queued, and the work can still be run directly.
    pub(crate) fn record(
        &self,
        enqueue: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Box<dyn Recording>> {
        Arc::clone(&self.queue).record(enqueue)
    }
}

/// Work that can be queued again and again.
pub(crate) trait Recording: Send {
    fn replay(&self) -> Result<()>;
}

/// A place in device memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Address(pub u64);

impl Address {
    pub(crate) const NULL: Self = Self(0);

    pub(crate) fn plus(self, bytes: usize) -> Self {
        Self(self.0 + bytes as u64)
    }

    /// As a vendor's functions take it.
    fn pointer(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.0 as usize)
    }
}

/// The threads of a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub blocks: [u32; 3],
    pub threads: u32,
    /// Whether its blocks may take their places while the last kernel still runs, on a card that
    /// allows it. That hides the launch, but crowds them on whichever multiprocessors are free
    /// first.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "no AMD card allows it"))]
    pub early: bool,
}

impl Grid {
    /// A count beyond 32 bits becomes one that every driver refuses.
    pub(crate) fn new(blocks: [usize; 3], threads: usize) -> Self {
        let narrow = |count| u32::try_from(count).unwrap_or(u32::MAX);
        Self { blocks: blocks.map(narrow), threads: narrow(threads), early: true }
    }
}

/// `y = x * transpose(weight)`, for each of some groups. A group has `inputs` adjacent columns of
/// `x`, and `outputs` adjacent rows of `weight` and columns of `y`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Product {
    pub x: Matrix,
    /// In the format of `x`.
    pub weight: Matrix,
    /// In that format, or in floats.
    pub y: Matrix,
    pub rows: usize,
    pub inputs: usize,
    pub outputs: usize,
    pub groups: usize,
}

impl Product {
    /// The product of some of its rows.
    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        let (x, y) = (self.x.skip_rows(rows.start), self.y.skip_rows(rows.start));
        Self { x, y, rows: rows.len(), ..*self }
    }
}
