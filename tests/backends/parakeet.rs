//! A tiny random Parakeet with each head, against what Transformers computes for it.

use std::path::Path;

use latimer_engine_core::backend::ComputeType;
use latimer_engine_core::engine::Group;
use latimer_engine_core::formats::{ModelFiles, read_json};
use latimer_models_conformer::{Conformer, ParakeetModel};
use serde::Deserialize;

use crate::whisper::assert_close;
use crate::{Target, Trials};

const FIXTURES: &str = "tests/fixtures/parakeet";

#[derive(Deserialize)]
struct Expected {
    model: String,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    samples: [usize; 2],
    /// Each token, with its frame and its log-probability.
    emissions: Vec<(u32, usize, f32)>,
    /// Those of the fourth frame.
    features: Vec<f32>,
}

pub(crate) fn add(trials: &mut Trials<'_>) {
    if trials.target.keeps_answers() {
        for expected in
            read_json::<Vec<Expected>>(&Path::new(FIXTURES).join("expected.json")).unwrap()
        {
            let name = format!("parakeet_{}_agrees_with_transformers", expected.model);
            trials.add(&name, move |target| check(target, &expected));
        }
    }
}

/// The clips are submitted together, so that they are packed into a batch.
fn check(target: Target, expected: &Expected) {
    let directory = Path::new(FIXTURES).join(&expected.model);
    let conformer = Conformer::from_files(&ModelFiles::open(&directory).unwrap()).unwrap();
    let model = ParakeetModel::load(&directory, &conformer, target.open()).unwrap();
    let reader = latimer_audio::Reader::open("samples/speech.flac".as_ref()).unwrap();
    let samples = Vec::from_iter(reader.flat_map(Result::unwrap));

    let features = Vec::from_iter(expected.cases.iter().map(|case| {
        let features = model.features().of(&samples[case.samples[0]..case.samples[1]]);
        let fourth = features.chunks(model.features().mels()).nth(3).unwrap();
        assert_close("a frame of features", fourth.iter(), case.features.iter(), 2e-4);
        features
    }));
    let pending = features.into_iter().map(|it| model.search(it, None, &Group::default()));
    let tolerance = if target.compute_type == ComputeType::Float32 { 1e-4 } else { 1e-2 };
    for (pending, case) in Vec::from_iter(pending).into_iter().zip(&expected.cases) {
        let emissions = pending.wait().unwrap();
        assert_eq!(
            Vec::from_iter(emissions.iter().map(|it| (it.token.0, it.frame))),
            Vec::from_iter(case.emissions.iter().map(|it| (it.0, it.1)))
        );
        if !emissions.is_empty() {
            let actual = emissions.iter().map(|it| &it.log_prob);
            assert_close(
                "the log-probabilities",
                actual,
                case.emissions.iter().map(|it| &it.2),
                tolerance,
            );
        }
    }
}
