//! Tiny random Whisper models, in every stored form, against what Transformers computes for them.

use std::path::Path;

use latimer_engine_core::TokenId;
use latimer_engine_core::backend::ComputeType;
use latimer_engine_core::engine::{Decode, Probe, Source};
use latimer_engine_core::formats::read_json;
use latimer_models_transformer::Transformer;
use latimer_models_whisper::WhisperModel;
use serde::Deserialize;

use crate::{Processor, Target, Trials};

/// Each model, the one that it was converted from, and the error that its storage adds.
const MODELS: [(&str, &str, f32); 7] = [
    ("hf-80", "hf-80", 0.0),
    ("hf-128-sharded", "hf-128-sharded", 0.0),
    ("ct2-float32", "hf-80", 0.0),
    ("ct2-float16", "hf-80", 0.0),
    ("ct2-bfloat16", "hf-80", 0.0),
    ("ct2-int16", "hf-80", 0.02),
    ("ct2-int8", "hf-80", 0.05),
];

#[derive(Deserialize)]
struct Expected {
    mels: usize,
    encoder_rows: Vec<Row>,
    tokens: Vec<u32>,
    log_probabilities: Vec<Vec<f32>>,
}

#[derive(Deserialize)]
struct Row {
    index: usize,
    values: Vec<f32>,
}

pub(crate) fn add(trials: &mut Trials<'_>) {
    // These take seconds over a window, and storage is no concern of a backend.
    let slow = matches!(trials.target.processor, Processor::Reference | Processor::StandIn(_));
    let count = match trials.target.compute_type {
        ComputeType::Int4 | ComputeType::Int4Float16 | ComputeType::Int4Bfloat16 => 0,
        _ if slow => 1,
        _ => MODELS.len(),
    };
    for (model, source, storage_error) in MODELS.into_iter().take(count) {
        trials.add(&format!("whisper_{model}_agrees_with_transformers"), move |target| {
            agrees_with_transformers(target, model, source, storage_error);
        });
    }
}

pub(crate) fn agrees_with_transformers(
    target: Target,
    model: &str,
    source: &str,
    storage_error: f32,
) {
    let fixtures = Path::new("tests/fixtures/whisper");
    let expected: Expected = read_json(&fixtures.join(source).join("expected.json")).unwrap();
    let directory = fixtures.join(model);
    let model =
        WhisperModel::load(&directory, &Transformer::import(&directory).unwrap(), target.open())
            .unwrap();
    let engine = model.engine();
    let tolerance = storage_error
        + match target.compute_type {
            ComputeType::Float32 => 2e-5,
            ComputeType::Float16 | ComputeType::Int16 => 5e-3,
            ComputeType::Bfloat16 => 8.0 * 5e-3,
            // Transformers itself moves by up to 0.067 when its linear layers are rounded so.
            ComputeType::Int8 | ComputeType::Int8Float16 | ComputeType::Int8Bfloat16 => 0.1,
            ComputeType::Int4 | ComputeType::Int4Float16 | ComputeType::Int4Bfloat16 => {
                unreachable!("4 bits are too few for so narrow a model")
            }
        };

    assert_eq!(model.mels(), expected.mels);
    let feature =
        |t: usize, m: usize| ((7 * m * m + 13 * t + 3 * m * t) % 257) as f32 / 128.0 - 1.0;
    let features = (0..3000).flat_map(|t| (0..expected.mels).map(move |m| feature(t, m)));
    let encoding =
        engine.encode(Source::Features(features.collect()), &Default::default()).wait().unwrap();
    let encoded = engine.read(&encoding).wait().unwrap();
    let rows = expected.encoder_rows.iter();
    let actual =
        rows.clone().flat_map(|row| &encoded[row.index * encoding.width()..][..encoding.width()]);
    assert_close("the encoder", actual, rows.flat_map(|row| &row.values), tolerance);

    // The decoder reads a copy that has been to the host and back.
    let restored = engine.encode(Source::Encoded(encoded), &Default::default()).wait().unwrap();
    for encoding in [encoding, restored] {
        let every: Vec<TokenId> =
            (0..expected.log_probabilities[0].len() as u32).map(TokenId).collect();
        let request = Decode {
            encoding: Some(encoding),
            prompt: expected.tokens.iter().copied().map(TokenId).collect(),
            probes: (0..expected.tokens.len())
                .map(|position| Probe::new(position, every.clone()))
                .collect(),
            ..Decode::default()
        };
        let actual = engine.decode(request).wait().unwrap().probes;
        assert_close(
            "the decoder",
            actual.iter().flatten(),
            expected.log_probabilities.iter().flatten(),
            tolerance,
        );
    }
}

/// Compares by the root of the mean squared difference.
pub(crate) fn assert_close<'a>(
    what: &str,
    actual: impl Iterator<Item = &'a f32>,
    expected: impl Iterator<Item = &'a f32>,
    tolerance: f32,
) {
    let (actual, expected): (Vec<f32>, Vec<f32>) =
        (actual.copied().collect(), expected.copied().collect());
    assert_eq!(actual.len(), expected.len(), "{what}");
    let squares: f32 = actual.iter().zip(&expected).map(|(a, e)| (a - e).powi(2)).sum();
    let error = (squares / expected.len() as f32).sqrt();
    assert!(error <= tolerance, "{what} is off by {error}, and {tolerance} is allowed");
}
