//! What `Translator` offers beyond the command line.

#![cfg(feature = "cpu")]

#[cfg(feature = "hub")]
mod carrying;
mod settings;
#[cfg(feature = "hub")]
mod tasks;

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use latimer::{ComputeType, Device, ErrorKind, LoadOptions, TranslateOptions, Translator};
use serde::Deserialize;
use serde_json::{Map, Value};
use tempfile::TempDir;

const FIXTURES: &str = "tests/fixtures/translation";

fn open(model: impl AsRef<Path>) -> Translator {
    let options = LoadOptions::default().device(Device::Cpu).compute_type(ComputeType::Float32);
    Translator::load_with(model, &options).unwrap()
}

fn load(model: &str) -> Translator {
    open(Path::new(FIXTURES).join(model))
}

#[cfg(feature = "hub")]
fn t5() -> &'static Translator {
    static T5: std::sync::LazyLock<Translator> =
        std::sync::LazyLock::new(|| open("google-t5/t5-small"));
    &T5
}

/// A copy of a fixture, with the keys of `settings` added to its JSON `file`.
fn edited(model: &str, file: &str, settings: &Value) -> TempDir {
    let copy = TempDir::new().unwrap();
    for entry in fs::read_dir(Path::new(FIXTURES).join(model)).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    add(&copy.path().join(file), settings);
    copy
}

fn add(file: &Path, settings: &Value) {
    let stored = fs::read(file).map(|bytes| serde_json::from_slice(&bytes).unwrap());
    let mut all: Map<String, Value> = stored.unwrap_or_default();
    all.extend(settings.as_object().unwrap().clone());
    fs::write(file, Value::from(all).to_string()).unwrap();
}

fn converted(model: impl AsRef<Path>) -> TempDir {
    let output = TempDir::new().unwrap();
    latimer::convert(model, &output, &latimer::ConvertOptions::default()).unwrap();
    output
}

#[derive(Deserialize)]
struct Alternatives {
    source: String,
    prefix: String,
    options: Beam,
    lines: Vec<(f32, String)>,
    attention: Vec<Vec<f32>>,
}

#[derive(Deserialize)]
struct Beam {
    beam_size: usize,
}

#[test]
fn alternatives_and_their_attention_are_ctranslate2s() {
    let translator = load("relative-ct2");
    let cases = fs::read_to_string("tests/fixtures/searches/alternatives.json").unwrap();
    for case in serde_json::from_str::<Vec<Alternatives>>(&cases).unwrap() {
        let options = TranslateOptions::default().beam_size(case.options.beam_size).max_length(6);
        let options = options.alternatives(0.0).hypotheses(3).attention(true);
        let [source, prefix] =
            [&case.source, &case.prefix].map(|line| Vec::from_iter(line.split_whitespace()));
        let found = translator
            .submit_tokens(&source, &prefix, &options)
            .unwrap()
            .wait()
            .unwrap()
            .hypotheses;

        assert_eq!(found.len(), case.lines.len());
        for (hypothesis, (score, tokens)) in found.iter().zip(&case.lines) {
            assert_eq!(&hypothesis.tokens.join(" "), tokens);
            assert!(
                (hypothesis.score - score).abs() < 1e-3,
                "{} instead of {score}",
                hypothesis.score
            );
        }
        let (actual, expected) = (found[0].attention.concat(), case.attention.concat());
        assert!(
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(a, e)| (a - e).abs() < 1e-3)
        );
    }
}

#[test]
fn a_listener_hears_the_best_hypothesis_and_can_cancel_it() {
    let translator = load("relative-ct2");
    for beam_size in [1, 3] {
        let options = TranslateOptions::default().beam_size(beam_size).min_length(8).max_length(8);
        let submit = || translator.submit_tokens(&["a", "b", "c"], &["f"], &options).unwrap();

        let (mut heard, mut live) = (vec!["f".to_owned()], 0);
        let found = submit().wait_with(|token| {
            heard.push(token.token.to_owned());
            live += usize::from(token.log_prob.is_some());
            ControlFlow::Continue(())
        });
        assert_eq!(heard, found.unwrap().unwrap().hypotheses[0].tokens);
        assert_eq!(live, if beam_size == 1 { 6 } else { 0 });
        assert_eq!(submit().wait_with(|_| ControlFlow::Break(())).unwrap(), None);
    }
}

#[test]
fn a_batch_gives_what_its_texts_give_alone_and_keeps_their_lines() {
    let (translator, options) = (load("marian-hf"), TranslateOptions::default().max_length(8));
    let texts = ["One train. Two trains.\n\nThe end.", "", "A house"];
    let batch = translator.translate_batch(&texts, &options).unwrap();
    assert_eq!(batch, texts.map(|text| translator.translate(text, &options).unwrap()));
    assert_eq!(
        batch[0].text.split('\n').map(str::is_empty).collect::<Vec<_>>(),
        [false, true, false]
    );
    assert_eq!((batch[1].text.as_str(), batch[1].tokens), ("", 0));
    for ending in ["\r", "\r\n"] {
        let text = texts[0].replace('\n', ending);
        assert_eq!(translator.translate(&text, &options).unwrap(), batch[0]);
    }
}

#[test]
fn text_can_be_prefixed_varied_and_scored() {
    let translator = load("marian-hf");
    let options = TranslateOptions::default()
        .max_length(12)
        .target_prefix("Das Haus")
        .alternatives(0.0)
        .hypotheses(3);
    let translation = translator.translate("The house", &options).unwrap();
    assert_eq!(translation.alternatives.len(), 2);
    assert!(
        translation
            .alternatives
            .iter()
            .chain([&translation.text])
            .all(|text| text.starts_with("Das Haus"))
    );

    let score = translator
        .score_batch(&[("The house", "Das Haus")], &TranslateOptions::default())
        .unwrap()
        .remove(0);
    assert_eq!(score.tokens.concat(), "▁Das▁Haus</s>");
    assert!(score.log_probs.len() == score.tokens.len() && score.mean() < 0.0);
}

#[test]
fn a_token_without_its_factors_is_the_inputs_fault() {
    let error = load("factors-added-ct2")
        .translate_tokens(&[["a"]], &TranslateOptions::default())
        .unwrap_err();
    assert!(error.kind() == ErrorKind::Input && error.to_string().contains("factors"), "{error}");
}

#[test]
fn both_models_can_be_shared_between_threads() {
    fn shared<T: Send + Sync + Clone + 'static>(value: &T) -> T {
        let value = value.clone();
        std::thread::spawn(move || value).join().unwrap()
    }
    let whisper = latimer::Whisper::load("tests/fixtures/whisper/hf-80").unwrap();
    assert_eq!(shared(&whisper).languages(), ["en", "zh", "de", "es"]);
    assert_eq!(shared(&load("relative-ct2")).device(), Device::Cpu);
}

#[test]
fn a_umt5_that_names_only_its_class_opens() {
    let folder = edited(
        "umt5-hf",
        "config.json",
        &serde_json::json!({ "architectures": ["UMT5ForConditionalGeneration"] }),
    );
    let path = folder.path().join("config.json");
    let mut config: Map<String, Value> = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    config.remove("model_type").unwrap();
    fs::write(path, Value::from(config).to_string()).unwrap();
    let [bare, named] = [open(&folder), load("umt5-hf")]
        .map(|model| model.translate("The way, too.", &Default::default()).unwrap().text);
    assert_eq!(bare, named);
}
