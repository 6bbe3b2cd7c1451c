//! The kernels that the build script compiled for the host.

use std::ffi::{CStr, c_char};
use std::slice;

/// Each architecture, a format of numbers, and the kernels. Several share one build.
static TARGETS: &[(&str, &str, &Build)] = include!(concat!(env!("OUT_DIR"), "/builds.rs"));

/// Not a number in any format, and an index far beyond any array.
pub(crate) const POISON: u8 = 0xFF;

/// The whole module for one architecture and compute type, as `host/entry.h` describes it.
#[repr(C)]
pub(crate) struct Build {
    kernels: *const Kernel,
    count: usize,
    shared_start: *mut u8,
    shared_end: *mut u8,
}

/// One entry point, as `host/entry.h` describes it.
#[repr(C)]
pub(crate) struct Kernel {
    name: *const c_char,
    pub(super) run: unsafe extern "C" fn(arguments: *const u8),
    pub max_threads: u32,
    pub argument_bytes: u32,
}

// SAFETY: the description never changes, and shared memory is touched only under the fibers' lock.
unsafe impl Sync for Build {}
// SAFETY: the description never changes.
unsafe impl Sync for Kernel {}

impl Build {
    pub(crate) fn find(architecture: &str, real: &str) -> Option<&'static Self> {
        let mut targets = TARGETS.iter();
        targets.find(|target| (target.0, target.1) == (architecture, real)).map(|found| found.2)
    }

    pub(crate) fn kernel(&'static self, name: &str) -> Option<&'static Kernel> {
        // SAFETY: the table is a constant array of that length.
        let kernels = unsafe { slice::from_raw_parts(self.kernels, self.count) };
        kernels.iter().find(|kernel| kernel.name() == name)
    }

    /// # Safety
    ///
    /// None of its kernels may be running.
    pub(super) unsafe fn poison_shared_memory(&self) {
        let bytes = self.shared_end.addr() - self.shared_start.addr();
        // SAFETY: the section holds only variables that are written before they are read.
        unsafe { self.shared_start.write_bytes(POISON, bytes) };
    }
}

impl Kernel {
    pub(crate) fn name(&self) -> &str {
        // SAFETY: it is a string literal.
        unsafe { CStr::from_ptr(self.name) }.to_str().unwrap_or_default()
    }
}
