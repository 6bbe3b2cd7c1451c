//! The compiled kernels on a card.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use latimer_engine_core::Result;

use super::queue::Queue;
use super::sys::{self, Handle};
use crate::kernels::Kernel;
use crate::platform::Grid;
use crate::platform::parts::Launcher;
use crate::platform::staging::Transfers;

pub(super) struct Module {
    handle: Handle,
    /// One for each [`Kernel`].
    functions: Vec<Handle>,
    /// The runtime reads it in place, possibly after loading. Being on the heap also aligns it.
    _code: Vec<u8>,
    queue: Arc<Queue>,
}

// SAFETY: the runtime's handles belong to no thread, and every use selects the card first.
unsafe impl Send for Module {}
// SAFETY: the handles never change, and the runtime may be called from several threads at once.
unsafe impl Sync for Module {}

impl Module {
    /// `code` is a code object for the card.
    pub(super) fn load(queue: &Arc<Queue>, code: Vec<u8>) -> Result<Self> {
        queue.bind()?;
        let (hip, mut handle) = (queue.hip(), ptr::null_mut());
        // SAFETY: the code is whole, as it is built in or the cache has checked its sum.
        let status = unsafe { (hip.hipModuleLoadData)(&mut handle, code.as_ptr().cast()) };
        queue.check("load the kernels", status)?;

        let mut module =
            Self { handle, functions: Vec::new(), _code: code, queue: Arc::clone(queue) };
        for name in Kernel::NAMES {
            let mut function = ptr::null_mut();
            // SAFETY: the module is loaded, the name is a C string, and it writes one handle.
            let status =
                unsafe { (hip.hipModuleGetFunction)(&mut function, handle, name.as_ptr()) };
            queue.check("find a kernel", status)?;
            module.functions.push(function);
        }
        Ok(module)
    }
}

impl Launcher for Module {
    fn launch(&self, kernel: Kernel, grid: Grid, arguments: &[u8]) -> Result<()> {
        let stream = self.queue.bind()?;
        let (function, [x, y, z]) = (self.functions[kernel as usize], grid.blocks);
        let mut size = arguments.len();
        let mut extra: [*mut c_void; 5] = [
            ptr::without_provenance_mut(sys::HIP_LAUNCH_PARAM_BUFFER_POINTER),
            arguments.as_ptr().cast_mut().cast(),
            ptr::without_provenance_mut(sys::HIP_LAUNCH_PARAM_BUFFER_SIZE),
            (&raw mut size).cast(),
            ptr::without_provenance_mut(sys::HIP_LAUNCH_PARAM_END),
        ];
        let launch = self.queue.hip().hipModuleLaunchKernel;
        // SAFETY: the handles are alive. The runtime copies the kernel's parameters, all of which
        // `arguments` hold, before it returns.
        let status = unsafe {
            let (listed, packed) = (ptr::null_mut(), extra.as_mut_ptr());
            launch(function, x, y, z, grid.threads, 1, 1, 0, stream, listed, packed)
        };
        self.queue.check("launch a kernel", status)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let _ = self.queue.wait();
        // SAFETY: the module is loaded, and none of its kernels is running.
        unsafe { (self.queue.hip().hipModuleUnload)(self.handle) };
    }
}
