//! A layer's attention: to its own sequence, and to an encoder's result.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Attention, Cache, Keys, Mask, Value};

use super::{Head, Network, Side, Stack};

impl Stack<'_> {
    /// Stores `encoded`, and the keys and values that each of this decoder's layers reads from it.
    pub(super) fn remember(self, net: &mut Network<'_, '_>, encoded: Value) -> Result<()> {
        let heads = self.spec.key_heads();
        net.graph.store(encoded);
        for layer in 0..self.spec.layers {
            let scope = format!("decoder/layer_{layer}/attention/linear_1");
            let (k, v) = net.linear(encoded, &scope, Some(2 * heads.width()))?.split(heads.width());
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
        let scope = self.scope(layer, "self_attention");
        let (queries, heads) = (self.spec.heads.width(), self.spec.key_heads());
        let (q, rest) = net
            .linear(x, &format!("{scope}/linear_0"), Some(queries + 2 * heads.width()))?
            .split(queries);
        let (k, v) = rest.split(heads.width());
        let rope = self.rope(net, layer)?;
        let mut prepare = |x, norm: &str| {
            let x = self.optional_norm(net, x, &format!("{scope}/{norm}"), heads.dim)?;
            Result::<_>::Ok(rope.clone().map_or(x, |rope| net.graph.rope(x, rope)))
        };
        let (q, k) = (prepare(q, "q_norm")?, prepare(k, "k_norm")?);

        let own = self.spec.layer_attention.get(layer).cloned().unwrap_or_default();
        let (keys, mask) = match self.side {
            Side::Encoder => (Keys::Inline { k, v }, Mask::FULL),
            Side::Decoder { .. } | Side::Generator { .. } => {
                let mask = Mask { before: own.window.map(|keys| keys - 1), ..Mask::CAUSAL };
                (net.graph.kv_write(k, v, heads, Cache::SelfAttention, layer), mask)
            }
        };
        let shared = self.attention();
        let scale = own.scale.unwrap_or(shared.scale);
        let position = self.position_term(net, &scope, scale)?;
        let mixed = net.graph.attention(q, keys, Attention { mask, position, scale, ..shared });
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
        let attention = Attention { expose: expose.collect(), ..self.attention() };
        let mixed =
            net.graph.attention(q, Keys::Cached { cache: Cache::CrossAttention, layer }, attention);
        net.linear(mixed, &format!("{scope}/linear_2"), Some(x.width))
    }

    fn attention(self) -> Attention {
        let plain = Attention::new(self.spec.heads);
        Attention {
            kv_heads: self.spec.kv_heads,
            scale: self.spec.attention_scale.unwrap_or(plain.scale),
            cap: self.spec.score_cap,
            ..plain
        }
    }
}
