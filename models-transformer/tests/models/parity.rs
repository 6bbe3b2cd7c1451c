//! Every family, format and version computes what CTranslate2 does.

use std::collections::HashSet;

use latimer_engine_core::backend::ComputeType;
use latimer_engine_core::engine::Model;
use latimer_engine_core::graph::{Index, Op};
use latimer_engine_core::reference::Reference;
use latimer_models_transformer::Transformer;

use crate::fixture::{Loaded, Scratch, assert_agrees, cases, groups, path};

fn build(name: &str) -> Model {
    let transformer = Transformer::import(&path(name)).unwrap();
    transformer.build_text(&mut Reference::new(ComputeType::Float32)).unwrap()
}

#[test]
fn every_model_scores_as_ctranslate2_does() {
    for group in groups() {
        group.models.iter().for_each(|model| assert_agrees(&path(model), &group.cases));
    }
}

#[test]
fn the_fixtures_tell_a_wrong_setting_from_the_right_one() {
    let configured = [
        ("bart-hf", "activation_function", "gelu_new".into()),
        ("flan-t5-hf", "dense_act_fn", "gelu".into()),
        ("marian-hf", "dtype", "bfloat16".into()),
        ("marian-hf", "scale_embedding", false.into()),
        ("post-norm-ct2", "layer_norm_epsilon", 1e-5.into()),
        ("t5-hf", "relative_attention_max_distance", 16.into()),
        ("t5-hf", "scale_decoder_outputs", serde_json::Value::from(false)),
    ];
    let stored =
        [("pre-norm-ct2", "encoder/pre_norm"), ("marian-ct2", "start_from_zero_embedding")];
    let assert_differs = |name, edit: &dyn Fn(&Scratch) -> &Scratch| {
        let error = Loaded::new(edit(&Scratch::of(name)).path()).unwrap().error(&cases(name));
        assert!(error > 3e-4, "{name} is only off by {error}");
    };
    for (name, key, value) in configured {
        assert_differs(name, &|model| model.set("config.json", key, value.clone()));
    }
    for (name, attribute) in stored {
        assert_differs(name, &|model| model.set_attribute(attribute, 0));
    }
}

#[test]
fn an_untied_t5_that_transformers_5_calls_tied_keeps_its_output_layer() {
    let (flan, mt5) = (Scratch::of("flan-t5-hf"), Scratch::of("mt5-hf"));
    flan.set("config.json", "scale_decoder_outputs", false);
    for (model, name) in [(flan, "flan-t5-hf"), (mt5, "mt5-hf")] {
        assert_agrees(model.set("config.json", "tie_word_embeddings", true).path(), &cases(name));
    }
}

#[test]
fn tied_matrices_are_loaded_once() {
    for name in ["marian-hf", "marian-ct2", "marian-pickle-zip", "nllb-pickle-sharded", "t5-hf"] {
        let Model { encoder, decoder, .. } = build(name);
        let (encode, decoder) = (encoder.unwrap().encode, decoder.unwrap());
        let embeddings =
            encode.nodes().iter().chain(decoder.nodes()).filter_map(|node| match &node.op {
                Op::Embed { table, index: Index::Token, .. } => Some(&table.name),
                _ => None,
            });
        let output = decoder.nodes().iter().rev().find_map(|node| match &node.op {
            Op::Linear { weight, .. } => Some(&weight.name),
            _ => None,
        });
        assert_eq!(embeddings.chain(output).collect::<HashSet<_>>().len(), 1, "{name}");
    }
}

#[test]
fn the_alignment_heads_are_exposed() {
    // For each layer, the heads of its self-attention and then of its cross-attention.
    let exposed = |name| -> Vec<Vec<usize>> {
        let decoder = build(name).exposing_decoder.unwrap();
        let heads = decoder.nodes().iter().filter_map(|node| match &node.op {
            Op::Attention { attention, .. } => Some(attention.expose.clone()),
            _ => None,
        });
        heads.collect()
    };
    assert_eq!(exposed("pre-norm-ct2"), [vec![], vec![0, 1], vec![], vec![]]);
    assert_eq!(exposed("marian-hf"), [vec![], vec![], vec![], vec![0]]);
}

#[test]
fn only_absolute_positions_limit_a_sequence() {
    let limits = [
        ("bart-hf", Some(40)),
        ("nllb-hf", Some(40)),
        ("nllb-ct2", Some(40)),
        ("pre-norm-ct2", Some(4096)),
        ("relative-ct2", None),
        ("t5-hf", None),
    ];
    for (name, limit) in limits {
        assert_eq!(
            Transformer::import(&path(name)).unwrap().max_positions(),
            (limit, limit),
            "{name}"
        );
    }
}
