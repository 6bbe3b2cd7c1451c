//! Memory for weights, handed out from a few large mappings.
//!
//! Most weights are smaller than a huge page, and on pages of their own they would get none. A
//! decoding step reads each weight once, and would then walk the page tables for every 4 kB.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::Arc;

use bytemuck::Pod;
use latimer_engine_core::Result;
use memmap2::MmapRaw;

use crate::budget::{Budget, Reservation};
use crate::buffer::pages;

const MAPPING_BYTES: usize = 32 << 20;
/// A larger piece has a mapping to itself, so that little of a shared one is left over.
const SHARED_BYTES: usize = MAPPING_BYTES / 4;
const CACHE_LINE: usize = 64;

type Mapping = Arc<(MmapRaw, Reservation)>;

pub(crate) struct Slab {
    budget: Budget,
    current: Option<Mapping>,
    used: usize,
}

/// A slice that starts on a cache line. Its mapping is freed with the last piece of it.
pub(crate) struct Piece<T> {
    mapping: Mapping,
    offset: usize,
    len: usize,
    element: PhantomData<T>,
}

impl Slab {
    pub(crate) fn new(budget: &Budget) -> Self {
        Self { budget: budget.clone(), current: None, used: 0 }
    }

    pub(crate) fn budget(&self) -> &Budget {
        &self.budget
    }

    pub(crate) fn zeroed<T: Pod>(&mut self, len: usize) -> Result<Piece<T>> {
        const { assert!(align_of::<T>() <= CACHE_LINE) };
        let (bytes, element) = (len.saturating_mul(size_of::<T>()), PhantomData);
        if bytes > SHARED_BYTES {
            return Ok(Piece { mapping: self.map(bytes)?, offset: 0, len, element });
        }
        let (mapping, offset) = match &self.current {
            Some(mapping) if self.used + bytes <= MAPPING_BYTES => (mapping.clone(), self.used),
            _ => (self.map(MAPPING_BYTES)?, 0),
        };
        self.current = Some(mapping.clone());
        self.used = (offset + bytes).next_multiple_of(CACHE_LINE);
        Ok(Piece { mapping, offset, len, element })
    }

    fn map(&self, bytes: usize) -> Result<Mapping> {
        pages(&self.budget, bytes).map(|(pages, reservation)| Arc::new((pages.into(), reservation)))
    }
}

impl<T: Pod> Deref for Piece<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the slab gave these aligned bytes of the mapping to this piece alone, and any
        // bytes are a `T`.
        unsafe { from_raw_parts(self.mapping.0.as_ptr().add(self.offset).cast(), self.len) }
    }
}

impl<T: Pod> DerefMut for Piece<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`, and the mapping is writable.
        unsafe { from_raw_parts_mut(self.mapping.0.as_mut_ptr().add(self.offset).cast(), self.len) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_aligned_zeroed_and_apart_and_outlive_their_slab() {
        let mut slab = Slab::new(&Budget::of_process());
        let lens = [1, 0, 17, SHARED_BYTES, SHARED_BYTES + 1].repeat(5);
        let fill = |(&len, mark): (&usize, u8)| {
            let mut piece = slab.zeroed::<u8>(len).unwrap();
            assert!(piece.as_ptr().addr().is_multiple_of(64) && *piece == *vec![0; len]);
            piece.fill(mark);
            (piece, mark)
        };
        let pieces = Vec::from_iter(lens.iter().zip(1..).map(fill));
        drop(slab);
        assert!(pieces.iter().all(|(piece, mark)| piece.iter().all(|byte| byte == mark)));
    }
}
