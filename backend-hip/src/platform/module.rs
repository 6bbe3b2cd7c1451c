//! The compiled kernels on a card.

use std::ptr;
use std::sync::Arc;

use latimer_engine_core::Result;

use super::library::Handle;
use super::operands::Grid;
use super::queue::Queue;
use crate::kernels::Kernel;

// Both vendors give these the same values.
const LAUNCH_PARAM_BUFFER_POINTER: Handle = ptr::without_provenance_mut(1);
const LAUNCH_PARAM_BUFFER_SIZE: Handle = ptr::without_provenance_mut(2);

pub(super) struct Module {
    handle: Handle,
    /// One for each [`Kernel`].
    functions: Vec<Handle>,
    /// HIP reads it in place, possibly after loading. Being on the heap also aligns it.
    _code: Vec<u8>,
    queue: Arc<dyn Queue>,
}

// SAFETY: the runtime's handles belong to no thread, and every use binds the card first.
unsafe impl Send for Module {}
// SAFETY: the handles never change, and the runtime may be called from several threads at once.
unsafe impl Sync for Module {}

impl Module {
    /// `code` is machine code for the card, or PTX with a final NUL, which the driver compiles.
    pub(super) fn load(queue: &Arc<dyn Queue>, code: Vec<u8>) -> Result<Self> {
        queue.bind()?;
        let (api, mut handle) = (queue.api(), ptr::null_mut());
        let paused = queue.pause_captures();
        // SAFETY: the code is whole, as it is built in or the cache has checked its sum.
        let status = unsafe { (api.load_module)(&mut handle, code.as_ptr().cast()) };
        drop(paused);
        queue.check("load the kernels", status)?;

        let mut module =
            Self { handle, functions: Vec::new(), _code: code, queue: Arc::clone(queue) };
        for name in Kernel::NAMES {
            let mut function = ptr::null_mut();
            // SAFETY: the module is loaded, the name is a C string, and it writes one handle.
            let status = unsafe { (api.get_function)(&mut function, handle, name.as_ptr()) };
            queue.check("find a kernel", status)?;
            module.functions.push(function);
        }
        Ok(module)
    }

    pub(super) fn launch(&self, kernel: Kernel, grid: Grid, arguments: &[u8]) -> Result<()> {
        let mut size = arguments.len();
        let (buffer, size) = (arguments.as_ptr().cast_mut().cast(), (&raw mut size).cast());
        let extra = [LAUNCH_PARAM_BUFFER_POINTER, buffer, LAUNCH_PARAM_BUFFER_SIZE, size];
        // SAFETY: the function is alive, and the runtime copies the arguments before it returns.
        unsafe { self.queue.launch(self.functions[kernel as usize], grid, extra) }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let _ = self.queue.wait();
        let _paused = self.queue.pause_captures();
        // SAFETY: the module is loaded, and none of its kernels is running.
        unsafe { (self.queue.api().unload_module)(self.handle) };
    }
}
