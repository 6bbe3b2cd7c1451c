//! What a stack's configuration says about its attention: scales, windows and rotations.

use latimer_engine_core::Result;

use super::{Config, Layout, Order, Scheme, rotary};
use crate::StackSpec;

const SLIDING: &str = "sliding_attention";
const FULL: &str = "full_attention";
pub(super) const LINEAR: &str = "linear_attention";

impl Layout {
    pub(super) fn describe_attention(&self, stack: &mut StackSpec, config: &Config) -> Result<()> {
        stack.score_cap = cap(config, "attn_logit_softcapping")?;
        stack.attention_scale = match config.optional::<f32>("query_pre_attn_scalar")? {
            Some(square) => Some(square.sqrt().recip()),
            None if !config.get_or("scale_attn_weights", true)? => Some(1.0),
            None => config.optional("attn_config.softmax_scale")?,
        };
        let scale = stack.attention_scale.unwrap_or((stack.heads.dim as f32).sqrt().recip());
        let scale_falls = config.get_or("scale_attn_by_inverse_layer_idx", false)?;
        let window = config.optional("sliding_window")?.filter(|&keys| keys > 0);
        let window = window.filter(|_| config.get("use_sliding_window").unwrap_or(true));

        let is_hybrid = matches!(self.order, Order::Gated);
        for (layer, slides) in
            sliding_layers(config, stack.layers, is_hybrid)?.into_iter().enumerate()
        {
            let rotary = match self.positions {
                Scheme::Rotary { interleaved } => {
                    let kind = if slides { SLIDING } else { FULL };
                    Some(rotary::read(config, kind, stack.heads_of(layer).0.dim, interleaved)?)
                }
                _ => None,
            };
            let own = &mut stack.layer_attention[layer];
            (own.window, own.rotary) = (window.filter(|_| slides), rotary);
            own.scale = scale_falls.then(|| scale / (layer + 1) as f32);
        }
        Ok(())
    }
}

/// A soft bound, unless it is turned off.
pub(super) fn cap(config: &Config, key: &str) -> Result<Option<f32>> {
    Ok(config.optional(key)?.filter(|&cap| cap > 0.0))
}

/// Which layers keep to the window, if there is one. In a model that `is_hybrid`, those that lack full
/// attention have linear attention.
pub(super) fn sliding_layers(config: &Config, layers: usize, is_hybrid: bool) -> Result<Vec<bool>> {
    if let Some(kinds) = config.optional::<Vec<String>>("layer_types")? {
        let other = if is_hybrid { LINEAR } else { SLIDING };
        let are_known =
            kinds.len() == layers && kinds.iter().all(|kind| [other, FULL].contains(&&**kind));
        let odd = || {
            config.error(format!(
                "layer_types must give {other} or {FULL} for each of {layers} layers"
            ))
        };
        return are_known
            .then(|| kinds.iter().map(|kind| kind == SLIDING).collect())
            .ok_or_else(odd);
    }
    let (period, first) =
        (config.get_or("sliding_window_pattern", 0)?, config.get_or("max_window_layers", 0)?);
    Ok((0..layers).map(|layer| layer >= first && !(layer + 1).is_multiple_of(period)).collect())
}
