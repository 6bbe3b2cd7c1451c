//! A conversion holds what CTranslate2's own converter wrote, and appears whole or not at all.

use std::fs;
use std::path::Path;

use latimer_engine_core::Result;
use latimer_engine_core::formats::{read_json, read_model_bin};
use latimer_models_transformer::{Family, Quantization, Transformer};
use serde_json::Value;
use tempfile::TempDir;

use crate::fixture::{Scratch, assert_agrees, groups, path, vocabularies};
use crate::vocabularies::assert_is_converters;

fn convert(source: &Path, output: &Path, quantization: Option<Quantization>) -> Result<()> {
    latimer_models_transformer::convert(source, &Transformer::import(source)?, output, quantization)
}

/// Converts into a directory that exists already, and is empty.
fn converted(name: &str, quantization: Option<&str>) -> TempDir {
    let output = TempDir::new().unwrap();
    convert(&path(name), output.path(), quantization.map(|name| name.parse().unwrap())).unwrap();
    output
}

fn names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<String> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// The weights have the same names, types and bytes, and the same ones are tied.
fn assert_same_weights(actual: &Path, expected: &Path) {
    let [actual, expected] =
        [actual, expected].map(|directory| read_model_bin(&directory.join("model.bin")).unwrap());
    assert_eq!((&actual.spec, actual.revision), (&expected.spec, expected.revision));
    let [actual, expected] = [&actual, &expected].map(|file| {
        file.variables.iter().filter(|(_, tensor)| !tensor.shape().is_empty()).collect::<Vec<_>>()
    });
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.iter().zip(&expected) {
        assert!(actual.0 == expected.0 && actual.1.equals(expected.1), "{}", expected.0);
    }
    let [actual, expected] = [actual, expected].map(|all| {
        all.iter().map(|(_, a)| all.iter().position(|(_, b)| a.is(b))).collect::<Vec<_>>()
    });
    assert_eq!(actual, expected);
}

#[test]
fn every_converted_model_still_scores_as_ctranslate2_does() {
    for group in groups() {
        let output = converted(&group.models[0], Some("float32"));
        assert_agrees(output.path(), &group.cases);
        if let Some(theirs) = group.models.get(1) {
            assert_is_converters(&vocabularies(output.path()), theirs);
        }
    }
}

#[test]
fn text_weights_keep_their_type_and_are_those_of_ctranslate2s_converter() {
    for family in ["bart", "flan-t5", "madlad", "mbart", "t5"] {
        let output = converted(&format!("{family}-hf"), None);
        assert_same_weights(output.path(), &path(&format!("{family}-ct2")));
    }
}

#[test]
fn whisper_is_converted_and_quantised_as_by_ctranslate2s_converter() {
    for kind in ["float32", "float16", "bfloat16", "int8", "int16"] {
        let output = converted("../whisper/hf-80", Some(kind));
        assert_same_weights(output.path(), &path(&format!("../whisper/ct2-{kind}")));
        assert_eq!(Transformer::import(output.path()).unwrap().spec.family, Family::Whisper);
        let both = |file| {
            [output.path(), &path("../whisper/ct2-float32")]
                .map(|directory| read_json::<Value>(&directory.join(file)).unwrap())
        };
        for [actual, expected] in ["vocabulary.json", "preprocessor_config.json"].map(both) {
            assert_eq!(actual, expected);
        }
        let [actual, expected] = both("config.json");
        for key in ["alignment_heads", "lang_ids", "suppress_ids", "suppress_ids_begin"] {
            assert_eq!(actual[key], expected[key], "{key}");
        }
    }
}

#[test]
fn the_tokenizer_goes_with_the_model_into_a_new_directory() {
    let parent = TempDir::new().unwrap();
    let output = parent.path().join("models/marian");
    convert(&path("marian-pickle-zip"), &output, Some(Quantization::Int8)).unwrap();
    let files = "config.json generation_config.json model.bin shared_vocabulary.json source.spm target.spm tokenizer_config.json vocab.json";
    assert_eq!(names(&output).join(" "), files);
    assert_eq!(names(&parent.path().join("models")), ["marian"]);
}

#[test]
fn a_directory_that_holds_anything_is_left_alone() {
    let output = Scratch::of("t5-ct2");
    let before = output.read("model.bin");
    let error = convert(&path("marian-hf"), output.path(), None).unwrap_err();
    assert!(error.to_string().contains("not empty"), "{error}");
    assert_eq!(output.read("model.bin"), before);
}

#[test]
fn a_conversion_that_fails_midway_leaves_nothing() {
    let (source, parent) = (Scratch::of("marian-hf"), TempDir::new().unwrap());
    convert(source.write("vocab.json", "{").path(), &parent.path().join("out"), None).unwrap_err();
    assert_eq!(names(parent.path()), [""; 0]);
}

#[test]
fn the_quantizations_have_ctranslate2s_names() {
    let names = "int8 int8_float32 int8_float16 int8_bfloat16 int16 float16 bfloat16 float32";
    for name in names.split(' ') {
        assert_eq!(name.parse::<Quantization>().unwrap().to_string(), name);
    }
    let error = "int4".parse::<Quantization>().unwrap_err().to_string();
    assert!(error.contains("\"int4\"") && error.contains("int8_bfloat16"), "{error}");
}
