//! Captured launches, as a HIP or CUDA graph.

use std::ptr;
use std::sync::Arc;

use latimer_engine_core::Result;

use super::queue::{GraphHandles, Launches, Queue};

pub(crate) struct Graph {
    handles: GraphHandles,
    queue: Arc<dyn Queue>,
}

// SAFETY: a graph may be used from any thread, one at a time, and every use binds the card.
unsafe impl Send for Graph {}

impl Graph {
    pub(super) fn capture(queue: &Arc<dyn Queue>, launches: Launches<'_>) -> Result<Self> {
        let handles = GraphHandles { source: ptr::null_mut(), executable: ptr::null_mut() };
        let mut graph = Self { handles, queue: Arc::clone(queue) };
        queue.capture(&mut graph.handles, launches).map(|()| graph)
    }

    pub(crate) fn replay(&self) -> Result<()> {
        let stream = self.queue.bind()?;
        // SAFETY: both handles are alive.
        let status = unsafe { (self.queue.api().launch_graph)(self.handles.executable, stream) };
        self.queue.check("replay a graph", status)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let (api, GraphHandles { source, executable }) = (self.queue.api(), &self.handles);
        if source.is_null() && executable.is_null() {
            return;
        }
        let _ = self.queue.prepare_to_destroy_graph();
        // SAFETY: a handle that is not null is alive, and the runtime is ready to destroy it.
        unsafe {
            if !executable.is_null() {
                (api.destroy_executable)(*executable);
            }
            if !source.is_null() {
                (api.destroy_graph)(*source);
            }
        }
    }
}
