//! A model's own settings for the search. Expected tokens are those of Transformers' `generate`.

use std::fs;
use std::ops::ControlFlow;

use latimer::{ErrorKind, TranslateOptions, Translation, Translator};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{add, converted, edited, load, open};

const FILE: &str = "generation_config.json";
const SOURCE: &str = "the baker opens her shutters";

#[derive(Deserialize)]
struct Case {
    model: String,
    file: String,
    settings: Value,
    results: Vec<(String, Vec<String>)>,
}

/// The tokens between the forced ones and the end, and the result.
fn generate(
    translator: &Translator,
    text: &str,
    options: &TranslateOptions,
) -> (Vec<String>, Translation) {
    let mut tokens = Vec::new();
    let translation = translator.submit(text, options).unwrap().wait_with(|token| {
        tokens.push(token.token.to_owned());
        ControlFlow::Continue(())
    });
    (tokens, translation.unwrap().unwrap())
}

#[test]
fn each_setting_gives_transformers_tokens_before_and_after_converting() {
    let cases = fs::read("tests/fixtures/generation/expected.json").unwrap();
    let mut faults = Vec::new();
    for Case { model, file, settings, results } in
        serde_json::from_slice::<Vec<Case>>(&cases).unwrap()
    {
        let original = edited(&model, &file, &settings);
        let options = match &*model {
            "nllb-hf" => TranslateOptions::default().source_language("en"),
            _ => TranslateOptions::default(),
        };
        for directory in [&converted(&original), &original] {
            let translator = open(directory);
            let vocabulary = translator.target_vocabulary();
            let ends = settings["eos_token_id"]
                .as_array()
                .cloned()
                .unwrap_or(vec![settings["eos_token_id"].clone()]);
            let is_end = |token: &mut String| {
                ends.iter().any(|id| vocabulary[id.as_u64().unwrap() as usize] == *token)
            };
            for (source, mut expected) in results.clone() {
                expected.drain(..usize::from(settings.get("forced_bos_token_id").is_some()));
                expected.pop_if(is_end);
                let (actual, _) = generate(&translator, &source, &options);
                if actual != expected {
                    faults.push(format!(
                        "{model}, {settings}, {source}: {actual:?} for {expected:?}"
                    ));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_callers_options_win_and_tokens_keep_ctranslate2s_defaults() {
    let settings =
        json!({ "num_beams": 3, "no_repeat_ngram_size": 1, "min_length": 7, "max_length": 8 });
    let folder = edited("t5-hf", FILE, &settings);
    let (tuned, plain) = (open(&folder), load("t5-hf"));
    let own = TranslateOptions::default().beam_size(1).no_repeat_ngram_size(0).min_length(1);
    for options in [own.clone().max_length(3), own.max_length(20)] {
        assert_eq!(generate(&tuned, SOURCE, &options), generate(&plain, SOURCE, &options));
    }
    assert!(generate(&tuned, SOURCE, &TranslateOptions::default().min_length(12)).0.len() >= 12);

    let tokens = |translator: &Translator| {
        translator.translate_tokens(&[["▁", "e", "</s>"]], &TranslateOptions::default()).unwrap()
    };
    assert_eq!(tokens(&tuned), tokens(&plain));
}

#[test]
fn an_end_that_is_forced_at_the_limit_is_reported_as_truncation() {
    let settings = json!({ "min_length": 6, "max_length": 6, "forced_eos_token_id": 2 });
    let folder = edited("bart-hf", FILE, &settings);
    let (tokens, translation) = generate(&open(&folder), SOURCE, &TranslateOptions::default());
    assert!(tokens.len() == 4 && translation.target_truncated, "{tokens:?}");
    assert!(translation.warnings[0].contains("reached the limit on length"));
}

#[test]
fn a_model_that_samples_does_so_unless_the_caller_says_otherwise() {
    let settings = json!({ "do_sample": true, "temperature": 5.0, "max_new_tokens": 8 });
    let folder = edited("t5-hf", FILE, &settings);
    let (tuned, plain) = (open(&folder), load("t5-hf"));
    let same = TranslateOptions::default()
        .beam_size(1)
        .top_k(50)
        .temperature(5.0)
        .max_length(8)
        .min_length(0);
    let seeded = |seed| generate(&tuned, SOURCE, &TranslateOptions::default().seed(seed)).0;
    assert_eq!(seeded(1), generate(&plain, SOURCE, &same.clone().seed(1)).0);
    assert_ne!(seeded(1), seeded(2));
    let best = TranslateOptions::default().top_k(1);
    assert_eq!(generate(&tuned, SOURCE, &best).0, generate(&plain, SOURCE, &same.top_k(1)).0);
}

#[test]
fn a_setting_that_is_not_implemented_or_out_of_range_is_named() {
    let faults = [
        ("num_beam_groups", json!({ "num_beams": 4, "num_beam_groups": 2 })),
        ("sequence_bias", json!({ "sequence_bias": [[[5], -2.0]] })),
        ("encoder_repetition_penalty", json!({ "encoder_repetition_penalty": 1.2 })),
        (
            "exponential_decay_length_penalty",
            json!({ "exponential_decay_length_penalty": [5, 1.1] }),
        ),
        ("typical_p", json!({ "do_sample": true, "typical_p": 0.9 })),
        ("do_sample with num_beams", json!({ "do_sample": true, "num_beams": 2 })),
        ("num_beams", json!({ "num_beams": 0 })),
        ("max_length", json!({ "max_length": "long" })),
        ("forced_bos_token_id", json!({ "forced_bos_token_id": 100_000 })),
    ];
    for (key, settings) in faults {
        for file in [FILE, "config.json"] {
            let original = edited("bart-hf", file, &settings);
            for directory in [&converted(&original), &original] {
                let translator = open(directory);
                translator.translate_tokens(&[["a"]], &TranslateOptions::default()).unwrap();
                let error = translator.check(&TranslateOptions::default()).unwrap_err();
                assert!(
                    error.kind() == ErrorKind::Model && error.to_string().contains(key),
                    "{error}"
                );
            }
        }
    }
    let idle = json!({ "num_beam_groups": 1, "typical_p": 0.9, "use_cache": true, "guidance_scale": null });
    let folder = edited("bart-hf", FILE, &idle);
    open(&folder).check(&TranslateOptions::default()).unwrap();
}

#[test]
fn a_folder_from_the_first_release_opens_whatever_its_settings() {
    let folder = converted(edited("bart-hf", FILE, &json!({ "num_beam_groups": 2 })));
    add(&folder.path().join("config.json"), &json!({ "latimer": null }));
    let translation = open(&folder).translate(SOURCE, &TranslateOptions::default()).unwrap();
    assert!(translation.warnings[0].contains("num_beam_groups"), "{translation:?}");
}

#[test]
fn a_forced_language_is_the_default_target() {
    let plain = load("nllb-hf");
    let id = plain.target_vocabulary().iter().position(|token| token == "deu_Latn").unwrap();
    let folder = edited("nllb-hf", FILE, &json!({ "forced_bos_token_id": id }));
    let options = TranslateOptions::default().source_language("en").beam_size(1).max_length(9);
    let german = generate(&plain, SOURCE, &options.clone().target_language("de"));
    assert_eq!(generate(&open(&folder), SOURCE, &options), german);
}

#[test]
fn a_summariser_reads_its_article_whole() {
    let article = "The ferry leaves. The tide.\nRain later.";
    let summarisers = [
        ("config.json", json!({ "task_specific_params": { "summarization": {} } })),
        (FILE, json!({ "min_length": 9 })),
    ];
    for (file, settings) in summarisers {
        let original = edited("bart-hf", file, &settings);
        for directory in [&converted(&original), &original] {
            let (translator, options) =
                (open(directory), TranslateOptions::default().min_length(5).max_length(5));
            assert_eq!(translator.translate(article, &options).unwrap().tokens, 5);
            assert_eq!(
                translator.translate(article, &options.split_sentences(true)).unwrap().tokens,
                15
            );
        }
    }
}
