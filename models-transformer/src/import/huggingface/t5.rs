//! The families that name their layers as T5 does.

use latimer_engine_core::Result;
use latimer_engine_core::graph::Heads;

use super::embeddings::Embeddings;
use super::rename::Linears;
use super::{Config, Renamer};
use crate::import::divide;
use crate::{Family, Positions, StackSpec, TransformerSpec};

const SELF_ATTENTION: Linears = &[("linear_0", &["q", "k", "v"]), ("linear_1", &["o"])];
const CROSS_ATTENTION: Linears =
    &[("linear_0", &["q"]), ("linear_1", &["k", "v"]), ("linear_2", &["o"])];
const PLAIN: Linears = &[("linear_0", &["wi"]), ("linear_1", &["wo"])];
const GATED: Linears =
    &[("linear_0", &["wi_0"]), ("linear_0_noact", &["wi_1"]), ("linear_1", &["wo"])];

/// T5, or one of its successors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Variant {
    T5,
    /// It never scales its output.
    Mt5,
    /// Each layer has position biases of its own.
    Umt5,
}

pub(super) fn text(
    config: &Config,
    tensors: &mut Renamer,
    variant: Variant,
) -> Result<TransformerSpec> {
    Embeddings::take(config, tensors, "lm_head.weight")?.put(tensors);
    // The first checkpoints have this, though nothing ever read it.
    tensors.take_optional("decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight");

    let layers = config.get("num_layers")?;
    let encoder = stack(config, tensors, variant, "encoder", layers)?;
    let decoder =
        stack(config, tensors, variant, "decoder", config.get_or("num_decoder_layers", layers)?)?;
    // Transformers 5 calls every T5 tied, and so has a key of its own for the scale.
    let tied = config.get_or("tie_word_embeddings", true)?;
    let scaled = variant != Variant::Mt5 && config.get_or("scale_decoder_outputs", tied)?;
    let output_scale = if scaled { (decoder.width as f32).sqrt().recip() } else { 1.0 };
    Ok(TransformerSpec { output_scale, ..TransformerSpec::new(Family::Text, encoder, decoder) })
}

/// Renames the layers of the `side` that is `encoder` or `decoder`, and describes them.
fn stack(
    config: &Config,
    tensors: &mut Renamer,
    variant: Variant,
    side: &str,
    layers: usize,
) -> Result<StackSpec> {
    let usual = if variant == Variant::T5 { "relu" } else { "gated-gelu" };
    let kind = config.get_or("feed_forward_proj", usual.to_owned())?;
    let activation = match kind.strip_prefix("gated-") {
        Some("gelu") => "gelu_new",
        other => other.unwrap_or(&kind),
    };
    let activation = config.activation(&config.get_or("dense_act_fn", activation.to_owned())?)?;

    let mut sublayers = vec![("self_attention", "SelfAttention", SELF_ATTENTION)];
    if side == "decoder" {
        sublayers.push(("attention", "EncDecAttention", CROSS_ATTENTION));
    }
    sublayers.push((
        "ffn",
        "DenseReluDense",
        if kind.starts_with("gated-") { GATED } else { PLAIN },
    ));
    for layer in 0..layers {
        for (index, (to, module, linears)) in sublayers.iter().enumerate() {
            let to = format!("{side}/layer_{layer}/{to}");
            let from = format!("{side}.block.{layer}.layer.{index}");
            tensors.rms_norm(&format!("{to}/layer_norm"), &format!("{from}.layer_norm"))?;
            tensors.linears(&to, &format!("{from}.{module}"), linears)?;
        }
    }
    tensors.rms_norm(&format!("{side}/layer_norm"), &format!("{side}.final_layer_norm"))?;
    for layer in 0..if variant == Variant::Umt5 { layers } else { 1 } {
        tensors.tensor(
            &format!("{side}/layer_{layer}/self_attention/relative_attention_bias"),
            &format!("{side}.block.{layer}.layer.0.SelfAttention.relative_attention_bias.weight"),
        )?;
    }

    let inner = tensors.renamed(&format!("{side}/layer_0/self_attention/linear_1/weight"))?.cols();
    let heads @ Heads { count, dim } =
        divide(inner, config.get("num_heads")?).map_err(|reason| config.error(reason))?;
    if dim != config.get_or("d_kv", dim)? {
        return Err(tensors.mismatch(format!("its {count} heads have a d_kv of {dim}")));
    }
    Ok(StackSpec {
        attention_scale: Some(1.0),
        norm_epsilon: config.get_or("layer_norm_epsilon", 1e-6)?,
        positions: Positions::Buckets {
            max_distance: config.get_or("relative_attention_max_distance", 128)?,
        },
        ..StackSpec::new(layers, config.get("d_model")?, heads, activation)
    })
}
