//! The paged KV cache, the encoder outputs and the recurrent states.

use std::ops::Range;

use latimer_engine_core::backend::StateSpec;
use latimer_engine_core::graph::{Heads, KvShape};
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

    /// Where `layer` starts among the keys and values of a state.
    fn offset(self, spec: StateSpec, layer: usize) -> usize {
        match spec {
            StateSpec::KvCache { slots, kv } => {
                kv.offset(layer, |heads| heads.count * slots * self.slot_bytes(heads))
            }
            StateSpec::EncoderOutput { rows, kv, .. } => {
                kv.offset(layer, |Heads { count, dim }| {
                    count
                        * match self.quantises(kv) {
                            true => Groups::new(rows, dim).bytes(),
                            false => packed_head_len(self.panel, rows, dim) * self.size(),
                        }
                })
            }
            StateSpec::Recurrent { .. } => 0,
        }
    }

    /// Those of one head in the KV cache.
    fn slot_bytes(self, heads: Heads) -> usize {
        slot_len(heads.dim) * self.size()
    }
}

pub(crate) struct State {
    pub spec: StateSpec,
    /// The rows of an encoder output, or a recurrent state.
    pub stored: Vec<f32>,
    _stored_reservation: Reservation,
    /// `[layer][head]`, each head in the layout that attention reads that kind of state in.
    kv: Buffer<u8>,
    format: Format,
}

impl State {
    pub(crate) fn new(budget: &Budget, format: Format, spec: StateSpec) -> Result<Self> {
        let (layers, stored) = match spec {
            StateSpec::KvCache { kv, .. } => (kv.layers, 0),
            StateSpec::EncoderOutput { rows, width, kv } => (kv.layers, rows * width),
            StateSpec::Recurrent { len } => (0, len),
        };
        let kv = Buffer::zeroed(budget, format.offset(spec, layers))?;
        let (stored, _stored_reservation) = floats(budget, stored)?;
        Ok(Self { spec, kv, stored, _stored_reservation, format })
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
        for layer in 0..kv.layers {
            let len = self.format.slot_bytes(kv.heads_of(layer));
            let old_heads = self.layer(layer).chunks(slots.max(1) * len);
            for (new, old) in resized.layer_mut(layer).chunks_mut(to.max(1) * len).zip(old_heads) {
                copy(old, new, len);
            }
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
        self.format.offset(self.spec, layer)..self.format.offset(self.spec, layer + 1)
    }
}
