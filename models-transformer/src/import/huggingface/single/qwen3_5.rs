//! Qwen3.5's dense text model: most layers have linear attention, and the others gate their attention.

use latimer_engine_core::Result;
use latimer_engine_core::graph::Heads;
use latimer_engine_core::tensor::Tensor;

use super::attention::LINEAR;
use super::layers::{DOWN, FFN_NORM, GATE, UP};
use super::llamas::QWEN_3;
use super::{Config, Layout, Order, Renamer};
use crate::{LayerAttention, LinearAttention, TransformerSpec};

pub(super) const LAYOUT: Layout = Layout {
    model_types: &["qwen3_5", "qwen3_5_text"],
    defaults: r#"{"hidden_act": "silu", "linear_key_head_dim": 128, "linear_num_key_heads": 16,
        "linear_num_value_heads": 32, "linear_value_head_dim": 128, "max_position_embeddings": 32768,
        "num_attention_heads": 16, "num_hidden_layers": 32, "partial_rotary_factor": 0.25,
        "rms_norm_eps": 1e-6}"#,
    prefixes: &["language_model."],
    ignored: &["mtp.", "visual."],
    order: Order::Gated,
    keyless: Some((
        &[
            ("linear_attention/layer_norm", "input_layernorm"),
            ("linear_attention/norm", "linear_attn.norm"),
            (FFN_NORM, "post_attention_layernorm"),
        ],
        &[
            (
                "linear_attention/in_proj",
                &[
                    "linear_attn.in_proj_qkv",
                    "linear_attn.in_proj_z",
                    "linear_attn.in_proj_b",
                    "linear_attn.in_proj_a",
                ],
            ),
            ("linear_attention/out_proj", &["linear_attn.out_proj"]),
            (UP, &["mlp.gate_proj"]),
            (GATE, &["mlp.up_proj"]),
            (DOWN, &["mlp.down_proj"]),
        ],
    )),
    complete,
    ..QWEN_3
};

fn complete(spec: &mut TransformerSpec, config: &Config, tensors: &mut Renamer) -> Result<()> {
    let size = |key: String| config.get::<u16>(&key).map(usize::from);
    let heads = |kind| {
        let count = size(format!("linear_num_{kind}_heads"))?;
        size(format!("linear_{kind}_head_dim")).map(|dim| Heads { count, dim })
    };
    let linear = Some(LinearAttention { keys: heads("key")?, values: heads("value")? });
    let kinds: Vec<String> = config.get_or("layer_types", Vec::new())?;
    spec.decoder.norms_from_one = true;
    for (layer, own) in spec.decoder.layer_attention.iter_mut().enumerate() {
        let (to, from) =
            (format!("decoder/layer_{layer}/{LINEAR}"), format!("layers.{layer}.linear_attn"));
        let is_linear = tensors.renamed(&format!("{to}/in_proj/weight")).is_ok();
        if kinds.get(layer).is_some_and(|kind| is_linear != (kind == LINEAR)) {
            return Err(tensors.mismatch(format!("layer {layer} is not as layer_types says")));
        } else if is_linear {
            *own = LayerAttention { linear, ..LayerAttention::default() };
            tensors.tensor(&format!("{to}/a_log"), &format!("{from}.A_log"))?;
            tensors.tensor(&format!("{to}/dt_bias"), &format!("{from}.dt_bias"))?;
            let filter = tensors.take(&format!("{from}.conv1d.weight"))?;
            let flat =
                Tensor::derived("flat", [&filter], &[filter.rows(), filter.cols()], |[all]| all);
            tensors.put(&format!("{to}/conv_kernel"), flat);
        }
    }
    Ok(())
}
