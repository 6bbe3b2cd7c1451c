//! The parameters of attention, and of the ops that feed it.

use std::ops::Range;

use super::{Value, Weight};

/// How a row divides into heads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Heads {
    /// The number of heads.
    pub count: usize,
    /// The columns of each.
    pub dim: usize,
}

impl Heads {
    /// The columns of all heads together.
    pub fn width(self) -> usize {
        self.count * self.dim
    }

    /// The columns of one head.
    pub fn columns(self, head: usize) -> Range<usize> {
        head * self.dim..(head + 1) * self.dim
    }
}

/// What a cache holds for each position: a key and a value in each layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KvShape {
    /// The number of layers.
    pub layers: usize,
    /// The heads of a key, and of a value.
    pub heads: Heads,
    /// The same in the [`other_layers`](Self::other_layers).
    pub other_heads: Heads,
    /// A bit for each layer that has those. Only the KV cache has any.
    pub other_layers: u128,
    /// Whether a backend [may](super::Builder::allow_quantised_attention) hold them in 8 bits.
    pub may_quantise: bool,
}

impl KvShape {
    /// Of a cache that is never quantised.
    pub const fn new(layers: usize, heads: Heads) -> Self {
        Self { layers, heads, other_heads: heads, other_layers: 0, may_quantise: false }
    }

    /// The heads of `layer`.
    #[inline]
    pub fn heads_of(self, layer: usize) -> Heads {
        if layer < 128 && self.other_layers >> layer & 1 == 1 {
            self.other_heads
        } else {
            self.heads
        }
    }

    /// Where `layer` starts, if layers lie in order and each takes the `size` of its heads.
    #[inline]
    pub fn offset(self, layer: usize, size: impl Fn(Heads) -> usize) -> usize {
        let from_it = if layer < 128 { self.other_layers >> layer } else { 0 };
        let others = (self.other_layers.count_ones() - from_it.count_ones()) as usize;
        let usual = (layer - others).saturating_mul(size(self.heads));
        usual.saturating_add(others.saturating_mul(size(self.other_heads)))
    }

    /// The size of all layers together.
    #[inline]
    pub fn size(self, size: impl Fn(Heads) -> usize) -> usize {
        self.offset(self.layers, size)
    }
}

/// A place where keys and values outlive a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    /// The batch's paged KV cache. A sequence reaches its positions through its table of slots.
    SelfAttention,
    /// The cross-attention cache of an encoder output, which several sequences may share.
    CrossAttention,
}

/// Where attention finds its keys and values.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Keys {
    /// In the rows of `k` and `v` that belong to the query's sequence. A query's index among
    /// them is its row within the sequence.
    Inline { k: Value, v: Value },
    /// In one layer of a cache. A query's index among them is its position.
    Cached { cache: Cache, layer: usize },
}

/// The parameters of one attention op.
#[derive(Clone, Debug)]
pub struct Attention {
    /// The heads of a query.
    pub heads: Heads,
    /// The heads of a key. Each serves `heads.count / kv_heads` adjacent query heads.
    pub kv_heads: usize,
    /// Multiplies the product of a query and a key.
    pub scale: f32,
    /// Bounds that product softly, as [`Activation::Cap`](super::Activation::Cap) does.
    pub cap: Option<f32>,
    /// The keys that a query sees.
    pub mask: Mask,
    /// A term that depends on how far a key lies from the query.
    pub position: Option<PositionTerm>,
    /// Heads whose weights are also copied to the host, in strictly increasing order. Naming any
    /// makes the op slower.
    pub expose: Vec<usize>,
    /// Whether one softmax covers the KV cache's keys, and all those in the same layer of the
    /// cross-attention cache.
    pub merges_cross: bool,
}

impl Attention {
    /// Plain scaled dot-product attention, in which every query sees every key.
    pub fn new(heads: Heads) -> Self {
        Self {
            heads,
            kv_heads: heads.count,
            scale: (heads.dim as f32).sqrt().recip(),
            cap: None,
            mask: Mask::FULL,
            position: None,
            expose: Vec::new(),
            merges_cross: false,
        }
    }

    /// Whether its scores are just scaled products with one set of keys, and its weights stay on the device.
    pub fn is_plain(&self) -> bool {
        self.cap.is_none()
            && self.position.is_none()
            && self.expose.is_empty()
            && !self.merges_cross
    }

    /// The heads of a key, and of a value.
    pub fn key_heads(&self) -> Heads {
        Heads { count: self.kv_heads, ..self.heads }
    }

    /// The key head that serves query head `head`.
    pub fn key_head(&self, head: usize) -> usize {
        head / (self.heads.count / self.kv_heads)
    }
}

/// How far a query sees on each side of itself. `None` is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mask {
    /// The number of earlier keys.
    pub before: Option<usize>,
    /// The number of later keys.
    pub after: Option<usize>,
}

impl Mask {
    /// Every key.
    pub const FULL: Self = Self { before: None, after: None };
    /// The query's own key and all earlier ones.
    pub const CAUSAL: Self = Self { before: None, after: Some(0) };

    /// Which of `keys` keys the query at index `query` sees.
    pub fn visible(self, query: usize, keys: usize) -> Range<usize> {
        let start = self.before.map_or(0, |before| query.saturating_sub(before));
        let end = self.after.map_or(keys, |after| (query + 1).saturating_add(after));
        start..end.min(keys)
    }
}

/// A term of the scores that depends on the distance from query to key.
///
/// The tables are indexed by [`PositionTerm::entry`], in which `zero` is the entry of a key at
/// the query's own index and distances past either end use that end.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum PositionTerm {
    /// Subtracts the head's slope times the absolute distance.
    Alibi { slopes: Weight },
    /// Adds `table[head][entry]`. T5's buckets stop changing at a maximum distance, so listing
    /// each distance up to there expresses them exactly.
    Bias { table: Weight, zero: usize },
    /// Shaw's relative positions: adds `keys[entry]` to the key and `values[entry]` to the value,
    /// alike in every head.
    Shaw { keys: Weight, values: Option<Weight>, zero: usize },
    /// Transformer-XL's: adds the head's columns of `keys[entry]` to the key, and
    /// `bias[head][entry]` to the score. No sequence may reach past either end of the tables.
    TransformerXl { keys: Weight, bias: Weight, zero: usize },
}

impl PositionTerm {
    /// The entry for `key` as seen from `query`, in a table of `entries`.
    pub fn entry(query: usize, key: usize, zero: usize, entries: usize) -> usize {
        (key + zero).saturating_sub(query).min(entries - 1)
    }
}

/// Rotary positions. Pair `i` of each head turns by the row's position times frequency `i`;
/// columns beyond the pairs pass unchanged.
#[derive(Clone, Debug)]
pub struct Rope {
    /// A vector with one frequency for each pair.
    pub frequencies: Weight,
    /// The columns of a head.
    pub head_dim: usize,
    /// Whether pair `i` is columns `2i` and `2i + 1`, rather than `i` and `i + pairs`.
    pub interleaved: bool,
    /// Multiplies the pairs.
    pub amplitude: f32,
}

impl Rope {
    /// The two columns of a head that make up `pair`.
    pub fn columns(&self, pair: usize) -> (usize, usize) {
        if self.interleaved {
            (2 * pair, 2 * pair + 1)
        } else {
            (pair, pair + self.frequencies.cols)
        }
    }
}
