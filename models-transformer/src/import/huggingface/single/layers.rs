//! Renames a stack's layers, and finds their sizes.

use std::ops::Range;

use latimer_engine_core::Result;
use latimer_engine_core::graph::Heads;
use latimer_engine_core::tensor::Tensor;

use super::{Config, Layout, Order, Renamer, Scheme};
use crate::import::divide;
use crate::{Positions, StackSpec};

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
        for layer in 0..layers {
            let (to, from) = (format!("{side}/layer_{layer}"), format!("{}.{layer}", self.layers));
            tensors.linears(&to, &from, self.linears)?;
            for (own, theirs) in self.norms {
                self.rename_norm(tensors, &format!("{to}/{own}"), &format!("{from}.{theirs}"))?;
            }
            for (name, _) in self.linears.iter().filter(|_| self.transposed) {
                let name = format!("{to}/{name}/weight");
                tensors.rework(&name, &name, Tensor::transposed)?;
            }
        }

        let first = |name| tensors.renamed(&format!("{side}/layer_0/{name}/weight"));
        let (width, inner, fused) = (first(OUT)?.rows(), first(OUT)?.cols(), first(QKV)?.rows());
        let heads = divide(inner, config.any(HEADS)?).map_err(|reason| config.error(reason))?;
        let kv_heads = fused.saturating_sub(inner) / (2 * heads.dim);
        if !heads.count.is_multiple_of(kv_heads)
            || config.get_or("head_dim", heads.dim)? != heads.dim
        {
            let Heads { count, dim } = heads;
            return Err(
                tensors.mismatch(format!("its {count} heads of {dim} have {kv_heads} key heads"))
            );
        }
        if let Some(runs) = self.order.runs(heads, kv_heads) {
            for (layer, part) in (0..layers).flat_map(|layer| [(layer, "weight"), (layer, "bias")])
            {
                let name = format!("{side}/layer_{layer}/{QKV}/{part}");
                tensors.rework(&name, &name, |fused| fused.gather(&runs))?;
            }
        }

        let activation = config.activation(&config.any::<String>(ACTIVATION)?)?;
        Ok(StackSpec {
            kv_heads,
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
}

impl Order {
    /// The runs of stored rows that give all queries, all keys and all values, unless they do already.
    fn runs(self, heads: Heads, kv_heads: usize) -> Option<Vec<Range<usize>>> {
        // The blocks, and where each part lies within one.
        let (blocks, parts) = match self {
            Self::Plain => return None,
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
