//! KV caches, encoder outputs and recurrent states, and how their contents are laid out.
//!
//! An entry is a key followed by its value. A KV cache is `[slot][layer]` of entries, so that
//! growing it only appends. An encoder output is its stored rows, and then `[layer][row]` of
//! entries, which may be in 8 bits.

use latimer_engine_core::backend::{self, Registry, StateId, StateSpec};
use latimer_engine_core::graph::{Cache, Heads, KvShape};
use latimer_engine_core::{Error, Result};

use super::heap::Buffer;
use super::{ALIGNMENT, Heap};
use crate::kernels::{OCTET, QUANTISED_DIM, QUANTISED_REALS};
use crate::platform::{Address, Matrix, Platform};
use crate::precision::Precision;

/// Every state that has been allocated and not yet released.
pub(crate) struct States {
    precision: Precision,
    /// Whether encoder outputs have entries in 8 bits where their model allows it.
    may_quantise: bool,
    live: Registry<backend::States, State>,
}

struct State {
    spec: StateSpec,
    buffer: Buffer,
    /// Where its entries start.
    stored_bytes: usize,
}

/// Where the entries of a cache lie.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CacheLayout {
    /// A row for each slot.
    pub first_layer: Matrix,
    /// The numbers from one layer to the next. In the KV cache, whose layers may differ in size,
    /// it is one, and kernels are given a [`layer_offset`] in place of a layer.
    pub layer_stride: usize,
}

/// Where `layer` starts within a slot of the KV cache.
pub(crate) fn layer_offset(kv: KvShape, layer: usize) -> usize {
    kv.offset(layer, |Heads { count, dim }| {
        count.saturating_mul(dim).div_ceil(OCTET / 2).saturating_mul(OCTET)
    })
}

impl States {
    pub(crate) fn new(precision: Precision, may_quantise: bool) -> Self {
        Self { precision, may_quantise, live: Registry::default() }
    }

    /// Whether a `cache` of this shape is in 8 bits.
    pub(crate) fn quantises(&self, cache: Cache, kv: KvShape) -> bool {
        self.may_quantise
            && kv.may_quantise
            && cache == Cache::CrossAttention
            && kv.heads.dim == QUANTISED_DIM
    }

    /// The numbers that one position takes the room of, in all layers.
    pub(crate) fn position(&self, cache: Cache, kv: KvShape) -> usize {
        match cache {
            Cache::SelfAttention => layer_offset(kv, kv.layers),
            Cache::CrossAttention => kv.layers.saturating_mul(self.cross_entry(kv)),
        }
    }

    /// The same in one layer of a cross-attention cache.
    fn cross_entry(&self, kv: KvShape) -> usize {
        let is_quantised = self.quantises(Cache::CrossAttention, kv);
        let dim = if is_quantised { QUANTISED_REALS } else { kv.heads.dim };
        kv.heads.count.saturating_mul(dim).saturating_mul(2)
    }

    pub(crate) fn allocate(&mut self, heap: &mut Heap, spec: StateSpec) -> Result<StateId> {
        let buffer = heap.allocate_rounded(self.bytes(spec))?;
        Ok(self.live.insert(State { spec, buffer, stored_bytes: self.stored_bytes(spec) }))
    }

    pub(crate) fn grow(&mut self, heap: &mut Heap, kv_cache: StateId, to: usize) -> Result<()> {
        let old @ StateSpec::KvCache { slots, kv } = self.spec(kv_cache)? else {
            return Err(Error::Request("only a KV cache can grow".into()));
        };
        let spec = StateSpec::KvCache { slots: to.max(slots), kv };
        let (kept, needed) = (self.bytes(old), self.bytes(spec));
        let state = self.live.get_mut(kv_cache)?;
        if needed > state.buffer.bytes {
            let larger = heap.allocate_rounded(needed)?;
            heap.platform().copy(state.buffer.address, larger.address, kept)?;
            state.buffer = larger;
        }
        state.spec = spec;
        Ok(())
    }

    pub(crate) fn release(&mut self, heap: &mut Heap, state: StateId) {
        if let Some(State { spec: StateSpec::EncoderOutput { .. }, buffer, .. }) =
            self.live.remove(state)
        {
            heap.recycle(buffer);
        }
    }

    #[inline]
    pub(crate) fn spec(&self, state: StateId) -> Result<StateSpec> {
        Ok(self.live.get(state)?.spec)
    }

    #[inline]
    pub(crate) fn cache(&self, state: StateId) -> Result<CacheLayout> {
        let State { spec, buffer, stored_bytes } = self.live.get(state)?;
        let address = buffer.address.plus(*stored_bytes);
        let (stride, layer_stride) = match *spec {
            StateSpec::KvCache { kv, .. } => (self.position(Cache::SelfAttention, kv), 1),
            StateSpec::EncoderOutput { rows, kv, .. } => {
                let entry = self.cross_entry(kv);
                (entry, rows * entry)
            }
            StateSpec::Recurrent { .. } => (0, 0),
        };
        let first_layer = Matrix { address, stride, precision: self.precision };
        Ok(CacheLayout { first_layer, layer_stride })
    }

    /// Where a recurrent state starts.
    pub(crate) fn address(&self, state: StateId) -> Result<Address> {
        Ok(self.live.get(state)?.buffer.address)
    }

    /// The rows that `Store` writes, which are not padded.
    pub(crate) fn stored(&self, encoder_output: StateId) -> Result<Matrix> {
        let (address, _, width) = self.stored_rows(encoder_output)?;
        Ok(Matrix { address, stride: width, precision: self.precision })
    }

    pub(crate) fn read(&self, platform: &Platform, encoder_output: StateId) -> Result<Vec<f32>> {
        let (address, rows, width) = self.stored_rows(encoder_output)?;
        self.precision.decode(rows * width, |bytes| platform.download(address, bytes))
    }

    fn stored_rows(&self, encoder_output: StateId) -> Result<(Address, usize, usize)> {
        let state = self.live.get(encoder_output)?;
        let (rows, width) = stored_shape(state.spec);
        Ok((state.buffer.address, rows, width))
    }

    /// Sizes saturate, so that an absurd one fails as any other that is too large.
    fn bytes(&self, spec: StateSpec) -> usize {
        let (slots, kv, cache) = match spec {
            StateSpec::KvCache { slots, kv } => (slots, kv, Cache::SelfAttention),
            StateSpec::EncoderOutput { rows, kv, .. } => (rows, kv, Cache::CrossAttention),
            StateSpec::Recurrent { len } => return len.max(1).saturating_mul(size_of::<f32>()),
        };
        let entries = self.array_bytes(&[slots, self.position(cache, kv)]);
        entries.saturating_add(self.stored_bytes(spec))
    }

    fn stored_bytes(&self, spec: StateSpec) -> usize {
        let (rows, width) = stored_shape(spec);
        self.array_bytes(&[rows, width]).div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT)
    }

    fn array_bytes(&self, shape: &[usize]) -> usize {
        shape.iter().fold(self.precision.size(), |bytes, &len| bytes.saturating_mul(len))
    }
}

fn stored_shape(spec: StateSpec) -> (usize, usize) {
    match spec {
        StateSpec::KvCache { .. } | StateSpec::Recurrent { .. } => (0, 0),
        StateSpec::EncoderOutput { rows, width, .. } => (rows, width),
    }
}
