//! The decoders that descend from Llama: RMS norms, rotary positions and a gate.

use latimer_engine_core::Result;
use latimer_engine_core::graph::Activation;
use latimer_engine_core::tensor::Tensor;

use super::decoders::{GPT_2, SERIAL_NORMS};
use super::layers::{DOWN, GATE, OUT, QKV, UP};
use super::{Config, Layout, Names, NormKind, Renamer, Scheme};
use crate::{NormPlacement, TransformerSpec};

pub(super) const ALL: [Layout; 8] =
    [LLAMA, MISTRAL, QWEN_2, QWEN_3, PHI_3, GEMMA, GEMMA_2, GEMMA_3];

pub(super) const HEAD_NORMS: Names =
    &[("self_attention/q_norm", "self_attn.q_norm"), ("self_attention/k_norm", "self_attn.k_norm")];
pub(super) const NORMS_AROUND: Names = &[
    ("input_layer_norm", "input_layernorm"),
    ("post_attention_layer_norm", "post_attention_layernorm"),
    ("pre_feedforward_layer_norm", "pre_feedforward_layernorm"),
    ("post_feedforward_layer_norm", "post_feedforward_layernorm"),
    HEAD_NORMS[0],
    HEAD_NORMS[1],
];

pub(super) const LLAMA: Layout = Layout {
    model_types: &["llama"],
    defaults: r#"{"hidden_act": "silu", "max_position_embeddings": 2048, "rms_norm_eps": 1e-6,
        "tie_word_embeddings": false, "use_sliding_window": false}"#,
    refused: &["rope_interleaved", "use_bidirectional_attention"],
    embeddings: &[("embeddings", "embed_tokens")],
    positions: Scheme::Rotary { interleaved: false },
    outer_norms: &[("layer_norm", "norm")],
    layers: "layers",
    norm: NormKind::Rms,
    norms: SERIAL_NORMS,
    linears: &[
        (QKV, &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"]),
        (OUT, &["self_attn.o_proj"]),
        (UP, &["mlp.gate_proj"]),
        (GATE, &["mlp.up_proj"]),
        (DOWN, &["mlp.down_proj"]),
    ],
    transposed: false,
    ..GPT_2
};

const MISTRAL: Layout = Layout {
    model_types: &["mistral"],
    defaults: r#"{"hidden_act": "silu", "max_position_embeddings": 131072, "rms_norm_eps": 1e-6,
        "sliding_window": 4096, "tie_word_embeddings": false}"#,
    ..LLAMA
};

const QWEN_2: Layout = Layout {
    model_types: &["qwen2"],
    defaults: r#"{"hidden_act": "silu", "max_position_embeddings": 32768, "max_window_layers": 28,
        "rms_norm_eps": 1e-6, "sliding_window": 4096, "tie_word_embeddings": false,
        "use_sliding_window": false}"#,
    ..LLAMA
};

pub(super) const QWEN_3: Layout = Layout {
    model_types: &["qwen3"],
    norms: &[SERIAL_NORMS[0], SERIAL_NORMS[1], HEAD_NORMS[0], HEAD_NORMS[1]],
    ..QWEN_2
};

const PHI_3: Layout = Layout {
    model_types: &["phi3"],
    defaults: r#"{"hidden_act": "silu", "max_position_embeddings": 4096,
        "original_max_position_embeddings": 4096, "tie_word_embeddings": false}"#,
    linears: &[
        (QKV, &["self_attn.qkv_proj"]),
        (OUT, &["self_attn.o_proj"]),
        (UP, &["mlp.gate_up_proj"]),
        (DOWN, &["mlp.down_proj"]),
    ],
    complete: split_gates,
    ..LLAMA
};

const GEMMA: Layout = Layout {
    model_types: &["gemma"],
    defaults: r#"{"hidden_act": "gelu", "max_position_embeddings": 8192, "rms_norm_eps": 1e-6}"#,
    complete: |spec, config, tensors| {
        // Its configurations say `gelu`, and mean the approximation.
        if spec.decoder.activation == Activation::Gelu {
            spec.decoder.activation = Activation::GeluTanh;
        }
        (GEMMA_2.complete)(spec, config, tensors)
    },
    ..LLAMA
};

pub(super) const GEMMA_2: Layout = Layout {
    model_types: &["gemma2"],
    defaults: r#"{"attn_logit_softcapping": 50, "final_logit_softcapping": 30,
        "hidden_activation": "gelu_pytorch_tanh", "max_position_embeddings": 8192,
        "query_pre_attn_scalar": 256, "rms_norm_eps": 1e-6, "sliding_window": 4096,
        "sliding_window_pattern": 2}"#,
    norm_placement: NormPlacement::Around,
    norms: NORMS_AROUND.split_at(4).0,
    complete: |spec, _, _| {
        spec.decoder.norms_from_one = true;
        spec.decoder.embedding_scale = (spec.decoder.width as f32).sqrt();
        Ok(())
    },
    ..LLAMA
};

pub(super) const GEMMA_3: Layout = Layout {
    model_types: &["gemma3", "gemma3_text"],
    defaults: r#"{"hidden_activation": "gelu_pytorch_tanh", "max_position_embeddings": 131072,
        "num_attention_heads": 8, "num_hidden_layers": 26, "query_pre_attn_scalar": 256,
        "rms_norm_eps": 1e-6, "rope_local_base_freq": 1e4, "rope_theta": 1e6,
        "sliding_window": 4096, "sliding_window_pattern": 6}"#,
    prefixes: &["language_model.", "model."],
    ignored: &["multi_modal_projector.", "vision_tower."],
    norms: NORMS_AROUND,
    ..GEMMA_2
};

/// The second half of each layer's first product is its gate.
fn split_gates(spec: &mut TransformerSpec, _: &Config, tensors: &mut Renamer) -> Result<()> {
    for layer in 0..spec.decoder.layers {
        let [up, gate] = [UP, GATE].map(|name| format!("decoder/layer_{layer}/{name}/weight"));
        tensors.rework(&gate, &up, |both: &Tensor| both.slice(both.rows() / 2..both.rows()))?;
        tensors.rework(&up, &up, |both: &Tensor| both.slice(0..both.rows() / 2))?;
    }
    Ok(())
}
