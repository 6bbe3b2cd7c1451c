//! Recorded work, as a CUDA graph.

use std::ptr;
use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};

use cudarc::driver::sys::{self, CUgraphExec, CUstreamCaptureMode};
use latimer_engine_core::Result;

use super::queue::Queue;
use crate::platform::Recording;

/// Shared by the threads that are capturing.
static CAPTURES: RwLock<()> = RwLock::new(());

/// Keeps every thread from capturing. Starting or ending cuBLAS or a module may wait for all the
/// streams of a context, which is not allowed while one of those is being captured.
pub(super) fn pause_captures() -> RwLockWriteGuard<'static, ()> {
    CAPTURES.write().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Graph {
    executable: CUgraphExec,
    queue: Arc<Queue>,
}

// SAFETY: a graph may be used from any thread, one at a time, and every use binds the context.
unsafe impl Send for Graph {}

impl Graph {
    pub(super) fn capture(
        queue: &Arc<Queue>,
        enqueue: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Self> {
        const ACTION: &str = "record a graph";
        let _capturing = CAPTURES.read().unwrap_or_else(PoisonError::into_inner);
        let stream = queue.bind()?;
        // The default mode would forbid other threads to allocate meanwhile.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is alive, and the capture ends below, on this thread.
        queue.check(ACTION, unsafe { sys::cuStreamBeginCapture_v2(stream, mode) })?;
        let enqueued = enqueue();
        let (mut graph, mut executable) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the stream is capturing, and it writes one handle.
        queue.check(ACTION, unsafe { sys::cuStreamEndCapture(stream, &mut graph) })?;

        let instantiated = enqueued.and_then(|()| {
            // SAFETY: the graph is alive, and it writes one handle.
            queue.check(ACTION, unsafe {
                sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0)
            })
        });
        // SAFETY: the graph is alive, and an executable does not depend on it.
        let _ = unsafe { sys::cuGraphDestroy(graph) };
        instantiated.map(|()| Self { executable, queue: Arc::clone(queue) })
    }
}

impl Recording for Graph {
    fn replay(&self) -> Result<()> {
        let stream = self.queue.bind()?;
        // SAFETY: both handles are alive.
        self.queue.check("replay a graph", unsafe { sys::cuGraphLaunch(self.executable, stream) })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let _ = self.queue.bind();
        // SAFETY: the executable is alive. If it is running, the driver frees it afterwards.
        let _ = unsafe { sys::cuGraphExecDestroy(self.executable) };
    }
}
