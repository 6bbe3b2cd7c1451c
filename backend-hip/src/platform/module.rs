//! The compiled kernels on a card.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::{ptr, thread};

use latimer_engine_core::{Error, Result};

use super::library::Handle;
use super::operands::Grid;
use super::queue::Queue;
use crate::kernels::{Kernel, Unit};

// Both vendors give these the same values.
const LAUNCH_PARAM_BUFFER_POINTER: Handle = ptr::without_provenance_mut(1);
const LAUNCH_PARAM_BUFFER_SIZE: Handle = ptr::without_provenance_mut(2);

/// Machine code for the card, or PTX with a final NUL, which the driver compiles.
pub(super) enum Code {
    /// That of every kernel.
    Whole(Vec<u8>),
    /// What compiles a unit, or finds it in the cache.
    ByUnit(Box<dyn Fn(Unit) -> Result<Vec<u8>> + Send + Sync>),
}

pub(super) struct Modules {
    code: Code,
    /// Each with the code that it came from, unless that is the whole. HIP reads code in place,
    /// possibly after loading. Being on the heap also aligns it.
    loaded: Mutex<Vec<(Handle, Vec<u8>)>>,
    /// One for each [`Kernel`].
    functions: Vec<OnceLock<Handle>>,
    queue: Arc<dyn Queue>,
}

// SAFETY: the runtime's handles belong to no thread, and every use binds the card first.
unsafe impl Send for Modules {}
// SAFETY: a handle never changes, and the runtime may be called from several threads at once.
unsafe impl Sync for Modules {}

impl Modules {
    pub(super) fn new(queue: &Arc<dyn Queue>, code: Code) -> Result<Self> {
        let functions = Kernel::ALL.iter().map(|_| OnceLock::new()).collect();
        let modules = Self { code, loaded: Mutex::default(), functions, queue: Arc::clone(queue) };
        if let Code::Whole(code) = &modules.code {
            let handle = modules.load(code)?;
            modules.keep(handle, Vec::new(), Kernel::ALL.iter().copied())?;
        }
        Ok(modules)
    }

    /// Loads the units of those `kernels` that are missing, and compiles each on a thread of its own.
    pub(super) fn prepare(&self, kernels: &[Kernel]) -> Result<()> {
        let Code::ByUnit(compile) = &self.code else { return Ok(()) };
        let missing = kernels.iter().filter(|&&it| self.functions[it as usize].get().is_none());
        let mut units = Vec::from_iter(missing.map(|kernel| kernel.unit()));
        units.sort_unstable();
        units.dedup();
        let compiled: Vec<_> = thread::scope(|scope| {
            let start = |&unit| thread::Builder::new().spawn_scoped(scope, move || compile(unit));
            let threads = Vec::from_iter(units.iter().map(start));
            let refused =
                |why| Error::Unavailable(format!("cannot start the kernel compiler: {why}"));
            let join = |thread: thread::ScopedJoinHandle<'_, _>| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            threads.into_iter().map(|thread| thread.map_err(refused).and_then(join)).collect()
        });
        for (unit, code) in units.into_iter().zip(compiled) {
            let code = code?;
            let kernels = Kernel::ALL.iter().copied().filter(|kernel| kernel.unit() == unit);
            self.keep(self.load(&code)?, code, kernels)?;
        }
        Ok(())
    }

    /// A kernel that has not been prepared is loaded now, which must not be during a capture.
    pub(super) fn launch(&self, kernel: Kernel, grid: Grid, arguments: &[u8]) -> Result<()> {
        let function = &self.functions[kernel as usize];
        if function.get().is_none() {
            self.prepare(&[kernel])?;
        }
        let (function, mut size) = (*function.get().expect("it is prepared"), arguments.len());
        let (buffer, size) = (arguments.as_ptr().cast_mut().cast(), (&raw mut size).cast());
        let extra = [LAUNCH_PARAM_BUFFER_POINTER, buffer, LAUNCH_PARAM_BUFFER_SIZE, size];
        // SAFETY: the function is alive, and the runtime copies the arguments before it returns.
        unsafe { self.queue.launch(function, grid, extra) }
    }

    fn load(&self, code: &[u8]) -> Result<Handle> {
        self.queue.bind()?;
        let mut handle = ptr::null_mut();
        let paused = self.queue.pause_captures();
        // SAFETY: the code is whole, as it is built in or the cache has checked its sum.
        let status = unsafe { (self.queue.api().load_module)(&mut handle, code.as_ptr().cast()) };
        drop(paused);
        self.queue.check("load the kernels", status).map(|()| handle)
    }

    /// Takes charge of a module and its code, and looks up its `kernels`.
    fn keep(
        &self,
        handle: Handle,
        code: Vec<u8>,
        kernels: impl Iterator<Item = Kernel>,
    ) -> Result<()> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner).push((handle, code));
        for kernel in kernels {
            let (mut function, name) = (ptr::null_mut(), kernel.name());
            // SAFETY: the module is loaded, the name is a C string, and it writes one handle.
            let status =
                unsafe { (self.queue.api().get_function)(&mut function, handle, name.as_ptr()) };
            self.queue.check("find a kernel", status)?;
            self.functions[kernel as usize].get_or_init(|| function);
        }
        Ok(())
    }
}

impl Drop for Modules {
    fn drop(&mut self) {
        let _ = self.queue.wait();
        let _paused = self.queue.pause_captures();
        for &(handle, _) in &*self.loaded.get_mut().unwrap_or_else(PoisonError::into_inner) {
            // SAFETY: the module is loaded, and none of its kernels is running.
            unsafe { (self.queue.api().unload_module)(handle) };
        }
    }
}
