//! Memory for weights, handed out from a few large mappings or from the cache on disk.
//!
//! Most weights are smaller than a huge page, and on pages of their own they would get none. A
//! decoding step reads each weight once, and would then walk the page tables for every 4 kB.

use std::marker::PhantomData;
use std::ops::Deref;
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::Arc;

use bytemuck::Pod;
use latimer_engine_core::Result;
use latimer_engine_core::tensor::Tensor;
use memmap2::MmapRaw;

use crate::budget::{Budget, Reservation};
use crate::buffer::pages;
use crate::weight_cache::WeightCache;

const MAPPING_BYTES: usize = 32 << 20;
/// A larger piece has a mapping to itself, so that little of a shared one is left over.
const SHARED_BYTES: usize = MAPPING_BYTES / 4;
pub(crate) const CACHE_LINE: usize = 64;

type Mapping = Arc<(Arc<MmapRaw>, Reservation)>;

/// The layout that a tensor is given. The cache may hold one tensor in several.
#[derive(Clone, Copy)]
pub(crate) enum Packing {
    Table,
    Float,
    Int16,
    Int8,
    Int4,
}

pub(crate) struct Slab {
    budget: Budget,
    pub cache: Option<WeightCache>,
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
    pub(crate) fn new(budget: &Budget, cache: Option<WeightCache>) -> Self {
        Self { budget: budget.clone(), cache, current: None, used: 0 }
    }

    /// The `len` elements that `pack` makes of `tensor` in `packing`, starting from zeros. It is not
    /// called if the cache has them.
    pub(crate) fn packed<T: Pod>(
        &mut self,
        packing: Packing,
        tensor: &Tensor,
        len: usize,
        pack: impl FnOnce(&mut [T]),
    ) -> Result<Piece<T>> {
        let bytes = len.saturating_mul(size_of::<T>());
        if let Some((map, offset)) =
            self.cache.as_mut().and_then(|it| it.get(packing, tensor, bytes))
        {
            let mapping = Arc::new((map, self.budget.reserve(bytes)?));
            return Ok(Piece { mapping, offset, len, element: PhantomData });
        }
        let piece = self.zeroed::<T>(len)?;
        // SAFETY: the slab gave these aligned bytes of a writable mapping to this piece alone, and
        // any bytes are a `T`.
        pack(unsafe {
            from_raw_parts_mut(piece.mapping.0.as_mut_ptr().add(piece.offset).cast(), len)
        });
        if let Some(cache) = &mut self.cache {
            cache.put(packing, tensor, bytemuck::cast_slice(&piece));
        }
        Ok(piece)
    }

    fn zeroed<T: Pod>(&mut self, len: usize) -> Result<Piece<T>> {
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
        pages(&self.budget, bytes)
            .map(|(pages, reservation)| Arc::new((Arc::new(pages.into()), reservation)))
    }
}

impl<T: Pod> Deref for Piece<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: these aligned bytes of the mapping no longer change, and any bytes are a `T`.
        unsafe { from_raw_parts(self.mapping.0.as_ptr().add(self.offset).cast(), self.len) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_aligned_zeroed_and_apart_and_outlive_their_slab() {
        let mut slab = Slab::new(&Budget::of_process(), None);
        let tensor = Tensor::from_values(&[1], &[0.0]).unwrap();
        let lens = [1, 0, 17, SHARED_BYTES, SHARED_BYTES + 1].repeat(5);
        let fill = |(&len, mark): (&usize, u8)| {
            let pack = |piece: &mut [u8]| {
                assert!(piece.as_ptr().addr().is_multiple_of(64) && *piece == *vec![0; len]);
                piece.fill(mark);
            };
            (slab.packed(Packing::Table, &tensor, len, pack).unwrap(), mark)
        };
        let pieces = Vec::from_iter(lens.iter().zip(1..).map(fill));
        drop(slab);
        assert!(pieces.iter().all(|(piece, mark)| piece.iter().all(|byte| byte == mark)));
    }
}
