//! The attributes that each layer of a text model has for itself.

use latimer_engine_core::Result;
use latimer_engine_core::graph::Heads;

use super::Variables;
use crate::import::heads_by_shape;
use crate::rotary::Scaling;
use crate::{LayerAttention, LinearAttention, Rotary};

/// Reads the layer at `scope`, in a stack whose first self-attention has `usual` heads and key heads.
/// Also gives the context that it states.
pub(super) fn layer(
    variables: &mut Variables,
    scope: &str,
    usual: (Heads, usize),
    is_gated: bool,
) -> Result<(LayerAttention, Option<usize>)> {
    let output_scale = variables.number(&format!("{scope}/layer_scalar"))?;
    let plain = LayerAttention { output_scale, ..LayerAttention::default() };
    if variables.has(&format!("{scope}/linear_attention/in_proj/weight")) {
        let mut heads = |kind| {
            let mut size = |name: String| {
                let size = variables.count(&format!("{scope}/linear_attention/{name}"))?;
                Result::<_>::Ok(size.unwrap_or(0).min(u16::MAX.into()))
            };
            let count = size(format!("num_{kind}_heads"))?;
            size(format!("{kind}_head_dim")).map(|dim| Heads { count, dim })
        };
        let linear = Some(LinearAttention { keys: heads("key")?, values: heads("value")? });
        return Ok((LayerAttention { linear, ..plain }, None));
    }

    // Latimer's windows always keep positions as they are, and cross-attention has none.
    for unused in ["attention/sliding_window", "self_attention/absolute_window"] {
        variables.number(&format!("{scope}/{unused}"))?;
    }
    let scope = &format!("{scope}/self_attention");
    let heads = heads_by_shape(&variables.0, scope, usual.0.count, is_gated)?;
    let longest = variables.count(&format!("{scope}/max_position_embeddings"))?;
    let own = LayerAttention {
        window: variables.count(&format!("{scope}/sliding_window"))?.filter(|&keys| keys > 0),
        rotary: rotary(variables, scope, heads.0.dim, longest)?,
        scale: variables.number(&format!("{scope}/queries_scale"))?,
        heads: Some(heads).filter(|&heads| heads != usual),
        ..plain
    };
    if own.heads.is_some() {
        // The shapes have told these.
        variables.number(&format!("{scope}/head_dim"))?;
        variables.number(&format!("{scope}/num_heads_kv"))?;
    }
    Ok((own, longest))
}

fn rotary(
    variables: &mut Variables,
    scope: &str,
    head_dim: usize,
    longest: Option<usize>,
) -> Result<Option<Rotary>> {
    let key = |name: &str| format!("{scope}/rotary_{name}");
    let Some(dims) = variables.count(&key("dim"))? else { return Ok(None) };
    let original =
        variables.count(&format!("{scope}/original_max_position_embeddings"))?.unwrap_or(0);
    let factor = variables.number(&key("scaling_factor"))?.unwrap_or(1.0);
    let scaling = match variables.count(&key("scaling_type"))? {
        None => Scaling::None,
        Some(0) => Scaling::Linear(factor),
        Some(1) => {
            let mut list =
                |name| variables.0.take(&key(name)).map(|list| list.to_vec()).unwrap_or_default();
            Scaling::Listed {
                short: list("scaling_short_factor"),
                long: list("scaling_long_factor"),
                original,
            }
        }
        Some(2) => {
            let low = variables.number(&key("low_freq_factor"))?.unwrap_or(1.0);
            let high = variables.number(&key("high_freq_factor"))?.unwrap_or(4.0);
            Scaling::Llama3 { factor, low, high, original }
        }
        Some(_) => return Err(variables.0.unimplemented(&key("scaling_type"))),
    };
    let stretch = longest.and_then(|longest| longest.checked_div(original));
    let stretch = stretch.filter(|_| !matches!(scaling, Scaling::Llama3 { .. }));
    Ok(Some(Rotary {
        dims: if dims == 0 { head_dim } else { dims },
        base: variables.number(&key("base"))?.unwrap_or(1e4),
        interleaved: variables.flag(&key("interleave"), true)?,
        amplitude: stretch
            .map_or(1.0, |stretch| Rotary::listed_amplitude(stretch as f32, original)),
        scaling,
    }))
}
