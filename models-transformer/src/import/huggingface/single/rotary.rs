//! Reads rotary positions, from the keys of Transformers 4 or of Transformers 5.

use latimer_engine_core::Result;

use super::Config;
use crate::Rotary;
use crate::rotary::Scaling;

const CONTEXT: &[&str] = &["max_position_embeddings", "n_positions", "max_seq_len"];
const ORIGINAL: &str = "original_max_position_embeddings";
const KIND: &[&str] = &["rope_type", "type"];

/// The rotation of a layer of that `kind`, whose heads have `head_dim` columns.
pub(super) fn read(
    config: &Config,
    kind: &str,
    head_dim: usize,
    interleaved: bool,
) -> Result<Rotary> {
    // Gemma 3's local layers once had only this key, and none of the scaling.
    let local =
        config.optional::<f32>("rope_local_base_freq")?.filter(|_| kind.starts_with("sliding"));
    let own = match config.part(&format!("rope_parameters.{kind}"))? {
        None if local.is_none() => parameters(config)?,
        own => own,
    };
    // Each parameter may also stand beside the others.
    let number = |keys: &[&str]| {
        let inner = own.as_ref().map(|own| own.first::<f32>(keys)).transpose()?.flatten();
        inner.map_or_else(|| config.first(keys), |inner| Ok(Some(inner)))
    };
    let share = number(&["partial_rotary_factor", "rotary_pct"])?.unwrap_or(1.0);
    let base = match &own {
        None if local.is_some() => local,
        _ => number(&["rope_theta", "rotary_emb_base"])?,
    };
    let base = base.unwrap_or(1e4);
    let (scaling, amplitude) = match &own {
        // The pairs are those of a whole head, and only a share of them turn.
        Some(own) if own.first::<String>(KIND)?.is_some_and(|kind| kind == "proportional") => {
            let (pairs, factor) =
                ((head_dim as f32 * share / 2.0 + 1e-3) as usize, own.get_or("factor", 1.0)?);
            let scaling = Scaling::Proportional { pairs: pairs.min(head_dim / 2), factor };
            return Ok(Rotary { dims: head_dim, base, interleaved, scaling, amplitude: 1.0 });
        }
        Some(own) => scaling(config, own)?,
        None => (Scaling::None, 1.0),
    };
    // A share such as 0.4 is a little less in binary.
    let dims = config.get_or("rotary_dim", (head_dim as f32 * share + 1e-3) as usize)?;
    Ok(Rotary { dims, base, interleaved, scaling, amplitude })
}

/// The most tokens that a model is made for, if it says.
pub(super) fn context(config: &Config) -> Result<Option<usize>> {
    let (stated, own) = (config.first::<usize>(CONTEXT)?, parameters(config)?);
    let Some((stated, own)) = stated.zip(own) else { return Ok(stated) };
    // These two are added to a configuration without a change to its stated context.
    let original = match own.first::<String>(KIND)?.as_deref() {
        Some("linear") if config.optional::<f32>("rope_local_base_freq")?.is_none() => stated,
        Some("yarn") => own.get_or(ORIGINAL, stated)?,
        _ => return Ok(Some(stated)),
    };
    Ok(Some(stated.max((original as f32 * own.get_or("factor", 1.0)?) as usize)))
}

fn parameters(config: &Config) -> Result<Option<Config>> {
    config.part("rope_scaling")?.map_or_else(|| config.part("rope_parameters"), |own| Ok(Some(own)))
}

/// With its amplitude.
fn scaling(config: &Config, own: &Config) -> Result<(Scaling, f32)> {
    let kind = own.first::<String>(KIND)?.unwrap_or_else(|| "default".into());
    let stretch = || {
        let context: usize = config.any(CONTEXT)?;
        let original = config.get_or(ORIGINAL, own.get_or(ORIGINAL, context)?)?;
        Result::<_>::Ok((own.get_or("factor", context as f32 / original as f32)?, original))
    };
    Ok(match &*kind {
        // Dynamic scaling begins only beyond the stated context.
        "default" | "dynamic" => (Scaling::None, 1.0),
        "linear" => (Scaling::Linear(own.get("factor")?), 1.0),
        "llama3" => {
            let ((factor, original), low) = (stretch()?, own.get("low_freq_factor")?);
            (Scaling::Llama3 { factor, low, high: own.get("high_freq_factor")?, original }, 1.0)
        }
        // Phi-3's first configurations called this `su` or `yarn`.
        "longrope" | "su" | "yarn"
            if kind != "yarn" || own.get::<Vec<f32>>("long_factor").is_ok() =>
        {
            let ((factor, original), short) = (stretch()?, own.get("short_factor")?);
            let amplitude =
                own.get_or("attention_factor", Rotary::listed_amplitude(factor, original))?;
            (Scaling::Listed { short, long: own.get("long_factor")?, original }, amplitude)
        }
        "yarn" => {
            let (factor, original) = stretch()?;
            let gain = |weight: f32| 1.0 + 0.1 * weight * factor.max(1.0).ln();
            let weights = own.optional("mscale")?.zip(own.optional("mscale_all_dim")?);
            let usual = weights.map_or(gain(1.0), |(own, all)| gain(own) / gain(all));
            let (low, high) = (own.get_or("beta_slow", 1.0)?, own.get_or("beta_fast", 32.0)?);
            let rounded = own.get_or("truncate", true)?;
            (
                Scaling::Yarn { factor, low, high, original, rounded },
                own.get_or("attention_factor", usual)?,
            )
        }
        _ => return Err(config.error(format!("Latimer does not implement the rope_type {kind:?}"))),
    })
}
