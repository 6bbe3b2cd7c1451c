//! Gemma 4's text model. Its full-attention layers have larger heads, its last layers may share earlier
//! ones' keys, and the small models have an embedding for each layer.

use latimer_engine_core::Result;
use latimer_engine_core::tensor::Tensor;
use serde_json::Value;

use super::attention::sliding_layers;
use super::layers::{DOWN, GATE, OUT, QKV, UP};
use super::llamas::{GEMMA_3, NORMS_AROUND};
use super::{Config, Layout, Renamer};
use crate::TransformerSpec;

pub(super) const LAYOUT: Layout = Layout {
    model_types: &["gemma4", "gemma4_text", "gemma4_unified", "gemma4_unified_text"],
    defaults: r#"{"hidden_activation": "gelu_pytorch_tanh", "max_position_embeddings": 131072,
        "num_attention_heads": 8, "num_hidden_layers": 30, "query_pre_attn_scalar": 1,
        "rms_norm_eps": 1e-6, "sliding_window": 512, "sliding_window_pattern": 6,
        "rope_parameters": {"sliding_attention": {"rope_theta": 1e4}, "full_attention":
            {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6}}}"#,
    refused: &["enable_moe_block"],
    ignored: &[
        "audio_tower.",
        "embed_audio.",
        "embed_vision.",
        "vision_embedder.",
        "vision_tower.",
    ],
    keyless: Some((
        NORMS_AROUND.split_at(5).0,
        &[
            (QKV, &["self_attn.q_proj"]),
            (OUT, &["self_attn.o_proj"]),
            (UP, &["mlp.gate_proj"]),
            (GATE, &["mlp.up_proj"]),
            (DOWN, &["mlp.down_proj"]),
        ],
    )),
    adapt: |_, config, tensors| prepare_keys(config, tensors),
    complete,
    ..GEMMA_3
};

/// The first layer that has no keys of its own.
fn first_sharing(config: &Config) -> Result<usize> {
    let layers: usize = config.get("num_hidden_layers")?;
    Ok(layers.saturating_sub(config.get_or("num_kv_shared_layers", 0)?))
}

/// Discards the keys that a checkpoint holds for sharing layers, and lets keys stand for absent values.
fn prepare_keys(config: &Config, tensors: &mut Renamer) -> Result<()> {
    if config.optional::<Value>("use_bidirectional_attention")?.is_some_and(|it| it == "all") {
        return Err(config.error("Latimer does not implement use_bidirectional_attention for text"));
    }
    let first = first_sharing(config)?;
    tensors.respell(|name| {
        let of_layer = name.strip_prefix("layers.").and_then(|rest| rest.split_once(".self_attn."));
        let is_unused = of_layer.is_some_and(|(layer, part)| {
            layer.parse().is_ok_and(|layer: usize| layer >= first) && part.starts_with(['k', 'v'])
        });
        (!is_unused).then(|| name.to_owned())
    });
    let keys_are_values = config.get_or("attention_k_eq_v", false)?;
    for layer in 0..first {
        let name = |part| format!("layers.{layer}.self_attn.{part}");
        if !tensors.has(&name("k_proj.weight")) {
            return Err(
                tensors.mismatch(format!("the tensor {} is missing", name("k_proj.weight")))
            );
        } else if keys_are_values && !tensors.has(&name("v_proj.weight")) {
            tensors.duplicate(&name("v_proj.weight"), &name("k_proj.weight"));
            tensors.duplicate(&name("v_proj.bias"), &name("k_proj.bias"));
        }
    }
    Ok(())
}

fn complete(spec: &mut TransformerSpec, config: &Config, tensors: &mut Renamer) -> Result<()> {
    let (stack, first) = (&mut spec.decoder, first_sharing(config)?);
    let slides = sliding_layers(config, stack.layers, false)?;
    if slides.last() == Some(&true) {
        return Err(config.error("the last of layer_types must be full_attention"));
    }
    stack.embedding_scale = (stack.width as f32).sqrt();
    for layer in 0..stack.layers {
        if layer >= first {
            let source = slides[..first].iter().rposition(|&other| other == slides[layer]);
            let source = source.ok_or_else(|| config.error("num_kv_shared_layers is too large"))?;
            stack.layer_attention[layer] = stack.layer(source);
            stack.layer_attention[layer].keys_from = Some(source);
        }
        let scalar = tensors.take_optional(&format!("layers.{layer}.layer_scalar"));
        stack.layer_attention[layer].output_scale = scalar.map(|scalar| scalar.to_vec()[0]);
        // Values are normalised too, without a learnt scale.
        let norm = |kind| format!("decoder/layer_{layer}/self_attention/{kind}_norm/gamma");
        let ones = |scale: &Tensor| Tensor::from_values(scale.shape(), &vec![1.0; scale.cols()]);
        tensors.rework(&norm("v"), &norm("k"), ones)?;
    }
    if tensors.has("embed_tokens_per_layer.weight") {
        rename_per_layer_inputs(stack.layers, stack.width, tensors)?;
    }
    Ok(())
}

/// Their constant factors go into the projection and into its norm.
fn rename_per_layer_inputs(layers: usize, width: usize, tensors: &mut Renamer) -> Result<()> {
    for (to, from, square) in [
        ("embeddings/weight", "embed_tokens_per_layer", None),
        ("projection/weight", "per_layer_model_projection", Some(width as f32)),
        ("layer_norm/gamma", "per_layer_projection_norm", Some(2.0)),
    ] {
        let mut tensor = tensors.take(&format!("{from}.weight"))?;
        if let Some(square) = square {
            tensor = tensor.times(square.sqrt().recip());
        }
        tensors.put(&format!("decoder/per_layer/{to}"), tensor);
    }
    for layer in 0..layers {
        let (to, from) = (format!("decoder/layer_{layer}/per_layer"), format!("layers.{layer}"));
        tensors.linears(
            &to,
            &from,
            &[("linear_0", &["per_layer_input_gate"]), ("linear_1", &["per_layer_projection"])],
        )?;
        tensors
            .rms_norm(&format!("{to}/layer_norm"), &format!("{from}.post_per_layer_input_norm"))?;
    }
    Ok(())
}
