//! Large, aligned, zeroed allocations that fail with an error instead of an abort.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use latimer_engine_core::{Error, Result};
use memmap2::MmapMut;

/// A slice on pages of its own, which cost nothing until they are touched.
#[derive(Debug)]
pub(crate) struct Buffer<T> {
    pages: MmapMut,
    element: PhantomData<T>,
}

pub(crate) fn pages(bytes: usize) -> Result<MmapMut> {
    let pages = MmapMut::map_anon(bytes).map_err(|error| {
        Error::Compute(format!("cannot allocate {} MB of memory: {error}", bytes >> 20))
    })?;
    // Kernels stream through these, and huge pages spare them most page faults and table walks. A
    // system that declines is merely slower.
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    Ok(pages)
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn zeroed(len: usize) -> Result<Self> {
        Ok(Self { pages: pages(len.saturating_mul(size_of::<T>()))?, element: PhantomData })
    }

    /// The first `len` elements, after replacing the buffer if it is shorter.
    pub(crate) fn scratch(&mut self, len: usize) -> Result<&mut [T]> {
        if self.len() < len {
            *self = Self::zeroed(len.max(2 * self.len()))?;
        }
        Ok(&mut self[..len])
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.pages)
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.pages)
    }
}
