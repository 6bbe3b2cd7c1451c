//! Wav2Vec2-BERT with a CTC head.

use latimer_engine_core::Result;

use super::rename::Linears;
use super::{Config, Renamer};
use crate::import::divide;
use crate::{Conformer, Family, Positions, StackSpec, TransformerSpec};

const DEFAULTS: &str = r#"{"adapter_act": "relu", "adapter_stride": 2, "hidden_act": "swish",
    "layer_norm_eps": 1e-5, "left_max_position_embeddings": 64, "num_adapter_layers": 1,
    "num_attention_heads": 16, "num_hidden_layers": 24, "position_embeddings_type": "relative_key"}"#;
const QKV: &[&str] = &["self_attn.linear_q", "self_attn.linear_k", "self_attn.linear_v"];

const LAYER: Linears = &[
    ("enc_ffn1/linear_0", &["ffn1.intermediate_dense"]),
    ("enc_ffn1/linear_1", &["ffn1.output_dense"]),
    ("enc_attn/linear_0", QKV),
    ("enc_attn/linear_1", &["self_attn.linear_out"]),
    ("enc_conv_pointwise_conv1", &["conv_module.pointwise_conv1"]),
    ("enc_conv_depthwise_conv", &["conv_module.depthwise_conv"]),
    ("enc_conv_pointwise_conv2", &["conv_module.pointwise_conv2"]),
    ("enc_ffn2/linear_0", &["ffn2.intermediate_dense"]),
    ("enc_ffn2/linear_1", &["ffn2.output_dense"]),
];
/// Both names of each norm, without the `layer_norm` that they end in.
const LAYER_NORMS: [(&str, &str); 6] = [
    ("enc_ffn1_", "ffn1_"),
    ("enc_attn_", "self_attn_"),
    ("enc_conv_", "conv_module."),
    ("enc_conv_depthwise_", "conv_module.depthwise_"),
    ("enc_ffn2_", "ffn2_"),
    ("enc_final_", "final_"),
];
const ADAPTER: Linears = &[
    ("adpt_residual_conv", &["residual_conv"]),
    ("adpt_attn_conv", &["self_attn_conv"]),
    ("adpt_attn_layer/linear_0", QKV),
    ("adpt_attn_layer/linear_1", &["self_attn.linear_out"]),
    ("adpt_ffn/linear_0", &["ffn.intermediate_dense"]),
    ("adpt_ffn/linear_1", &["ffn.output_dense"]),
];
const ADAPTER_NORMS: [(&str, &str); 3] =
    [("adpt_residual_", "residual_"), ("adpt_attn_", "self_attn_"), ("adpt_ffn_", "ffn_")];

pub(super) fn import(config: &Config, tensors: &mut Renamer) -> Result<TransformerSpec> {
    let config = &config.clone().with_defaults(DEFAULTS);
    tensors.respell(|name| {
        let name = name.strip_prefix("wav2vec2_bert.").unwrap_or(name);
        (name != "masked_spec_embed").then(|| name.to_owned())
    });
    check(config, tensors)?;
    tensors.layer_norm("encoder/fp_layer_norm", "feature_projection.layer_norm")?;
    tensors.linears("encoder", "feature_projection", &[("fp_projection", &["projection"])])?;
    tensors.linear("encoder/lm_head", &["lm_head".into()])?;

    let layers = config.get("num_hidden_layers")?;
    let adapters =
        if config.get_or("add_adapter", false)? { config.get("num_adapter_layers")? } else { 0 };
    for (part, count, linears, norms) in [
        ("encoder", layers, LAYER, &LAYER_NORMS[..]),
        ("adapter", adapters, ADAPTER, &ADAPTER_NORMS),
    ] {
        for layer in 0..count {
            let (to, from) =
                (format!("encoder/{part}_layers_{layer}"), format!("{part}.layers.{layer}"));
            tensors.linears(&to, &from, linears)?;
            for (own, theirs) in norms {
                tensors.layer_norm(
                    &format!("{to}/{own}layer_norm"),
                    &format!("{from}.{theirs}layer_norm"),
                )?;
            }
            if part == "encoder" {
                tensors.tensor(
                    &format!("{to}/enc_attn/relative_asymmetric_position_keys"),
                    &format!("{from}.self_attn.distance_embedding.weight"),
                )?;
            }
        }
    }

    let width = tensors.renamed("encoder/fp_projection/weight")?.rows();
    let heads = divide(width, config.get("num_attention_heads")?).map_err(|it| config.error(it))?;
    let activation = |key| config.activation(&config.get::<String>(key)?);
    let conformer = Conformer {
        positions_before: config.get::<u16>("left_max_position_embeddings")?.into(),
        adapter_stride: config.get::<std::num::NonZeroU8>("adapter_stride")?.get().into(),
        adapter_activation: activation("adapter_act")?,
    };
    let stack = StackSpec {
        norm_epsilon: config.get("layer_norm_eps")?,
        positions: Positions::Shaw,
        ..StackSpec::new(layers, width, heads, activation("hidden_act")?)
    };
    Ok(TransformerSpec {
        conformer: Some(conformer),
        ..TransformerSpec::single(Family::Wav2Vec2, stack)
    })
}

fn check(config: &Config, tensors: &Renamer) -> Result<()> {
    let positions = config.optional::<String>("position_embeddings_type")?;
    let lack = if !tensors.has("lm_head.weight") {
        let reason =
            "this Wav2Vec2-BERT has no CTC head; choose one that is fine-tuned to transcribe";
        return Err(config.error(reason));
    } else if positions.as_deref() != Some("relative_key") {
        "a position_embeddings_type other than relative_key"
    } else if config.get_or("use_intermediate_ffn_before_adapter", false)? {
        "use_intermediate_ffn_before_adapter"
    } else if tensors.has("adapter.proj.weight") {
        "an output_hidden_size other than hidden_size"
    } else {
        return Ok(());
    };
    Err(config.error(format!("Latimer does not implement {lack}")))
}
