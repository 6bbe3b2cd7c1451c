//! The encoders that descend from BERT. Their heads for other tasks are left out.

use super::decoders::GPT_2;
use super::layers::{ATTENTION_NORM, DOWN, FFN_NORM, OUT, QKV, UP};
use super::{Layout, Scheme};
use crate::{FactorMerge, Family, NormPlacement};

pub(super) const ALL: [Layout; 3] = [BERT, ROBERTA, DISTILBERT];

const POSITIONS: &str = "embeddings.position_embeddings";

pub(super) const BERT: Layout = Layout {
    model_types: &["bert"],
    family: Family::Encoder,
    defaults: r#"{"hidden_act": "gelu", "layer_norm_eps": 1e-12}"#,
    refused: &["add_cross_attention", "is_decoder"],
    prefixes: &["bert.", "distilbert.", "roberta."],
    ignored: &["classifier.", "cls.", "lm_head.", "pre_classifier.", "qa_outputs.", "vocab_"],
    embeddings: &[
        ("embeddings_0", "embeddings.word_embeddings"),
        ("embeddings_1", "embeddings.token_type_embeddings"),
    ],
    positions: Scheme::Table { name: POSITIONS, skipped: 0 },
    outer_norms: &[("layernorm_embedding", "embeddings.LayerNorm")],
    outer_linears: &[("pooler_dense", "pooler.dense")],
    layers: "encoder.layer",
    norm_placement: NormPlacement::After,
    norms: &[(ATTENTION_NORM, "attention.output.LayerNorm"), (FFN_NORM, "output.LayerNorm")],
    linears: &[
        (QKV, &["attention.self.query", "attention.self.key", "attention.self.value"]),
        (OUT, &["attention.output.dense"]),
        (UP, &["intermediate.dense"]),
        (DOWN, &["output.dense"]),
    ],
    transposed: false,
    complete: |spec, config, _| {
        spec.factor_merge = FactorMerge::Add;
        match config
            .optional::<String>("position_embedding_type")?
            .filter(|kind| kind != "absolute")
        {
            Some(kind) => Err(config
                .error(format!("Latimer does not implement the position_embedding_type {kind:?}"))),
            None => Ok(()),
        }
    },
    ..GPT_2
};

const ROBERTA: Layout = Layout {
    model_types: &["camembert", "roberta", "xlm-roberta"],
    // Its positions count on from the id of the padding.
    adapt: |layout, config, _| {
        let skipped = config.get_or("pad_token_id", 1_usize)?.saturating_add(1);
        layout.positions = Scheme::Table { name: POSITIONS, skipped };
        Ok(())
    },
    ..BERT
};

const DISTILBERT: Layout = Layout {
    model_types: &["distilbert"],
    defaults: r#"{"activation": "gelu", "layer_norm_eps": 1e-12}"#,
    embeddings: BERT.embeddings.split_at(1).0,
    layers: "transformer.layer",
    norms: &[(ATTENTION_NORM, "sa_layer_norm"), (FFN_NORM, "output_layer_norm")],
    linears: &[
        (QKV, &["attention.q_lin", "attention.k_lin", "attention.v_lin"]),
        (OUT, &["attention.out_lin"]),
        (UP, &["ffn.lin1"]),
        (DOWN, &["ffn.lin2"]),
    ],
    ..BERT
};
