//! Large, aligned, zeroed allocations that count against the budget, and fail with an error
//! instead of an abort.

use std::fmt::Display;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use latimer_engine_core::{Error, Result};
use memmap2::MmapMut;

use crate::budget::{Budget, Reservation};

/// A slice on pages of its own, which cost nothing until they are touched.
#[derive(Debug)]
pub(crate) struct Buffer<T> {
    pages: Option<(MmapMut, Reservation)>,
    budget: Budget,
    element: PhantomData<T>,
}

pub(crate) fn pages(budget: &Budget, bytes: usize) -> Result<(MmapMut, Reservation)> {
    let reservation = budget.reserve(bytes)?;
    let pages = MmapMut::map_anon(bytes).map_err(|error| refused(bytes, error))?;
    // Kernels stream through these, and huge pages spare them most page faults and table walks. A
    // system that declines is merely slower.
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    Ok((pages, reservation))
}

/// Zeros on the heap, where many small allocations are quicker.
pub(crate) fn floats(budget: &Budget, len: usize) -> Result<(Vec<f32>, Reservation)> {
    let (bytes, mut values) = (len.saturating_mul(size_of::<f32>()), Vec::new());
    let reservation = budget.reserve(bytes)?;
    values.try_reserve_exact(len).map_err(|error| refused(bytes, error))?;
    values.resize(len, 0.0);
    Ok((values, reservation))
}

fn refused(bytes: usize, cause: impl Display) -> Error {
    let mebibytes = bytes.div_ceil(1 << 20);
    Error::OutOfMemory(format!("the CPU is out of memory: {mebibytes} MiB were refused: {cause}"))
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn empty(budget: &Budget) -> Self {
        Self { pages: None, budget: budget.clone(), element: PhantomData }
    }

    pub(crate) fn zeroed(budget: &Budget, len: usize) -> Result<Self> {
        let pages = pages(budget, len.saturating_mul(size_of::<T>()))?;
        Ok(Self { pages: Some(pages), ..Self::empty(budget) })
    }

    pub(crate) fn budget(&self) -> &Budget {
        &self.budget
    }

    /// Leaves it empty.
    pub(crate) fn free(&mut self) {
        self.pages = None;
    }

    /// The first `len` elements, after replacing the buffer if it is shorter.
    pub(crate) fn scratch(&mut self, len: usize) -> Result<&mut [T]> {
        if self.len() < len {
            let doubled = len.max(2 * self.len());
            // The old pages go first, since the budget may not hold both.
            self.free();
            *self = Self::zeroed(&self.budget, doubled)?;
        }
        Ok(&mut self[..len])
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.pages.as_ref().map_or(&[], |(pages, _)| bytemuck::cast_slice(pages))
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        self.pages.as_mut().map_or(&mut [], |(pages, _)| bytemuck::cast_slice_mut(pages))
    }
}
