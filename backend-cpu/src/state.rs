//! The paged KV cache and the encoder outputs.

use std::ops::Range;

use latimer_engine_core::backend::StateSpec;
use latimer_engine_core::graph::KvShape;
use latimer_engine_core::{Error, Result};

use crate::attention::{Groups, packed_head_len, slot_len};
use crate::budget::{Budget, Reservation};
use crate::buffer::{Buffer, floats};

/// How keys and values are stored.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    /// Whether they are `f16` or [quantised](Self::quantises), and not `f32`.
    pub narrow: bool,
    /// The columns of a panel, in a cross-attention cache.
    pub panel: usize,
}

impl Format {
    /// The bytes of one float.
    pub(crate) fn size(self) -> usize {
        if self.narrow { 2 } else { 4 }
    }

    /// Whether such a cache is held in 8 bits.
    pub(crate) fn quantises(self, kv: KvShape) -> bool {
        self.narrow && kv.may_quantise && Groups::suits(kv.heads)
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
        let (kv, head_bytes, stored) = match spec {
            StateSpec::KvCache { slots, kv } => {
                (kv, slots * slot_len(kv.heads.dim) * format.size(), 0)
            }
            StateSpec::EncoderOutput { rows, width, kv } if format.quantises(kv) => {
                (kv, Groups::new(rows, kv.heads.dim).bytes(), rows * width)
            }
            StateSpec::EncoderOutput { rows, width, kv } => (
                kv,
                packed_head_len(format.panel, rows, kv.heads.dim) * format.size(),
                rows * width,
            ),
        };
        let layer_bytes = kv.heads.count * head_bytes;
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

    pub(crate) fn layer(&self, layer: usize) -> &[u8] {
        &self.kv[self.layer_range(layer)]
    }

    pub(crate) fn layer_mut(&mut self, layer: usize) -> &mut [u8] {
        let range = self.layer_range(layer);
        &mut self.kv[range]
    }

    fn layer_range(&self, layer: usize) -> Range<usize> {
        layer * self.layer_bytes..(layer + 1) * self.layer_bytes
    }
}
