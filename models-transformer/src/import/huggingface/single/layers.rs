//! Renames a stack's layers, and finds their sizes.

use std::ops::Range;

use latimer_engine_core::Result;
use latimer_engine_core::graph::Heads;
use latimer_engine_core::tensor::Tensor;

use super::{Config, Layout, Order, Renamer, Scheme};
use crate::import::heads_by_shape;
use crate::{LayerAttention, Positions, StackSpec};

// The families' words for the same thing.
const LAYERS: &[&str] = &["num_hidden_layers", "n_layer", "n_layers"];
const HEADS: &[&str] = &["num_attention_heads", "n_head", "n_heads"];
const EPSILON: &[&str] = &["rms_norm_eps", "layer_norm_epsilon", "layer_norm_eps"];
const ACTIVATION: &[&str] =
    &["hidden_activation", "activation_function", "hidden_act", "activation"];

/// The canonical names of a layer's products.
pub(super) const QKV: &str = "self_attention/linear_0";
pub(super) const OUT: &str = "self_attention/linear_1";
pub(super) const UP: &str = "ffn/linear_0";
pub(super) const GATE: &str = "ffn/linear_0_noact";
pub(super) const DOWN: &str = "ffn/linear_1";
/// Those of its norms, where each sublayer has one.
pub(super) const ATTENTION_NORM: &str = "self_attention/layer_norm";
pub(super) const FFN_NORM: &str = "ffn/layer_norm";

impl Layout {
    pub(super) fn stack(
        &self,
        config: &Config,
        tensors: &mut Renamer,
        side: &str,
    ) -> Result<StackSpec> {
        let layers: usize = config.any(LAYERS)?;
        let mut own = Vec::new();
        for layer in 0..layers {
            let (to, from) = (format!("{side}/layer_{layer}"), format!("{}.{layer}", self.layers));
            let has_keys = tensors.has(&format!("{from}.self_attn.k_proj.weight"));
            let keyless = self.keyless.filter(|_| !has_keys);
            let (norms, linears) = keyless.unwrap_or((self.norms, self.linears));
            tensors.linears(&to, &from, linears)?;
            for (own, theirs) in norms {
                self.rename_norm(tensors, &format!("{to}/{own}"), &format!("{from}.{theirs}"))?;
            }
            for (name, _) in linears.iter().filter(|_| self.transposed) {
                let name = format!("{to}/{name}/weight");
                tensors.rework(&name, &name, Tensor::transposed)?;
            }
            let heads = keyless.is_none().then(|| self.arrange_heads(config, tensors, &to));
            own.push(LayerAttention { heads: heads.transpose()?, ..LayerAttention::default() });
        }

        let width = tensors.renamed(&format!("{side}/layer_0/{DOWN}/weight"))?.rows();
        let first = own.iter().find_map(|layer| layer.heads);
        let (heads, kv_heads) =
            first.ok_or_else(|| tensors.mismatch("no layer has keys".into()))?;
        if config.get_or("head_dim", heads.dim)? != heads.dim {
            let Heads { count, dim } = heads;
            return Err(tensors.mismatch(format!("its {count} heads have {dim} columns")));
        }
        own.iter_mut().for_each(|layer| layer.heads = layer.heads.filter(|&it| Some(it) != first));

        let activation = config.activation(&config.any::<String>(ACTIVATION)?)?;
        Ok(StackSpec {
            kv_heads,
            layer_attention: own,
            gates_attention: matches!(self.order, Order::Gated),
            norm_placement: self.norm_placement,
            norm_epsilon: config.first(EPSILON)?.unwrap_or(1e-5),
            positions: match self.positions {
                Scheme::Table { .. } => Positions::Table,
                Scheme::Rotary { .. } => Positions::Rotary,
                Scheme::Other(positions) => positions,
            },
            ..StackSpec::new(layers, width, heads, activation)
        })
    }

    /// Puts the rows of the fused matmul of the layer at `scope` in their usual order. Returns its
    /// heads of a query, and its number of key heads.
    fn arrange_heads(
        &self,
        config: &Config,
        tensors: &mut Renamer,
        scope: &str,
    ) -> Result<(Heads, usize)> {
        let (attention, gate) =
            (format!("{scope}/self_attention"), matches!(self.order, Order::Gated));
        let (heads, kv_heads) =
            heads_by_shape(tensors.canonical(), &attention, config.any(HEADS)?, gate)?;
        if !heads.count.is_multiple_of(kv_heads) {
            let Heads { count, dim } = heads;
            return Err(
                tensors.mismatch(format!("its {count} heads of {dim} have {kv_heads} key heads"))
            );
        }
        if let Some(runs) = self.order.runs(heads, kv_heads) {
            for name in ["weight", "bias"].map(|part| format!("{scope}/{QKV}/{part}")) {
                tensors.rework(&name, &name, |fused| fused.gather(&runs))?;
            }
        }
        Ok((heads, kv_heads))
    }
}

impl Order {
    /// The runs of stored rows that give all queries, all keys, all values and any gates, unless they do already.
    fn runs(self, heads: Heads, kv_heads: usize) -> Option<Vec<Range<usize>>> {
        // The blocks, and where each part lies within one.
        let (blocks, parts) = match self {
            Self::Plain => return None,
            Self::Gated => {
                let halves =
                    |half| (0..heads.count).map(move |head| heads.columns(2 * head + half));
                let others = 2 * heads.width()..2 * (heads.width() + kv_heads * heads.dim);
                return Some(halves(0).chain([others]).chain(halves(1)).collect());
            }
            Self::ByKeyHead => {
                let (queries, dim) = (heads.width() / kv_heads, heads.dim);
                (kv_heads, [(0, queries), (queries, dim), (queries + dim, dim)])
            }
            Self::ByShard(shards) => {
                let len = heads.width() / shards;
                (shards, [(0, len), (2 * len, len), (len, len)])
            }
        };
        let size: usize = parts.iter().map(|(_, len)| len).sum();
        let runs = parts.into_iter().flat_map(|(start, len)| {
            (0..blocks).map(move |block| block * size + start..block * size + start + len)
        });
        Some(runs.collect())
    }
}
