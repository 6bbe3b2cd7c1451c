//! A tiny random model of every family with a single stack, in both formats and as Latimer converts
//! it, against Transformers' results.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use latimer_engine_core::backend::ComputeType;
use latimer_engine_core::formats::read_json;
use latimer_models_transformer::ctc::CtcModel;
use latimer_models_transformer::embed::{EmbedOptions, TextEncoder};
use latimer_models_transformer::generate::{GenerateOptions, LanguageModel};
use latimer_models_transformer::{Quantization, Transformer, convert};
use serde::Deserialize;

use crate::whisper::assert_close;
use crate::{Processor, Target, Trials};

const FIXTURES: &str = "tests/fixtures/stacks";
/// The stand-ins take too long to run every model. These use every op that the others do.
const FOR_STAND_INS: [&str; 3] = ["gemma3-hf", "bert-hf", "wav2vec2-group-hf"];
/// The models whose names start like these run on one stand-in in `float32`.
const FOR_ONE_STAND_IN: [&str; 4] = ["awq", "gemma4", "qwen3.5", "wav2vec2-bert"];
/// CTranslate2's format cannot express these.
const UNCONVERTIBLE: [&str; 3] = ["gemma4-small-hf", "qwen2-yarn-hf", "wav2vec2-group-hf"];
/// The tokens that a decoder's `short` logits follow, and that it continues.
const SHORT: usize = 3;

#[derive(Deserialize)]
struct Expected {
    decoders: Vec<Family<Decoder>>,
    encoders: Vec<Family<Encoder>>,
    speech: Vec<Family<Speech>>,
}

#[derive(Deserialize)]
struct Family<C> {
    models: Vec<String>,
    #[serde(flatten)]
    case: C,
}

#[derive(Clone, Deserialize)]
struct Decoder {
    tokens: Vec<u32>,
    short: Vec<f32>,
    long: Vec<f32>,
    log_probs: Vec<f32>,
    greedy: Vec<u32>,
}

#[derive(Clone, Deserialize)]
struct Encoder {
    tokens: Vec<u32>,
    types: Vec<u32>,
    states: Vec<f32>,
    pooled: Option<Vec<f32>>,
    mean: Vec<f32>,
}

#[derive(Clone, Deserialize)]
struct Speech {
    logits: Vec<f32>,
}

pub(crate) fn add(trials: &mut Trials<'_>) {
    if trials.target.keeps_answers() {
        let expected: Expected = read_json(&Path::new(FIXTURES).join("expected.json")).unwrap();
        add_each(trials, expected.decoders, check_decoder);
        add_each(trials, expected.encoders, check_encoder);
        add_each(trials, expected.speech, check_speech);
    }
}

fn add_each<C: Clone + Send + 'static>(
    trials: &mut Trials<'_>,
    families: Vec<Family<C>>,
    check: fn(Target, &Path, &C),
) {
    let (processor, is_main) = (trials.target.processor, trials.target.is_main_stand_in());
    for Family { models, case } in families {
        let is_chosen = |model: &&String| {
            !matches!(processor, Processor::StandIn(_))
                || FOR_STAND_INS.contains(&model.as_str())
                || (is_main && FOR_ONE_STAND_IN.iter().any(|start| model.starts_with(start)))
        };
        for model in models.iter().filter(is_chosen) {
            let (directory, own) = (PathBuf::from(FIXTURES).join(model), case.clone());
            let (source, case) = (directory.clone(), case.clone());
            trials.add(&format!("{model}_agrees_with_transformers"), move |target| {
                check(target, &directory, &own)
            });
            if matches!(processor, Processor::Reference) && !UNCONVERTIBLE.contains(&model.as_str())
            {
                trials.add(&format!("{model}_agrees_once_converted"), move |target| {
                    check(target, converted(&source).path(), &case)
                });
            }
        }
    }
}

/// Most of the fixtures have no tokenizer, and are lent one.
fn converted(source: &Path) -> tempfile::TempDir {
    let [copy, output] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let lent = Path::new(FIXTURES).join("llama-hf/tokenizer.json");
    let own = source.read_dir().unwrap().map(|entry| entry.unwrap().path());
    for file in own.chain([lent]) {
        std::fs::copy(&file, copy.path().join(file.file_name().unwrap())).unwrap();
    }
    let model = Transformer::import(copy.path()).unwrap();
    let quantization = (!model.is_awq()).then_some(Quantization::Float32);
    convert(copy.path(), &model, output.path(), quantization).unwrap();
    assert_eq!(Transformer::import(output.path()).unwrap().is_awq(), model.is_awq());
    output
}

fn assert_near<'a>(
    target: Target,
    what: &str,
    actual: impl IntoIterator<Item = &'a f32>,
    expected: &'a [f32],
) {
    let tolerance = if target.compute_type == ComputeType::Float32 { 5e-5 } else { 3e-2 };
    assert_close(what, actual.into_iter(), expected.iter(), tolerance);
}

fn check_decoder(target: Target, directory: &Path, case: &Decoder) {
    let model =
        LanguageModel::load(directory, &Transformer::import(directory).unwrap(), target.open());
    let (model, tokens) = (Arc::new(model.unwrap()), &case.tokens);
    for (len, expected) in [(SHORT, &case.short), (tokens.len(), &case.long)] {
        let logits = model.logits(&tokens[..len]).unwrap().wait().unwrap();
        assert_near(target, "the logits", logits.row(len - 1), expected);
    }
    assert_near(
        target,
        "the scores",
        &model.score(tokens).unwrap().wait().unwrap(),
        &case.log_probs,
    );
    let options = GenerateOptions::default().text(false).max_length(case.greedy.len());
    let completion = model.continue_tokens(&tokens[..SHORT], &options).unwrap().wait().unwrap();
    assert_eq!(completion.tokens, case.greedy);
}

fn check_encoder(target: Target, directory: &Path, case: &Encoder) {
    let model =
        TextEncoder::load(directory, &Transformer::import(directory).unwrap(), target.open())
            .unwrap();
    let result = model.states(&case.tokens, &case.types).unwrap().wait().unwrap();
    assert_near(target, "the states", &result.states, &case.states);
    assert_eq!(result.pooled.is_some(), case.pooled.is_some());
    for (actual, expected) in result.pooled.iter().zip(&case.pooled) {
        assert_near(target, "the pooler's result", actual, expected);
    }
    let embedding =
        model.embed_tokens(&case.tokens, &EmbedOptions::default()).unwrap().wait().unwrap();
    assert_near(target, "the mean", &embedding.vector, &case.mean);
}

fn check_speech(target: Target, directory: &Path, case: &Speech) {
    let model =
        CtcModel::load(directory, &Transformer::import(directory).unwrap(), target.open()).unwrap();
    let len = if model.input_width() == 1 { 3000 } else { 18 * 160 };
    let samples = (0..len).map(|index| (index * index / 7 % 61 - 30) as f32 / 30.0);
    assert_near(
        target,
        "the logits",
        &model.logits(samples.collect(), &Default::default()).unwrap().wait().unwrap(),
        &case.logits,
    );
}
