//! A stream on a card, and the card's memory.
//!
//! HIP's runtime and CUDA's driver have most functions in common. Those are called from here, and
//! a vendor's [`Queue`] adds what differs.

use std::ffi::{c_int, c_uint, c_void};
use std::ptr;
use std::sync::RwLockWriteGuard;

use latimer_engine_core::Result;

use super::library::{Handle, Status, Text, common_functions};
use super::operands::{Address, Grid};

// Both vendors give these the same values.
pub(super) const OUT_OF_MEMORY: Status = 2;
pub(super) const NO_DEVICE: Status = 100;
const STREAM_NON_BLOCKING: c_uint = 1;
const CAPTURE_MODE_THREAD_LOCAL: c_int = 1;

common_functions!(pub(super) Api {
    memory_info = hipMemGetInfo | cuMemGetInfo_v2(*mut usize, *mut usize) -> Status;
    allocate = hipMalloc | cuMemAlloc_v2(*mut Handle, usize) -> Status;
    free = hipFree | cuMemFree_v2(Handle) -> Status;
    allocate_pinned = hipHostMalloc | cuMemHostAlloc(*mut *mut c_void, usize, c_uint) -> Status;
    free_pinned = hipHostFree | cuMemFreeHost(*mut c_void) -> Status;

    create_stream = hipStreamCreateWithFlags | cuStreamCreate(*mut Handle, c_uint) -> Status;
    synchronize = hipStreamSynchronize | cuStreamSynchronize(Handle) -> Status;
    destroy_stream = hipStreamDestroy | cuStreamDestroy_v2(Handle) -> Status;

    load_module = hipModuleLoadData | cuModuleLoadData(*mut Handle, *const c_void) -> Status;
    get_function = hipModuleGetFunction | cuModuleGetFunction(*mut Handle, Handle, Text) -> Status;
    unload_module = hipModuleUnload | cuModuleUnload(Handle) -> Status;

    begin_capture = hipStreamBeginCapture | cuStreamBeginCapture_v2(Handle, c_int) -> Status;
    end_capture = hipStreamEndCapture | cuStreamEndCapture(Handle, *mut Handle) -> Status;
    instantiate = hipGraphInstantiateWithFlags | cuGraphInstantiateWithFlags(
        *mut Handle, Handle, u64,
    ) -> Status;
    launch_graph = hipGraphLaunch | cuGraphLaunch(Handle, Handle) -> Status;
    destroy_graph = hipGraphDestroy | cuGraphDestroy(Handle) -> Status;
    destroy_executable = hipGraphExecDestroy | cuGraphExecDestroy(Handle) -> Status;
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
}

/// The handles of a captured graph. Each is null unless it is alive.
pub(super) struct GraphHandles {
    pub source: Handle,
    pub executable: Handle,
}

/// Queues some launches.
pub(super) type Launches<'a> = &'a mut dyn FnMut() -> Result<()>;

/// One backend's use of a card, which other backends in the process may be using too.
pub(super) trait Queue: Send + Sync {
    fn api(&self) -> &Api;

    /// The card, for messages.
    fn description(&self) -> &str;

    /// The stream that runs the work.
    fn stream(&self) -> Handle;

    /// Makes the card this thread's, and returns the stream that work goes to.
    fn bind(&self) -> Result<Handle>;

    /// Turns the `status` of a failed `action` into an error.
    fn check(&self, action: &str, status: Status) -> Result<()>;

    /// Queues a copy.
    ///
    /// # Safety
    ///
    /// An end on the host must be `bytes` of pinned memory that nothing else uses before a `wait`.
    unsafe fn copy(&self, from: Handle, to: Handle, bytes: usize, way: Direction) -> Result<()>;

    /// Queues a kernel.
    ///
    /// # Safety
    ///
    /// `function` must be alive. `extra` must be the first four entries of a launch's `extra`
    /// parameter, which give a buffer of its arguments.
    unsafe fn launch(&self, function: Handle, grid: Grid, extra: [Handle; 4]) -> Result<()>;

    /// Fills `graph` by [`capture_source`](Self::capture_source) and
    /// [`instantiate`](Self::instantiate), with the precautions that the vendor's runtime needs.
    fn capture(&self, graph: &mut GraphHandles, launches: Launches<'_>) -> Result<()>;

    /// Binds the card, and waits unless the runtime can destroy a graph that is still running.
    fn prepare_to_destroy_graph(&self) -> Result<()> {
        self.wait()
    }

    /// Like [`bind`](Self::bind), for a call to a vendor's BLAS or convolutions.
    fn bind_for_library(&self) -> Result<Handle> {
        self.bind()
    }

    /// Keeps every thread from capturing, if loading or unloading a library would spoil a capture.
    fn pause_captures(&self) -> Option<RwLockWriteGuard<'static, ()>> {
        None
    }

    /// The bytes of the card that no program uses.
    fn free_memory(&self) -> Result<usize> {
        self.reported_free_memory()
    }

    /// `bytes` at a multiple of 256, or nothing if the card has no room.
    fn allocate(&self, bytes: usize) -> Result<Option<Address>> {
        self.allocate_from_runtime(bytes)
    }

    /// Is called just before the runtime takes `address` back.
    fn note_release(&self, _address: Address) {}

    fn reported_free_memory(&self) -> Result<usize> {
        self.bind()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: the card is this thread's, and it writes two sizes.
        let status = unsafe { (self.api().memory_info)(&mut free, &mut total) };
        self.check("report its memory", status).map(|()| free)
    }

    /// Plain memory, because HIP's stream-ordered allocator has lost data on some cards.
    fn allocate_from_runtime(&self, bytes: usize) -> Result<Option<Address>> {
        self.bind()?;
        let mut memory = ptr::null_mut();
        // SAFETY: the card is this thread's, and it writes one address.
        let status = unsafe { (self.api().allocate)(&mut memory, bytes) };
        match self.check("allocate memory", status) {
            Err(_) if status == OUT_OF_MEMORY => Ok(None),
            checked => checked.map(|()| Some(Address(memory.expose_provenance() as u64))),
        }
    }

    /// A card that has failed frees nothing, and the next run reports it.
    fn free(&self, address: Address) {
        let _ = self.wait();
        self.note_release(address);
        // SAFETY: no queued work uses the memory, and the runtime refuses an address not its own.
        unsafe { (self.api().free)(address.pointer()) };
    }

    /// Waits for all queued work.
    fn wait(&self) -> Result<()> {
        self.bind()?;
        // SAFETY: the stream is alive, and its card is this thread's.
        self.check("finish its work", unsafe { (self.api().synchronize)(self.stream()) })
    }

    fn create_stream(&self) -> Result<Handle> {
        self.bind()?;
        let mut stream = ptr::null_mut();
        // SAFETY: the card is this thread's, and it writes one handle.
        let status = unsafe { (self.api().create_stream)(&mut stream, STREAM_NON_BLOCKING) };
        self.check("start", status).map(|()| stream)
    }

    fn capture_source(&self, graph: &mut GraphHandles, launches: Launches<'_>) -> Result<()> {
        let (api, stream, mut source) = (self.api(), self.bind()?, ptr::null_mut());
        // The default mode would forbid other threads to allocate meanwhile.
        // SAFETY: the stream is alive, and the capture ends below, on this thread.
        let status = unsafe { (api.begin_capture)(stream, CAPTURE_MODE_THREAD_LOCAL) };
        self.check("capture a graph", status)?;
        let queued = launches();
        // SAFETY: the stream is capturing, and it writes one handle.
        self.check("capture a graph", unsafe { (api.end_capture)(stream, &mut source) })?;
        graph.source = source;
        queued
    }

    fn instantiate(&self, graph: &mut GraphHandles) -> Result<()> {
        let mut executable = ptr::null_mut();
        // SAFETY: the source is alive or null, which is refused, and it writes one handle.
        let status = unsafe { (self.api().instantiate)(&mut executable, graph.source, 0) };
        self.check("capture a graph", status).map(|()| graph.executable = executable)
    }
}
