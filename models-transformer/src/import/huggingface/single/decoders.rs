//! The decoders that descend from GPT-2: layer norms, and no gate.

use latimer_engine_core::Result;

use super::layers::{ATTENTION_NORM, DOWN, FFN_NORM, OUT, QKV, UP};
use super::{Config, Layout, Names, NormKind, Order, Renamer, Scheme};
use crate::{Family, NormPlacement, Positions};

pub(super) const ALL: [Layout; 10] =
    [GPT_2, BIG_CODE, GPT_J, CODE_GEN, NEOX, OPT, BLOOM, MPT, FALCON, PHI];

/// The usual names of a layer's norms, for sublayers that run in turn and side by side.
pub(super) const SERIAL_NORMS: Names =
    &[(ATTENTION_NORM, "input_layernorm"), (FFN_NORM, "post_attention_layernorm")];
const SHARED_NORM: Names = &[("shared_layer_norm", "input_layernorm")];

pub(super) const GPT_2: Layout = Layout {
    model_types: &["gpt2"],
    family: Family::Generator,
    defaults: r#"{"activation_function": "gelu_new"}"#,
    refused: &["add_cross_attention"],
    prefixes: &["transformer."],
    ignored: &["multiple_choice_head.", "bias"],
    embeddings: &[("embeddings", "wte")],
    positions: Scheme::Table { name: "wpe", skipped: 0 },
    outer_norms: &[("layer_norm", "ln_f")],
    outer_linears: &[("decoder/projection", "lm_head")],
    layers: "h",
    norm: NormKind::Layer,
    norm_placement: NormPlacement::Before,
    norms: &[(ATTENTION_NORM, "ln_1"), (FFN_NORM, "ln_2")],
    linears: &[
        (QKV, &["attn.c_attn"]),
        (OUT, &["attn.c_proj"]),
        (UP, &["mlp.c_fc"]),
        (DOWN, &["mlp.c_proj"]),
    ],
    order: Order::Plain,
    keyless: None,
    transposed: true,
    adapt: |_, _, _| Ok(()),
    complete: |_, _, _| Ok(()),
};

/// One key head makes either order the plain one.
const BIG_CODE: Layout =
    Layout { model_types: &["gpt_bigcode"], order: Order::ByKeyHead, transposed: false, ..GPT_2 };

const GPT_J: Layout = Layout {
    model_types: &["gptj"],
    defaults: r#"{"activation_function": "gelu_new", "n_positions": 2048, "rotary_dim": 64, "tie_word_embeddings": false}"#,
    positions: Scheme::Rotary { interleaved: true },
    norm_placement: NormPlacement::Parallel,
    norms: &[("shared_layer_norm", "ln_1")],
    linears: &[
        (QKV, &["attn.q_proj", "attn.k_proj", "attn.v_proj"]),
        (OUT, &["attn.out_proj"]),
        (UP, &["mlp.fc_in"]),
        (DOWN, &["mlp.fc_out"]),
    ],
    transposed: false,
    ..GPT_2
};

const CODE_GEN: Layout = Layout {
    model_types: &["codegen"],
    linears: &[
        (QKV, &["attn.qkv_proj"]),
        (OUT, &["attn.out_proj"]),
        (UP, &["mlp.fc_in"]),
        (DOWN, &["mlp.fc_out"]),
    ],
    // The smaller CodeGen2 models, which bring code of their own, state this key and have more shards.
    adapt: |layout, config, _| {
        let is_second = matches!(config.optional::<usize>("head_dim")?, Some(128 | 256));
        layout.order = Order::ByShard(if is_second { 8 } else { 4 });
        Ok(())
    },
    ..GPT_J
};

const NEOX: Layout = Layout {
    model_types: &["gpt_neox"],
    defaults: r#"{"hidden_act": "gelu", "max_position_embeddings": 2048, "rotary_pct": 0.25, "tie_word_embeddings": false}"#,
    prefixes: &["gpt_neox."],
    embeddings: &[("embeddings", "embed_in")],
    positions: Scheme::Rotary { interleaved: false },
    outer_norms: &[("layer_norm", "final_layer_norm")],
    outer_linears: &[("decoder/projection", "embed_out"), ("decoder/projection", "lm_head")],
    layers: "layers",
    norms: SERIAL_NORMS,
    linears: &[
        (QKV, &["attention.query_key_value"]),
        (OUT, &["attention.dense"]),
        (UP, &["mlp.dense_h_to_4h"]),
        (DOWN, &["mlp.dense_4h_to_h"]),
    ],
    adapt: |layout, config, _| {
        if config.get_or("use_parallel_residual", true)? {
            layout.norm_placement = NormPlacement::Parallel;
            layout.norms = &[
                ("input_layer_norm", "input_layernorm"),
                ("post_attention_layer_norm", "post_attention_layernorm"),
            ];
        }
        Ok(())
    },
    ..BIG_CODE
};

const OPT: Layout = Layout {
    model_types: &["opt"],
    defaults: r#"{"activation_function": "relu"}"#,
    prefixes: &["decoder."],
    embeddings: &[("embeddings", "embed_tokens")],
    positions: Scheme::Table { name: "embed_positions", skipped: 2 },
    outer_norms: &[("layer_norm", "final_layer_norm")],
    outer_linears: &[
        ("decoder/project_in", "project_in"),
        ("decoder/project_out", "project_out"),
        ("decoder/projection", "lm_head"),
    ],
    layers: "layers",
    norms: &[(ATTENTION_NORM, "self_attn_layer_norm"), (FFN_NORM, "final_layer_norm")],
    linears: &[
        (QKV, &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"]),
        (OUT, &["self_attn.out_proj"]),
        (UP, &["fc1"]),
        (DOWN, &["fc2"]),
    ],
    transposed: false,
    adapt: |layout, config, _| {
        if !config.get_or("do_layer_norm_before", true)? {
            (layout.norm_placement, layout.outer_norms) = (NormPlacement::After, &[]);
        } else if config.get_or("_remove_final_layer_norm", false)? {
            layout.outer_norms = &[];
        }
        Ok(())
    },
    ..GPT_2
};

const BLOOM: Layout = Layout {
    model_types: &["bloom"],
    refused: &["apply_residual_connection_post_layernorm"],
    embeddings: &[("embeddings", "word_embeddings")],
    positions: Scheme::Other(Positions::Alibi { scaled: false }),
    outer_norms: &[("layernorm_embedding", "word_embeddings_layernorm"), ("layer_norm", "ln_f")],
    norms: SERIAL_NORMS,
    linears: &[
        (QKV, &["self_attention.query_key_value"]),
        (OUT, &["self_attention.dense"]),
        (UP, &["mlp.dense_h_to_4h"]),
        (DOWN, &["mlp.dense_4h_to_h"]),
    ],
    ..BIG_CODE
};

const MPT: Layout = Layout {
    model_types: &["mpt"],
    defaults: r#"{"activation": "gelu", "max_seq_len": 2048}"#,
    refused: &[
        "attn_config.clip_qkv",
        "attn_config.prefix_lm",
        "attn_config.qk_ln",
        "attn_config.rope",
        "logit_scale",
    ],
    positions: BLOOM.positions,
    outer_norms: &[("layer_norm", "norm_f")],
    layers: "blocks",
    norm: NormKind::Unshifted,
    norms: &[(ATTENTION_NORM, "norm_1"), (FFN_NORM, "norm_2")],
    linears: &[
        (QKV, &["attn.Wqkv"]),
        (OUT, &["attn.out_proj"]),
        (UP, &["ffn.up_proj"]),
        (DOWN, &["ffn.down_proj"]),
    ],
    transposed: false,
    adapt: |_, config, _| match config.get_or("attn_config.alibi_bias_max", 8.0)? {
        8.0 if config.get_or("attn_config.alibi", true)? => Ok(()),
        _ => {
            Err(config.error("Latimer implements MPT only with alibi, and an alibi_bias_max of 8"))
        }
    },
    ..GPT_2
};

const FALCON: Layout = Layout {
    model_types: &["falcon"],
    defaults: r#"{"activation": "gelu", "max_position_embeddings": 2048}"#,
    refused: &[],
    positions: NEOX.positions,
    outer_norms: GPT_2.outer_norms,
    adapt: falcon,
    ..BLOOM
};

const PHI: Layout = Layout {
    model_types: &["phi"],
    defaults: r#"{"hidden_act": "gelu_new", "max_position_embeddings": 2048, "partial_rotary_factor": 0.5, "tie_word_embeddings": false}"#,
    embeddings: OPT.embeddings,
    positions: NEOX.positions,
    outer_norms: &[("layer_norm", "final_layernorm")],
    layers: "layers",
    norms: SHARED_NORM,
    linears: &[
        (QKV, &["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"]),
        (OUT, &["self_attn.dense"]),
        (UP, &["mlp.fc1"]),
        (DOWN, &["mlp.fc2"]),
    ],
    adapt: |layout, config, _| {
        if config.get_or("qk_layernorm", false)? {
            layout.norms = &[
                ("shared_layer_norm", "input_layernorm"),
                ("self_attention/q_norm", "self_attn.q_layernorm"),
                ("self_attention/k_norm", "self_attn.k_layernorm"),
            ];
        }
        Ok(())
    },
    ..GPT_J
};

fn falcon(layout: &mut Layout, config: &Config, tensors: &mut Renamer) -> Result<()> {
    if config.get_or("alibi", false)? {
        layout.positions = Scheme::Other(Positions::Alibi { scaled: true });
    }
    if config.get_or("parallel_attn", true)? {
        layout.norm_placement = NormPlacement::Parallel;
        layout.norms = match tensors.has("h.0.ln_attn.weight") {
            true => &[("input_layer_norm", "ln_attn"), ("post_attention_layer_norm", "ln_mlp")],
            false => SHARED_NORM,
        };
    }
    Ok(())
}
