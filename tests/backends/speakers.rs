//! A tiny random CAM++, against what its PyTorch implementation computes from Kaldi's features.

use std::path::Path;

use latimer_engine_core::backend::ComputeType;
use latimer_engine_core::engine::Group;
use latimer_engine_core::formats::{ModelFiles, read_json};
use latimer_models_speaker::{CamPlusPlus, SpeakerModel};
use latimer_speech::SpeakerEmbedder;
use latimer_speech::mel::KaldiFeatures;
use serde::Deserialize;

use crate::whisper::assert_close;
use crate::{Target, Trials};

const FIXTURES: &str = "tests/fixtures/speakers";

#[derive(Deserialize)]
struct Case {
    samples: [usize; 2],
    /// Those of the fourth frame.
    features: Vec<f32>,
    embedding: Vec<f32>,
}

pub(crate) fn add(trials: &mut Trials<'_>) {
    if trials.target.keeps_answers() {
        trials.add("campplus_agrees_with_pytorch", check);
    }
}

/// The clips are submitted together, so that they are packed into a batch.
fn check(target: Target) {
    let cases: Vec<Case> = read_json(&Path::new(FIXTURES).join("expected.json")).unwrap();
    let files = ModelFiles::open(&Path::new(FIXTURES).join("model")).unwrap();
    let model = CamPlusPlus::from_files(&files).unwrap().unwrap();
    let model = SpeakerModel::load(&model, target.open()).unwrap();
    let reader = latimer_audio::Reader::open("samples/speech.flac".as_ref()).unwrap();
    let samples = Vec::from_iter(reader.flat_map(Result::unwrap));

    let pending = Vec::from_iter(cases.iter().map(|case| {
        let clip = &samples[case.samples[0]..case.samples[1]];
        let features = KaldiFeatures::new(80).of(clip);
        assert_close("a frame of features", features[240..320].iter(), case.features.iter(), 5e-4);
        model.embed(clip, &Group::default())
    }));
    let tolerance = if target.compute_type == ComputeType::Float32 { 1e-4 } else { 1e-2 };
    for (pending, case) in pending.into_iter().zip(&cases) {
        assert_close(
            "the embedding",
            pending.wait().unwrap().iter(),
            case.embedding.iter(),
            tolerance,
        );
    }
}
