//! What cannot be run as its authors meant is refused by name, and nothing panics.

use std::path::Path;

use latimer::{
    ConvertOptions, EmbedOptions, Encoder, GenerateOptions, Generator, ModelKind, Translator,
    Wav2Vec2,
};
use serde_json::{Value, json};

use crate::{edited, exact, fixture};

/// Loads a model of any of these kinds, and runs it once.
fn run(directory: &Path) -> latimer::Result<()> {
    match ModelKind::of(directory, &exact())? {
        ModelKind::Generator => {
            let options = GenerateOptions::default().text(false).max_length(3);
            Generator::load_with(directory, &exact())?
                .start_tokens(&[5, 6], &options)?
                .wait()
                .map(drop)
        }
        ModelKind::Encoder => Encoder::load_with(directory, &exact())?
            .submit_tokens(&[5], &EmbedOptions::default())?
            .wait()
            .map(drop),
        _ => Wav2Vec2::load_with(directory, &exact())?.submit_logits([0.5; 800])?.wait().map(drop),
    }
}

#[test]
fn what_is_not_implemented_is_named() {
    let edits = [
        ("llama-hf", "quantization_config", json!({ "quant_method": "gptq" }), "GPTQ"),
        (
            "awq-gemm-hf",
            "quantization_config",
            json!({ "quant_method": "awq", "bits": 3 }),
            "3 bits",
        ),
        ("awq-gemm-hf", "quantization_config", json!({ "quant_method": "awq" }), "does not fit"),
        ("awq-gemm-ct2", "quantization_type", json!(0), "quantised"),
        ("awq-gemv-ct2", "quantization_type", json!(1), "does not fit"),
        ("gemma4-hf", "enable_moe_block", json!(true), "enable_moe_block"),
        ("gemma4-hf", "use_bidirectional_attention", json!("all"), "use_bidirectional_attention"),
        ("gemma4-small-hf", "num_kv_shared_layers", json!(3), "num_kv_shared_layers"),
        ("qwen3.5-hf", "model_type", json!("qwen3_5_moe"), "\"qwen3_5_moe\""),
        ("qwen3.5-hf", "layer_types", json!(vec!["full_attention"; 4]), "layer_types"),
        (
            "wav2vec2-bert-hf",
            "position_embeddings_type",
            json!("rotary"),
            "position_embeddings_type",
        ),
        ("wav2vec2-group-hf", "add_adapter", json!(true), "add_adapter"),
        ("llama-hf", "rope_scaling", json!({ "rope_type": "axial" }), "axial"),
        ("mpt-hf", "attn_config", json!({ "clip_qkv": 6 }), "clip_qkv"),
        ("bert-hf", "position_embedding_type", json!("relative_key"), "relative_key"),
        ("gemma2-hf", "layer_types", json!(["full_attention"]), "layer_types"),
        ("llama-hf", "is_causal", json!(false), "is_causal"),
        ("bert-hf", "is_causal", json!(true), "is_causal"),
        ("bert-hf", "pruned_heads", json!({ "0": [1] }), "pruned_heads"),
        (
            "qwen3-hf",
            "per_layer_config",
            json!({ "1": { "rms_norm_eps": 0.1 } }),
            "per_layer_config",
        ),
        ("gpt2-hf", "transformers_weights", json!("tuned.safetensors"), "transformers_weights"),
        ("gptj-hf", "rotary_dim", json!(10), "rotary"),
        ("qwen3-hf", "num_attention_heads", json!(2), "heads"),
        ("llama3-hf", "tie_word_embeddings", json!(false), "lm_head"),
    ];
    for (name, key, value, cause) in edits {
        let error =
            run(edited(name, "config.json", key, value).path()).expect_err(cause).to_string();
        assert!(error.contains(cause), "{name}: {error}");
    }
}

#[test]
fn awq_that_scales_activations_is_named() {
    let folder = edited("awq-gemm-hf", "config.json", "use_cache", json!(true));
    let path = folder.path().join("model.safetensors");
    let (mut file, name) = (std::fs::read(&path).unwrap(), b"model.norm.weight");
    let at = file.windows(name.len()).position(|it| it == name).unwrap();
    file[at..][..name.len()].copy_from_slice(b"h0.mlp.act.scales");
    std::fs::write(path, file).unwrap();
    let error = run(folder.path()).unwrap_err().to_string();
    assert!(error.contains("AWQ that scales activations"), "{error}");
}

#[test]
fn a_cross_encoder_gives_states_but_no_vectors_and_a_classifier_gives_both() {
    let heads = [
        (json!({ "0": "LABEL_0" }), false),
        (json!({ "0": "contradiction", "1": "ENTAILMENT", "2": "neutral" }), false),
        (json!({ "0": "negative", "1": "positive" }), true),
    ];
    for (labels, embeds) in heads {
        let (model, converted) =
            (edited("bert-hf", "config.json", "id2label", labels), tempfile::tempdir().unwrap());
        let path = model.path().join("config.json");
        let mut config: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        config["architectures"] = json!(["BertForSequenceClassification"]);
        std::fs::write(path, config.to_string()).unwrap();
        latimer::convert(&model, &converted, &ConvertOptions::default()).unwrap();
        for directory in [&model, &converted] {
            let encoder = Encoder::load_with(directory, &exact()).unwrap();
            encoder.submit_states(&[5, 6], &[]).unwrap().wait().unwrap();
            match encoder.embed("a", &EmbedOptions::default()) {
                Ok(_) => assert!(embeds),
                Err(error) => {
                    assert!(!embeds && error.to_string().contains("scores pairs"), "{error}")
                }
            }
        }
    }
}

#[test]
fn a_model_of_another_kind_is_told_its_command() {
    let errors = [
        (Generator::load_with(fixture("bert-hf"), &exact()).map(drop), "latimer embed"),
        (Translator::load_with(fixture("gpt2-ct2"), &exact()).map(drop), "latimer generate"),
        (
            Encoder::load_with(fixture("wav2vec2-layer-hf"), &exact()).map(drop),
            "latimer transcribe",
        ),
        (
            Wav2Vec2::load_with(fixture("../translation/t5-hf"), &exact()).map(drop),
            "latimer translate",
        ),
    ];
    for (outcome, command) in errors {
        assert!(outcome.unwrap_err().to_string().contains(command), "{command}");
    }
}

#[test]
fn what_ctranslate2s_format_cannot_express_is_not_converted() {
    for (name, cause) in [
        ("wav2vec2-group-hf", "group norm"),
        ("gemma4-small-hf", "per-layer embeddings"),
        ("qwen2-yarn-hf", "rope_scaling"),
    ] {
        let output = tempfile::tempdir().unwrap();
        let error =
            latimer::convert(fixture(name), &output, &ConvertOptions::default()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn no_value_in_a_configuration_causes_a_panic() {
    let values = [
        json!(0),
        json!(1),
        json!(-1),
        json!(u64::MAX),
        json!(1e30),
        json!("x"),
        json!([0]),
        json!({}),
        json!(null),
    ];
    for name in [
        "codegen",
        "gemma3",
        "gemma4-small",
        "qwen3.5",
        "wav2vec2-bert",
        "phi3-long",
        "qwen2-yarn",
        "falcon-grouped",
        "roberta",
        "wav2vec2-group",
    ] {
        let name = format!("{name}-hf");
        let config: Value = crate::expected(&format!("{name}/config.json"), "");
        for (key, value) in config
            .as_object()
            .unwrap()
            .keys()
            .flat_map(|key| values.iter().map(move |value| (key, value)))
        {
            if let Err(error) = run(edited(&name, "config.json", key, value.clone()).path()) {
                assert!(
                    !error.to_string().contains("has stopped"),
                    "{name}, {key} = {value}: {error}"
                );
            }
        }
    }
}
