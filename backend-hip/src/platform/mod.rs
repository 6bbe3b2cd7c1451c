//! All that the backend needs from a vendor's libraries.

mod blas;
mod compiler;
mod convolver;
#[cfg(feature = "cuda")]
mod cuda;
mod embedded;
mod graph;
#[cfg(feature = "hip")]
mod hip;
#[cfg_attr(not(any(feature = "hip", feature = "cuda")), allow(unused_imports, unused_macros))]
mod library;
mod module;
mod operands;
mod queue;
mod staging;
mod vendors;

pub(crate) use convolver::{Convolver, Operands, Problem};
pub(crate) use graph::Graph;
#[cfg(feature = "hip")]
pub(crate) use hip::limit_hardware_queues;
pub(crate) use operands::{Address, Grid, Matmul, Matrix};
pub(crate) use vendors::{open, survey};

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use blas::Blas;
use latimer_engine_core::Result;
use module::{Code, Modules};
use queue::{Direction, Queue};
use staging::Staging;

use crate::kernels::Kernel;

/// One card with its kernels, and one queue of work on it, which runs in order.
///
/// Any thread may call it, one at a time. Device memory holds no Rust values, so a wrong address
/// gives wrong numbers or an error, and the methods that take one are safe to call.
pub(crate) struct Platform {
    pub card: CardInfo,
    // Each part holds the queue until it has freed what it owns.
    convolver: Option<Box<dyn Convolver>>,
    blas: Option<Blas>,
    modules: Modules,
    staging: Mutex<Staging>,
    queue: Arc<dyn Queue>,
    launches: AtomicUsize,
    /// Whether the last call to BLAS failed.
    blas_failed: AtomicBool,
    blas_dropped: AtomicBool,
}

/// What shared code knows of a card.
pub(crate) struct CardInfo {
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
    /// Whether a call to its BLAS can be captured.
    pub captures_blas: bool,
    /// Whether its BLAS is known to beat our tiles, and so is not timed against them.
    pub has_tuned_blas: bool,
    /// As the prelude's `ASYNC_COPIES`.
    pub has_async_copies: bool,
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
    /// The vendor's libraries are added afterwards.
    fn new(card: CardInfo, queue: Arc<dyn Queue>, code: Code) -> Result<Self> {
        Ok(Self {
            card,
            convolver: None,
            blas: None,
            modules: Modules::new(&queue, code)?,
            staging: Mutex::new(Staging::new(Arc::clone(&queue))?),
            queue,
            launches: AtomicUsize::new(0),
            blas_failed: AtomicBool::new(false),
            blas_dropped: AtomicBool::new(false),
        })
    }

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
        // SAFETY: only device memory is touched.
        unsafe { self.queue.copy(from.pointer(), to.pointer(), bytes, Direction::DeviceToDevice) }
    }

    /// Compiles and loads those of `kernels` that are missing, side by side. Any other is compiled
    /// when it is first launched.
    pub(crate) fn prepare(&self, kernels: &[Kernel]) -> Result<()> {
        self.modules.prepare(kernels)
    }

    /// Queues a kernel. `arguments` are its parameters, laid out as in C.
    pub(crate) fn launch(&self, kernel: Kernel, grid: Grid, arguments: &[u8]) -> Result<()> {
        self.launches.fetch_add(1, Relaxed);
        self.modules.launch(kernel, grid, arguments)
    }

    /// How many kernels have been launched or captured.
    pub(crate) fn launches(&self) -> usize {
        self.launches.load(Relaxed)
    }

    /// Whether [`multiply`](Self::multiply) may be called.
    pub(crate) fn has_blas(&self) -> bool {
        self.blas.is_some() && !self.blas_dropped.load(Relaxed)
    }

    /// Stops using BLAS if the last call to it failed, and says whether that has just happened.
    pub(crate) fn drop_blas_if_failed(&self) -> bool {
        self.blas_failed.load(Relaxed) && !self.blas_dropped.swap(true, Relaxed)
    }

    /// Queues a matmul by the vendor's BLAS, with sums in full `f32`.
    pub(crate) fn multiply(&self, matmul: &Matmul) -> Result<()> {
        let queued = self.blas.as_ref().expect("the caller has checked for one").multiply(matmul);
        self.blas_failed.store(queued.is_err(), Relaxed);
        queued
    }

    /// The library that runs convolutions, if one was asked for.
    pub(crate) fn convolver(&self) -> Option<&dyn Convolver> {
        self.convolver.as_deref()
    }

    /// Captures the launches and matmuls of `enqueue` instead of running them. It must make no
    /// other call. After a failure nothing has been queued, and the work can still be run directly.
    pub(crate) fn capture(&self, enqueue: &mut dyn FnMut() -> Result<()>) -> Result<Graph> {
        Graph::capture(&self.queue, enqueue)
    }
}
