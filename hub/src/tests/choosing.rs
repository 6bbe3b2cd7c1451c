//! Only the files that a model needs are downloaded.

use super::mock_hub::*;

const INDEX: &str = "model.safetensors.index.json";

/// Checks that a repository of both kinds of file gives exactly the `wanted` ones, and that those
/// make a complete cache.
fn assert_takes(wanted: &[&str], unwanted: &[&str]) {
    let mock = MockHub::with_files(&[wanted, unwanted].concat());
    assert_eq!(list(&mock.fetch().unwrap()), wanted);
    mock.hub.take_requests();
    mock.fetch().unwrap();
    assert!(mock.hub.take_requests().is_empty());
}

fn sharded(second_shard: &str) -> MockHub {
    let map = serde_json::json!({"a": "1.safetensors", "b": "1.safetensors", "c": second_shard});
    let others =
        ["config.json", "tokenizer.json", "1.safetensors", "2.safetensors", "3.safetensors"];
    let index = (INDEX, format!(r#"{{"weight_map": {map}}}"#));
    MockHub::with_contents(others.map(|name| (name, content(name))).into_iter().chain([index]))
}

#[test]
fn other_frameworks_weights_and_duplicates_are_left() {
    assert_takes(
        &[
            "config.json",
            "generation_config.json",
            WEIGHTS,
            "preprocessor_config.json",
            "tokenizer.json",
            "tokenizer_config.json",
        ],
        &[
            "pytorch_model.bin",
            "flax_model.msgpack",
            "tf_model.h5",
            "model.fp32.safetensors",
            INDEX,
            "vocab.json",
            "added_tokens.json",
            "merges.txt",
        ],
    );
}

#[test]
fn the_settings_of_generation_and_of_embedding_come_with_either_format() {
    for weights in [WEIGHTS, "model.bin"] {
        let settings = ["config_sentence_transformers.json", "generation_config.json"];
        let others = ["config.json", weights, "tokenizer.json", "shared_vocabulary.json"];
        let mock = MockHub::with_files(&[&settings[..], &others].concat());
        let files = list(&mock.fetch().unwrap());
        assert!(settings.iter().all(|name| files.iter().any(|file| file == name)), "{files:?}");
    }
}

#[test]
fn the_older_tokenizer_files_stand_in_for_tokenizer_json() {
    assert_takes(&["added_tokens.json", "config.json", WEIGHTS, "vocab.json"], &["README.md"]);
}

#[test]
fn a_ctranslate2_model_comes_with_its_vocabulary_and_any_tokenizer() {
    assert_takes(&["config.json", "model.bin", "vocabulary.txt"], &[]);
    assert_takes(
        &["config.json", "model.bin", "tokenizer.json", "vocabulary.json"],
        &["vocabulary.txt"],
    );
}

#[test]
fn a_text_model_comes_with_one_tokenizer_and_its_settings() {
    assert_takes(
        &[
            "config.json",
            WEIGHTS,
            "special_tokens_map.json",
            "tokenizer.json",
            "tokenizer_config.json",
        ],
        &["merges.txt", "spiece.model", "vocab.json"],
    );
    assert_takes(&["config.json", WEIGHTS, "spiece.model"], &[]);
    assert_takes(&["config.json", "merges.txt", WEIGHTS, "vocab.json"], &[]);
    assert_takes(
        &["config.json", WEIGHTS, "source.spm", "target.spm", "target_vocab.json", "vocab.json"],
        &["tokenizer.json"],
    );
}

#[test]
fn a_ctranslate2_translation_model_comes_with_its_vocabularies_and_their_map() {
    assert_takes(
        &["config.json", "model.bin", "sentencepiece.bpe.model", "shared_vocabulary.json"],
        &["shared_vocabulary.txt", "pytorch_model.bin"],
    );
    assert_takes(&["model.bin", "source_vocabulary.txt", "target_vocabulary.txt", "vmap.txt"], &[]);
    assert_takes(
        &[
            "model.bin",
            "source_1_vocabulary.txt",
            "source_2_vocabulary.txt",
            "target_vocabulary.txt",
        ],
        &[],
    );
}

#[test]
fn pytorch_weights_stand_in_for_safetensors_whole_or_in_shards() {
    assert_takes(&["config.json", "pytorch_model.bin", "tokenizer.json"], &["tf_model.h5"]);

    let index = ("pytorch_model.bin.index.json", r#"{"weight_map": {"a": "1.bin"}}"#.to_owned());
    let others =
        ["1.bin", "2.bin", "config.json", "tokenizer.json"].map(|name| (name, content(name)));
    let mock = MockHub::with_contents(others.into_iter().chain([index.clone()]));
    assert_eq!(list(&mock.fetch().unwrap()), ["1.bin", "config.json", index.0, "tokenizer.json"]);
}

#[test]
fn shards_are_those_that_the_index_names_and_a_lost_one_is_fetched_again() {
    let mock = sharded("2.safetensors");
    let expected = ["1.safetensors", "2.safetensors", "config.json", INDEX, "tokenizer.json"];
    let snapshot = mock.fetch().unwrap();
    assert_eq!(list(&snapshot), expected);

    std::fs::remove_file(snapshot.join("2.safetensors")).unwrap();
    assert_eq!(list(&mock.fetch().unwrap()), expected);
}

#[test]
fn a_shard_must_be_a_safetensors_file_beside_the_index() {
    for name in ["../2.safetensors", "/2.safetensors", "a\\2.safetensors", "pytorch_model.bin"] {
        let mock = sharded(name);
        assert!(mock.fetch().unwrap_err().to_string().contains("names the shard"), "{name}");
        assert!(mock.storage.take_requests().is_empty());
    }
}

#[test]
fn a_repository_without_usable_weights_is_refused_before_any_download() {
    let mock = MockHub::with_files(&["config.json", "tokenizer.json", "tf_model.h5"]);
    assert!(mock.fetch().unwrap_err().to_string().contains("has no model.safetensors or"));
    assert_eq!(mock.hub.take_requests().len(), 1);
}
