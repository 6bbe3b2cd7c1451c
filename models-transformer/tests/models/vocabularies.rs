//! Vocabularies and special tokens are CTranslate2's, whichever files they come from.

use latimer_engine_core::TokenId;
use latimer_engine_core::formats::read_json;
use latimer_models_transformer::Vocabularies;
use serde_json::{Value, json};

use crate::fixture::{Scratch, groups, path, tokens, vocabularies};

const TARGET: &str = "target_vocabulary.txt";

pub(crate) fn assert_is_converters(vocabularies: &Vocabularies, converted: &str) {
    let listed: Vec<String> = read_json(&path(converted).join("shared_vocabulary.json")).unwrap();
    let config: Value = read_json(&path(converted).join("config.json")).unwrap();
    for vocabulary in [&vocabularies.source[0], &vocabularies.target] {
        assert_eq!(tokens(vocabulary), listed, "{converted}");
    }
    let markers = [
        ("add_source_bos", json!(vocabularies.add_source_bos)),
        ("add_source_eos", json!(vocabularies.add_source_eos)),
        ("bos_token", json!(vocabularies.target.bos())),
        ("decoder_start_token", json!(vocabularies.decoder_start)),
        ("eos_token", json!(vocabularies.target.eos())),
        ("unk_token", json!(vocabularies.target.unknown())),
    ];
    for (key, actual) in markers {
        assert_eq!(actual, config[key], "{key} of {converted}");
    }
}

#[test]
fn a_hugging_face_directory_has_the_lexicon_of_its_conversion() {
    for group in groups().iter().filter(|group| group.models.len() > 1) {
        for model in &group.models {
            assert_is_converters(&vocabularies(&path(model)), &group.models[1]);
        }
    }
}

#[test]
fn a_familys_older_files_give_the_same_lexicon_as_its_tokenizer_json() {
    for family in ["bart", "madlad", "mbart", "mbart50", "nllb", "pegasus", "t5"] {
        let model = Scratch::of(&format!("{family}-hf"));
        assert_is_converters(
            &vocabularies(model.remove("tokenizer.json").path()),
            &format!("{family}-ct2"),
        );
    }
}

#[test]
fn marian_may_have_a_vocabulary_for_each_side() {
    let model = Scratch::of("marian-hf");
    model.write("target_vocab.json", model.read("vocab.json"));
    model.replace("target_vocab.json", "\"e\"", "\"é\"");
    let vocabularies =
        vocabularies(model.set("tokenizer_config.json", "separate_vocabs", true).path());
    assert_eq!((vocabularies.source[0].id("é"), vocabularies.target.id("e")), (None, None));
    assert_eq!(vocabularies.target.id("é").unwrap(), vocabularies.source[0].id("e").unwrap());
}

#[test]
fn an_unknown_token_that_is_not_listed_comes_last() {
    let target =
        vocabularies(Scratch::of("version-1-ct2").replace(TARGET, "<unk>\n", "").path()).target;
    assert_eq!((target.len(), target.id_or_unknown("?")), (30, TokenId(29)));
    assert_eq!((target.id("?"), target.token(TokenId(30))), (None, "<unk>"));
}

#[test]
fn a_token_that_is_listed_twice_has_its_first_id() {
    let target =
        vocabularies(Scratch::of("version-1-ct2").replace(TARGET, "\nb\n", "\na\n").path()).target;
    assert_eq!((target.id("a"), target.token(TokenId(5))), (Some(TokenId(4)), "a"));
}

#[test]
fn a_carriage_return_belongs_to_its_token_unless_every_line_has_one() {
    let model = Scratch::of("version-1-ct2");
    let clean = String::from_utf8(model.read(TARGET)).unwrap();
    let first_letter = |text: String| {
        vocabularies(model.write(TARGET, text).path()).target.token(TokenId(4)).to_owned()
    };
    assert_eq!(first_letter(clean.replace("\na\n", "\na\r\n")), "a\r");
    assert_eq!(first_letter(clean.replace('\n', "\r\n")), "a");
    assert_eq!(first_letter(clean.trim_end().replace('\n', "\r\n")), "a");
}
