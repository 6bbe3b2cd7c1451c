//! A tiny random model of every text family, in every format, against CTranslate2's results.

use std::path::Path;
use std::sync::Arc;

use latimer_engine_core::backend::ComputeType;
use latimer_engine_core::formats::read_json;
use latimer_models_transformer::translate::{
    Listener, TextModel, TokenTranslation, TranslateOptions,
};
use latimer_models_transformer::{Transformer, convert};
use serde::Deserialize;

use crate::whisper::assert_close;
use crate::{Processor, Target, Trials};

const FIXTURES: &str = "tests/fixtures/translation";
/// The stand-ins take too long to run every model.
const FOR_STAND_INS: &str = "marian-ct2";
/// These run on one stand-in in `float32`.
const FOR_ONE_STAND_IN: [&str; 2] = ["t5gemma", "umt5"];

#[derive(Deserialize)]
struct Family {
    models: Vec<String>,
    cases: Vec<Case>,
}

#[derive(Clone, Deserialize)]
struct Case {
    source: Vec<String>,
    target_prefix: Vec<String>,
    target: Vec<String>,
    token_log_probs: Vec<f32>,
    /// Absent where the scores are Transformers', since CTranslate2 departs from those.
    hypothesis: Option<Vec<String>>,
    score: Option<f32>,
}

pub(crate) fn add(trials: &mut Trials<'_>) {
    let families: Vec<Family> = read_json(&Path::new(FIXTURES).join("expected.json")).unwrap();
    // A narrower type is held only to itself.
    let quantised = !trials.target.keeps_answers();
    let stand_in = matches!(trials.target.processor, Processor::StandIn(_));
    for Family { mut models, cases } in families {
        models.retain(|model| {
            let is_rare = FOR_ONE_STAND_IN.iter().any(|start| model.starts_with(start));
            !stand_in || model == FOR_STAND_INS || (is_rare && trials.target.is_main_stand_in())
        });
        if let (Processor::Cpu(_), Some(model)) = (trials.target.processor, models.first().cloned())
        {
            let cases = cases.clone();
            trials.add(&format!("{model}_is_the_same_at_any_batch_size"), move |target| {
                is_the_same_at_any_batch_size(target, &model, &cases)
            });
        }
        for model in models.into_iter().filter(|_| !quantised) {
            let (source, cases) = (Path::new(FIXTURES).join(&model), cases.clone());
            if matches!(trials.target.processor, Processor::Reference)
                && model.contains("-windowed")
            {
                let (source, cases) = (source.clone(), cases.clone());
                trials.add(&format!("{model}_agrees_once_converted"), move |target| {
                    let (output, model) =
                        (tempfile::tempdir().unwrap(), Transformer::import(&source).unwrap());
                    convert(&source, &model, output.path(), None).unwrap();
                    agrees(target, output.path(), &cases)
                });
            }
            trials.add(&format!("{model}_agrees_with_its_reference"), move |target| {
                agrees(target, &source, &cases)
            });
        }
    }
}

fn load(target: Target, directory: &Path) -> Arc<TextModel> {
    Arc::new(
        TextModel::load(directory, &Transformer::import(directory).unwrap(), target.open())
            .unwrap(),
    )
}

fn borrowed(tokens: &[String]) -> Vec<&str> {
    tokens.iter().map(String::as_str).collect()
}

fn translate(
    model: &Arc<TextModel>,
    case: &Case,
    options: &TranslateOptions,
) -> latimer_engine_core::engine::Pending<TokenTranslation> {
    model
        .translate_tokens(
            &borrowed(&case.source),
            &borrowed(&case.target_prefix),
            options,
            Listener::channel().0,
        )
        .unwrap()
}

fn agrees(target: Target, model: &Path, cases: &[Case]) {
    let model = load(target, model);
    let tolerance = if target.compute_type == ComputeType::Float32 { 1e-4 } else { 3e-2 };
    let options = TranslateOptions::default().beam_size(2).max_length(12);
    let translations: Vec<_> = cases.iter().map(|case| translate(&model, case, &options)).collect();

    for (case, translation) in cases.iter().zip(translations) {
        let score = model
            .score_tokens(&borrowed(&case.source), &borrowed(&case.target), &options)
            .unwrap()
            .wait()
            .unwrap();
        assert_close(
            "the target's scores",
            score.log_probs.iter(),
            case.token_log_probs.iter(),
            tolerance,
        );
        let best = translation.wait().unwrap().hypotheses.remove(0);
        let Some((hypothesis, score)) = case.hypothesis.as_ref().zip(case.score) else { continue };
        assert_eq!(&best.tokens, hypothesis);
        assert_close(
            "the translation's score",
            [&best.score].into_iter(),
            [&score].into_iter(),
            tolerance,
        );
    }
}

fn is_the_same_at_any_batch_size(target: Target, model: &str, cases: &[Case]) {
    let exposes = !model.starts_with("t5gemma2");
    let model = load(target, &Path::new(FIXTURES).join(model));
    let run = |batch_size| {
        let pending = cases.iter().cycle().take(12).zip(0..).map(|(case, index)| {
            let options = TranslateOptions::default()
                .beam_size(1 + index % 3)
                .max_length(3 + index)
                .batch_size(batch_size);
            let options = if index % 2 == 0 && exposes {
                options.coverage_penalty(0.3).attention(true)
            } else {
                options.top_k(5).seed(9)
            };
            translate(&model, case, &options)
        });
        Vec::from_iter(pending)
            .into_iter()
            .map(|pending| pending.wait().unwrap())
            .collect::<Vec<_>>()
    };
    let alone = run(1);
    assert!(run(7) == alone && run(64) == alone);
}
