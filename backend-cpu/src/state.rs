//! The paged KV cache and the encoder outputs.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use latimer_engine_core::backend::StateSpec;
use latimer_engine_core::{Error, Result};

use crate::attention::{Layer, packed_head_len, slot_len};
use crate::budget::{Budget, Reservation};
use crate::buffer::{Buffer, floats};
use crate::simd::Element;

/// How keys and values are stored.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    /// Whether they are `f16`, and not `f32`.
    pub half: bool,
    /// The columns of a panel, in a cross-attention cache.
    pub panel: usize,
}

impl Format {
    /// The bytes of one number.
    pub(crate) fn size(self) -> usize {
        if self.half { 2 } else { 4 }
    }
}

pub(crate) struct State {
    pub spec: StateSpec,
    /// The rows of an encoder output.
    pub stored: Vec<f32>,
    _stored_reservation: Reservation,
    /// `[layer][head]`, each head in the layout that attention reads that kind of state in.
    kv: Buffer<u8>,
    layer_bytes: usize,
    format: Format,
}

impl State {
    pub(crate) fn new(budget: &Budget, format: Format, spec: StateSpec) -> Result<Self> {
        let (kv, head_len, stored) = match spec {
            StateSpec::KvCache { slots, kv } => (kv, slots * slot_len(kv.heads.dim), 0),
            StateSpec::EncoderOutput { rows, width, kv } => {
                (kv, packed_head_len(format.panel, rows, kv.heads.dim), rows * width)
            }
        };
        let layer_bytes = kv.heads.count * head_len * format.size();
        let kv = Buffer::zeroed(budget, kv.layers * layer_bytes)?;
        let (stored, _stored_reservation) = floats(budget, stored)?;
        Ok(Self { spec, kv, stored, _stored_reservation, layer_bytes, format })
    }

    pub(crate) fn is_encoder_output(&self) -> bool {
        matches!(self.spec, StateSpec::EncoderOutput { .. })
    }

    /// The bytes of its keys and values.
    pub(crate) fn bytes(&self) -> usize {
        self.kv.len()
    }

    pub(crate) fn grow(&mut self, to: usize) -> Result<()> {
        match self.spec {
            StateSpec::KvCache { slots, .. } if to <= slots => Ok(()),
            _ => self.resize(to, |old, new, _| new[..old.len()].copy_from_slice(old)),
        }
    }

    /// Resizes a KV cache to `to` slots, of which the first hold what those in `kept` did.
    pub(crate) fn compact(&mut self, kept: &[u32], to: usize) -> Result<()> {
        self.resize(to, |old, new, len| {
            for (new, &slot) in new.chunks_exact_mut(len).zip(kept) {
                new.copy_from_slice(&old[slot as usize * len..][..len]);
            }
        })
    }

    /// `copy` is given each head of the old cache and of the new, and the bytes of a slot.
    fn resize(&mut self, to: usize, copy: impl Fn(&[u8], &mut [u8], usize)) -> Result<()> {
        let StateSpec::KvCache { slots, kv } = self.spec else {
            return Err(Error::Request("only a KV cache can be resized".into()));
        };
        let mut resized =
            Self::new(self.kv.budget(), self.format, StateSpec::KvCache { slots: to, kv })?;
        let len = slot_len(kv.heads.dim) * self.format.size();
        let old_heads = self.kv.chunks(slots.max(1) * len);
        for (new, old) in resized.kv.chunks_mut(to.max(1) * len).zip(old_heads) {
            copy(old, new, len);
        }
        *self = resized;
        Ok(())
    }

    pub(crate) fn layer(&self, layer: usize) -> Layer<'_> {
        let bytes = &self.kv[self.layer_range(layer)];
        if self.format.half { Layer::F16(cast_slice(bytes)) } else { Layer::F32(cast_slice(bytes)) }
    }

    /// `E` must be the type of its format.
    pub(crate) fn layer_mut<E: Element>(&mut self, layer: usize) -> &mut [E] {
        let range = self.layer_range(layer);
        cast_slice_mut(&mut self.kv[range])
    }

    fn layer_range(&self, layer: usize) -> Range<usize> {
        layer * self.layer_bytes..(layer + 1) * self.layer_bytes
    }
}
