//! A layer's attention: to its own sequence, and to an encoder's result.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Activation, Attention, Cache, Heads, Keys, Mask, Value};

use super::{Head, Network, Side, Stack};

impl Stack<'_> {
    /// Stores `encoded`, and the keys and values that each of this decoder's layers reads from it.
    pub(super) fn remember(self, net: &mut Network<'_, '_>, encoded: Value) -> Result<()> {
        let heads = self.spec.key_heads();
        let (sublayer, linear) = if self.spec.merges_cross {
            ("self_attention", "memory_kv")
        } else {
            ("attention", "linear_1")
        };
        net.graph.store(encoded);
        for layer in 0..self.spec.layers {
            let scope = self.scope(layer, sublayer);
            let both =
                net.linear(encoded, &format!("{scope}/{linear}"), Some(2 * heads.width()))?;
            let (mut k, v) = both.split(heads.width());
            if self.spec.merges_cross {
                k = self.optional_norm(net, k, &format!("{scope}/k_norm"), heads.dim)?;
            }
            net.graph.kv_write(k, v, heads, Cache::CrossAttention, layer);
        }
        Ok(())
    }

    pub(super) fn self_attention(
        self,
        net: &mut Network<'_, '_>,
        x: Value,
        layer: usize,
    ) -> Result<Value> {
        let (scope, own) = (self.scope(layer, "self_attention"), self.spec.layer(layer));
        let shared = self.attention(self.spec.heads_of(layer));
        let (queries, heads) = (shared.heads.width(), shared.key_heads());
        let keys = if own.keys_from.is_some() { 0 } else { heads.width() };
        let gates = if self.spec.gates_attention { queries } else { 0 };
        let fused =
            net.linear(x, &format!("{scope}/linear_0"), Some(queries + 2 * keys + gates))?;
        let (q, rest) = fused.split(queries);
        let (k, rest) = rest.split(keys);
        let (v, gate) = rest.split(keys);

        let rope = self.rope(net, layer)?;
        let norm = |net: &mut Network<'_, '_>, x, name: &str| {
            self.optional_norm(net, x, &format!("{scope}/{name}_norm"), heads.dim)
        };
        let prepare = |net: &mut Network<'_, '_>, x, name| {
            norm(net, x, name).map(|x| rope.clone().map_or(x, |rope| net.graph.rope(x, rope)))
        };
        let v = norm(net, v, "v")?;
        let q = prepare(net, q, "q")?;
        let (cache, cached) =
            (Cache::SelfAttention, self.cache_layer(own.keys_from.unwrap_or(layer)));
        let keys = match (own.keys_from, self.side) {
            (Some(_), _) => Keys::Cached { cache, layer: cached },
            (None, Side::Encoder) => Keys::Inline { k: prepare(net, k, "k")?, v },
            (None, _) => {
                let k = prepare(net, k, "k")?;
                net.graph.kv_write(k, v, heads, cache, cached)
            }
        };

        let (mask, scale) = (self.mask(own.window), own.scale.unwrap_or(shared.scale));
        let (position, merges_cross) =
            (self.position_term(net, &scope, scale)?, self.spec.merges_cross);
        let mut mixed = net.graph.attention(
            q,
            keys,
            Attention { mask, position, scale, merges_cross, ..shared },
        );
        if self.spec.gates_attention {
            let gate = net.graph.activate(gate, Activation::Sigmoid);
            mixed = net.graph.multiply(gate, mixed);
        }
        net.linear(mixed, &format!("{scope}/linear_1"), Some(x.width))
    }

    pub(super) fn cross_attention(
        self,
        net: &mut Network<'_, '_>,
        x: Value,
        layer: usize,
    ) -> Result<Value> {
        let scope = self.scope(layer, "attention");
        let q = net.linear(x, &format!("{scope}/linear_0"), Some(self.spec.heads.width()))?;
        let exposed = if let Side::Decoder { exposed } = self.side { exposed } else { &[] };
        let expose =
            (0..self.spec.heads.count).filter(|&head| exposed.contains(&Head { layer, head }));
        let shared = self.attention((self.spec.heads, self.spec.kv_heads));
        let keys = Keys::Cached { cache: Cache::CrossAttention, layer };
        let mixed = net.graph.attention(q, keys, Attention { expose: expose.collect(), ..shared });
        net.linear(mixed, &format!("{scope}/linear_2"), Some(x.width))
    }

    fn attention(self, (heads, kv_heads): (Heads, usize)) -> Attention {
        let plain = Attention::new(heads);
        Attention {
            kv_heads,
            scale: self.spec.attention_scale.unwrap_or(plain.scale),
            cap: self.spec.score_cap,
            ..plain
        }
    }

    fn mask(self, window: Option<usize>) -> Mask {
        match self.side {
            Side::Encoder if self.spec.splits_window => Mask {
                before: window.map(|keys| (keys - 1) / 2),
                after: window.map(|keys| keys / 2),
            },
            Side::Encoder => Mask { before: window, after: window },
            _ => Mask { before: window.map(|keys| keys - 1), ..Mask::CAUSAL },
        }
    }

    /// The place of `layer` among those that write to the KV cache.
    fn cache_layer(self, layer: usize) -> usize {
        let earlier = self.spec.layer_attention.iter().take(layer);
        layer - earlier.filter(|it| it.keys_from.is_some() || it.linear.is_some()).count()
    }
}
