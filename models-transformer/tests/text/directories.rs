//! A family is recognised from whichever of its files a directory has.

use std::fs;
use std::path::Path;

use latimer_models_transformer::text::Seq2SeqTokenizer;
use serde_json::{Value, json};

use crate::fixture::{FAMILIES, Fixture, tokens, write};

fn converter_config() -> Value {
    json!({"add_source_bos": false, "add_source_eos": false, "decoder_start_token": "</s>"})
}

fn encode(directory: &Path, text: &str) -> Vec<String> {
    Seq2SeqTokenizer::read(directory).unwrap().direction(None, None).unwrap().encode(text).unwrap()
}

#[test]
fn a_converted_model_needs_only_its_sentencepiece_file() {
    for (name, file) in FAMILIES {
        let fixture = Fixture::named(name);
        let directory = fixture.converted(file, &converter_config());
        let tokenizer = Seq2SeqTokenizer::read(directory.path()).unwrap();
        fixture.assert_matches(&match name {
            "marian" => tokenizer.direction(None, None).unwrap(),
            "marian-multi" => tokenizer.direction(None, Some("de")).unwrap(),
            _ => fixture.direction_in(directory.path()).unwrap(),
        });
    }
}

#[test]
fn tokenizer_json_alone_tells_the_family() {
    for fixture in ["nllb", "mbart", "mbart50", "t5", "pegasus", "madlad"].map(Fixture::named) {
        let directory = fixture.only(&["tokenizer.json"]);
        fixture.assert_matches(&fixture.direction_in(directory.path()).unwrap());
    }
}

#[test]
fn bart_can_do_with_its_vocabulary_and_merges() {
    let fixture = Fixture::named("bart");
    let directory = fixture.only(&["vocab.json", "merges.txt", "generation_config.json"]);
    fixture.assert_matches(&fixture.direction_in(directory.path()).unwrap());
}

#[test]
fn tokens_that_the_engine_adds_are_not_added_twice() {
    let config = json!({"add_source_bos": true, "add_source_eos": true});
    let bart = Fixture::named("bart").converted("tokenizer.json", &config);
    assert_eq!(encode(bart.path(), "x"), ["x"]);
    let marian = Fixture::named("marian").converted("source.spm", &config);
    assert_eq!(encode(marian.path(), "y"), ["▁", "y"]);
}

#[test]
fn an_opennmt_model_gets_no_end_token_whatever_its_file_is_called() {
    let config = json!({"add_source_eos": false, "decoder_start_token": "<s>"});
    let directory = Fixture::named("marian").converted("source.spm", &config);
    assert_eq!(encode(directory.path(), "y"), ["▁", "y"]);
}

#[test]
fn the_prefix_starts_the_decoder_when_the_model_has_no_start_token() {
    for (name, prefix) in [("mbart", "de_DE"), ("mbart50", "</s> de_DE")] {
        let fixture = Fixture::named(name);
        let directory = fixture.converted("tokenizer.json", &json!({"decoder_start_token": null}));
        assert_eq!(fixture.direction_in(directory.path()).unwrap().target_prefix(), tokens(prefix));
    }
}

#[test]
fn mbart_50_has_a_start_token_only_if_its_configuration_names_its_tokenizer() {
    let fixture = Fixture::named("mbart50");
    for (class, prefix) in [(None, "</s> de_DE"), (Some("MBart50Tokenizer"), "de_DE")] {
        let directory = fixture.only(&["tokenizer.json", "tokenizer_config.json"]);
        let config = json!({"model_type": "mbart", "tokenizer_class": class});
        write(directory.path(), "config.json", &config);
        assert_eq!(fixture.direction_in(directory.path()).unwrap().target_prefix(), tokens(prefix));
    }
}

#[test]
fn target_text_is_cut_by_the_targets_own_model() {
    let (marian, other) = (Fixture::named("marian"), Fixture::named("bpe"));
    let directory = marian.only(&["source.spm", "vocab.json", "tokenizer_config.json"]);
    fs::copy(other.folder.join("sentencepiece.model"), directory.path().join("target.spm"))
        .unwrap();
    let direction = marian.direction_in(directory.path()).unwrap();
    let case = &other.cases[0];
    assert_eq!(direction.encode_target(&case.text).unwrap(), tokens(&case.tokens));
}

#[test]
fn legacy_nllb_has_its_source_language_last() {
    let fixture = Fixture::named("nllb");
    let directory = fixture.only(&["tokenizer.json"]);
    write(directory.path(), "tokenizer_config.json", &json!({"legacy_behaviour": true}));
    let direction = fixture.direction_in(directory.path()).unwrap();
    assert_eq!(direction.encode("").unwrap(), ["</s>", "fra_Latn"]);
}

#[test]
fn an_argos_package_has_its_tokenizer_and_languages_one_folder_up() {
    let fixture = Fixture::named("unigram");
    let package = fixture.only(&["sentencepiece.model"]);
    write(package.path(), "metadata.json", &json!({"from_code": "en", "to_code": "de"}));
    fs::create_dir(package.path().join("model")).unwrap();
    let tokenizer = Seq2SeqTokenizer::read(&package.path().join("model")).unwrap();
    fixture.assert_matches(&tokenizer.direction(Some("en"), Some("de")).unwrap());
    assert!(tokenizer.direction(Some("de"), None).is_err());
}

#[test]
fn a_directory_without_a_tokenizer_or_its_languages_is_told_which_files_to_add() {
    let fixture = Fixture::named("nllb");
    let refusal = |directory: &Path| Seq2SeqTokenizer::read(directory).unwrap_err().to_string();
    assert!(refusal(fixture.only(&[]).path()).contains("add the original model's tokenizer.json"));

    let directory = fixture.only(&["sentencepiece.bpe.model"]);
    write(directory.path(), "config.json", &json!({"model_type": "m2m_100"}));
    assert!(refusal(directory.path()).contains("add its tokenizer.json or special_tokens_map"));
}
