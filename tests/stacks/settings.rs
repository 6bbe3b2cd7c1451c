//! What a model's files say about its chats, its generations and its vectors.

use std::path::Path;

use latimer::{ConvertOptions, EmbedOptions, Encoder, GenerateOptions, Generator, Message};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::{edited, exact, expected, fixture, with_keys};

const FILE: &str = "settings.json";
const GENERATION: &str = "generation_config.json";

#[derive(Deserialize)]
struct Layout {
    template: String,
    text: String,
    ids: Vec<u32>,
}

#[derive(Deserialize)]
struct Continuations {
    keys: Map<String, Value>,
    tokens: Vec<Vec<u32>>,
}

#[derive(Deserialize)]
struct Vectors {
    file: String,
    keys: Map<String, Value>,
    vectors: Vec<Vec<f32>>,
}

fn converted(model: &TempDir) -> TempDir {
    let output = TempDir::new().unwrap();
    latimer::convert(model, &output, &ConvertOptions::default()).unwrap();
    output
}

fn continuations(model: &Path, options: &GenerateOptions) -> Vec<Vec<u32>> {
    let generator = Generator::load_with(model, &exact()).unwrap();
    let prompts: Vec<Vec<u32>> = expected(FILE, "/prompts");
    let each = prompts.iter().map(|ids| generator.start_tokens(ids, options).unwrap().wait());
    each.map(|completion| completion.unwrap().tokens).collect()
}

#[track_caller]
fn assert_vectors(model: &Path, texts: &[String], vectors: &[Vec<f32>], case: &str) {
    let encoder = Encoder::load_with(model, &exact()).unwrap();
    let actual = encoder.embed_batch(texts, &EmbedOptions::default()).unwrap();
    assert_eq!([actual.ncols(), encoder.dimensions()], [vectors[0].len(); 2], "{case}");
    let errors = actual.iter().zip(vectors.concat()).map(|(a, e)| (a - e).abs());
    assert!(errors.fold(0.0, f32::max) < 1e-4, "{case}");
}

#[test]
fn a_chat_template_gives_transformers_text() {
    let turns: Vec<(String, String)> = expected(FILE, "/chat");
    let chat = Vec::from_iter(turns.into_iter().map(|(role, content)| Message::new(role, content)));
    let mut keys: Map<String, Value> = expected(FILE, "/tokens");
    let mut faults = Vec::new();
    for Layout { template, text, ids } in expected::<Vec<Layout>>(FILE, "/templates") {
        keys.insert("chat_template".into(), template.clone().into());
        let model = with_keys("llama-hf", "tokenizer_config.json", &keys);
        let generator = Generator::load_with(&model, &exact()).unwrap();
        let actual = generator.tokenize_chat(&chat);
        if actual.as_ref().ok() != Some(&ids) {
            let actual = actual.and_then(|ids| generator.detokenize(&ids));
            faults.push(format!("{template:?} gives {actual:?}, not {text:?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_generation_follows_the_models_settings_before_and_after_a_conversion() {
    for Continuations { keys, tokens } in expected::<Vec<Continuations>>(FILE, "/generations") {
        let model = with_keys("llama-hf", GENERATION, &keys);
        for model in [&converted(&model), &model] {
            assert_eq!(continuations(model.path(), &Default::default()), tokens, "{keys:?}");
        }
    }
}

#[test]
fn an_older_model_has_those_settings_in_its_configuration() {
    let Continuations { keys, tokens } = expected(FILE, "/generations/1");
    let model = with_keys("llama-hf", "config.json", &keys);
    for model in [&converted(&model), &model] {
        assert_eq!(continuations(model.path(), &Default::default()), tokens);
    }
}

#[test]
fn a_callers_option_replaces_the_models() {
    let plain: Vec<Vec<u32>> = expected(FILE, "/generations/0/tokens");
    let keys = json!({ "repetition_penalty": 3.0, "max_new_tokens": 2, "min_new_tokens": 99 });
    let model = with_keys("llama-hf", GENERATION, keys.as_object().unwrap());
    let options = GenerateOptions::default().max_length(12);
    for options in
        [options.clone().repetition_penalty(1.0).min_length(0), options.model_defaults(false)]
    {
        assert_eq!(continuations(model.path(), &options), plain);
    }
}

#[test]
fn a_models_stop_string_ends_its_text() {
    let options = GenerateOptions::default().max_length(12);
    let text = |model: &Path| {
        Generator::load_with(model, &exact()).unwrap().generate("a", &options).unwrap().text
    };
    let whole = text(&fixture("llama-hf"));
    let stop = String::from_iter(whole.chars().skip(3).take(2));
    let model = edited("llama-hf", GENERATION, "stop_strings", json!([stop]));
    assert_eq!(Some(&*text(model.path())), whole.split(&stop).next());
}

#[test]
fn a_setting_for_generation_that_is_not_implemented_is_named() {
    for (key, value) in [("sequence_bias", json!([[[5], 2.0]])), ("guidance_scale", json!(3))] {
        let model = edited("llama-hf", GENERATION, key, value);
        let (generator, options) =
            (Generator::load_with(&model, &exact()).unwrap(), GenerateOptions::default());
        assert!(generator.check(&options).unwrap_err().to_string().contains(key));
        generator.generate("a", &options.model_defaults(false)).unwrap();
    }
}

#[test]
fn a_vector_follows_the_models_settings_before_and_after_a_conversion() {
    let texts: Vec<String> = expected(FILE, "/texts");
    for Vectors { file, keys, vectors } in expected::<Vec<Vectors>>(FILE, "/embeddings") {
        let model = with_keys("modules-hf", &file, &keys);
        if file.contains("roberta") {
            std::fs::remove_file(model.path().join("sentence_bert_config.json")).unwrap();
        }
        for model in [&converted(&model), &model] {
            assert_vectors(model.path(), &texts, &vectors, &format!("{file}: {keys:?}"));
        }
    }
}

#[test]
fn a_long_text_has_the_vector_of_sentence_transformers_truncation() {
    let parts: Vec<Vec<(String, usize)>> = expected(FILE, "/long_texts");
    let texts = parts.iter().map(|text| text.iter().map(|(part, n)| part.repeat(*n)).collect());
    let vectors: Vec<Vec<f32>> = expected(FILE, "/long_vectors");
    assert_vectors(&fixture("modules-hf"), &Vec::from_iter(texts), &vectors, "long texts");
}

#[test]
fn a_setting_for_vectors_that_is_not_implemented_is_named() {
    let (whole, module) = ("config_sentence_transformers.json", "sentence_bert_config.json");
    let edits = [
        (whole, "truncate_dim", json!(0)),
        (whole, "default_prompt_name", json!("passage")),
        (whole, "model_type", json!("SparseEncoder")),
        (module, "transformer_task", json!("fill-mask")),
        (module, "module_output_name", json!("sentence_embedding")),
        (module, "config_args", json!({ "num_hidden_layers": 1 })),
        (module, "processing_kwargs", json!({ "text": { "add_special_tokens": false } })),
        ("2_Dense/config.json", "module_input_name", json!("token_embeddings")),
        ("3_Normalize/config.json", "module_input_name", json!("token_embeddings")),
        ("tokenizer_config.json", "truncation_side", json!("left")),
    ];
    for (file, key, value) in edits {
        let model = edited("modules-hf", file, key, value);
        let encoder = Encoder::load_with(&model, &exact());
        let vector = encoder.and_then(|it| it.embed(&"a ".repeat(30), &EmbedOptions::default()));
        let error = vector.expect_err(key).to_string();
        assert!(error.contains(key), "{error}");
    }
}
