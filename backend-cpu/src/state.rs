//! The pool and the encoder memories, with keys and values stored as `E`.

use std::ops::Range;

use latimer_engine_core::backend::StateSpec;
use latimer_engine_core::{Error, Result};

use crate::attention::{packed_head_len, slot_len};
use crate::budget::{Budget, Reservation};
use crate::buffer::{Buffer, floats};
use crate::simd::{Element, Simd};

pub(crate) struct State<E> {
    pub spec: StateSpec,
    /// A memory's rows.
    pub stored: Vec<f32>,
    _stored_reservation: Reservation,
    /// `[layer][head]`, each head in the layout that attention reads that kind of state in.
    kv: Buffer<E>,
    layer_len: usize,
}

impl<E: Element> State<E> {
    pub(crate) fn new<S: Simd>(budget: &Budget, spec: StateSpec) -> Result<Self> {
        let (kv, head_len, stored) = match spec {
            StateSpec::KvCache { slots, kv } => (kv, slots * slot_len(kv.heads.dim), 0),
            StateSpec::EncoderOutput { rows, width, kv } => {
                (kv, packed_head_len::<S>(rows, kv.heads.dim), rows * width)
            }
        };
        let layer_len = kv.heads.count * head_len;
        let kv = Buffer::zeroed(budget, kv.layers * layer_len)?;
        let (stored, _stored_reservation) = floats(budget, stored)?;
        Ok(Self { spec, kv, stored, _stored_reservation, layer_len })
    }

    pub(crate) fn is_memory(&self) -> bool {
        matches!(self.spec, StateSpec::EncoderOutput { .. })
    }

    /// The bytes of its keys and values.
    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&*self.kv)
    }

    pub(crate) fn grow<S: Simd>(&mut self, to: usize) -> Result<()> {
        match self.spec {
            StateSpec::KvCache { slots, .. } if to <= slots => Ok(()),
            _ => self.resize::<S>(to, |old, new, _| new[..old.len()].copy_from_slice(old)),
        }
    }

    /// Resizes a pool to `to` slots, of which the first hold what those in `kept` did.
    pub(crate) fn compact<S: Simd>(&mut self, kept: &[u32], to: usize) -> Result<()> {
        self.resize::<S>(to, |old, new, len| {
            for (new, &slot) in new.chunks_exact_mut(len).zip(kept) {
                new.copy_from_slice(&old[slot as usize * len..][..len]);
            }
        })
    }

    /// `copy` is given each head of the old pool and of the new, and the length of a slot.
    fn resize<S: Simd>(&mut self, to: usize, copy: impl Fn(&[E], &mut [E], usize)) -> Result<()> {
        let StateSpec::KvCache { slots, kv } = self.spec else {
            return Err(Error::Request("only a pool can be resized".into()));
        };
        let mut resized = Self::new::<S>(self.kv.budget(), StateSpec::KvCache { slots: to, kv })?;
        let len = slot_len(kv.heads.dim);
        let old_heads = self.kv.chunks(slots.max(1) * len);
        for (new, old) in resized.kv.chunks_mut(to.max(1) * len).zip(old_heads) {
            copy(old, new, len);
        }
        *self = resized;
        Ok(())
    }

    pub(crate) fn layer(&self, layer: usize) -> &[E] {
        &self.kv[self.layer_range(layer)]
    }

    pub(crate) fn layer_mut(&mut self, layer: usize) -> &mut [E] {
        let range = self.layer_range(layer);
        &mut self.kv[range]
    }

    fn layer_range(&self, layer: usize) -> Range<usize> {
        layer * self.layer_len..(layer + 1) * self.layer_len
    }
}
