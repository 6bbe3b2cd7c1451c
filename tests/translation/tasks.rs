//! How T5 is told its task. Expected texts are Transformers', with t5-small and a beam of 4.

use latimer::{TranslateOptions, Translator};
use serde_json::json;

use crate::{converted, edited, open, t5};

const ENGLISH: &str = "The house is wonderful. I like trains.";
const GERMAN: &str = "Das Haus ist wunderbar. Ich mag Züge.";

fn between(source: &str, target: &str) -> TranslateOptions {
    TranslateOptions::default().source_language(source).target_language(target)
}

fn refusal(translator: &Translator, text: &str, options: &TranslateOptions) -> String {
    translator.translate(text, options).unwrap_err().to_string()
}

#[test]
fn languages_or_a_prefix_translate_each_sentence() {
    let none = TranslateOptions::default();
    let ways = [
        ("", between("en", "de")),
        ("", between("EN-us", "German")),
        ("", none.clone().target_language("deu")),
        ("", none.clone().source_prefix("translate English to German: ")),
        ("Translate English to German: ", none.clone()),
        ("translate English to German: ", none),
    ];
    for (prefix, options) in ways {
        assert_eq!(t5().translate(&format!("{prefix}{ENGLISH}"), &options).unwrap().text, GERMAN);
    }
    let languages = t5().languages().unwrap();
    assert_eq!(
        (languages.sources.concat(), languages.targets.join(" ")),
        ("en".into(), "de fr ro".into())
    );
}

#[test]
fn without_a_task_it_asks_for_the_languages() {
    let none = TranslateOptions::default();
    for text in [ENGLISH, "Note: the house is wonderful.", "at 10:30 we leave"] {
        assert!(refusal(t5(), text, &none).contains("needs a source and a target language"));
    }
    assert!(
        refusal(t5(), ENGLISH, &between("de", "en")).contains("it translates en to de, en to fr")
    );
    assert!(refusal(t5(), ENGLISH, &between("en", "klingon")).contains("klingon"));
    assert!(refusal(t5(), ENGLISH, &between("en", "de").source_prefix("x: ")).contains("not both"));
    assert_eq!(t5().translate(" \n", &none).unwrap().text, "\n");
}

#[test]
fn its_other_tasks_get_the_whole_text() {
    let options = TranslateOptions::default().min_length(4).max_length(4);
    let tokens = |text: &str, options| t5().translate(text, options).unwrap().tokens;
    assert_eq!(tokens(&format!("summarize: {ENGLISH}\n{ENGLISH}"), &options), 4);
    let prefixed = options.clone().source_prefix("summarize: ");
    assert_eq!(tokens(ENGLISH, &prefixed), 4);
    assert_eq!(
        tokens(&format!("question: What do I like? Tell me. context: {ENGLISH}"), &options),
        4
    );
}

#[test]
fn only_an_original_t5_needs_a_task_before_or_after_converting() {
    let tasks = json!({ "translation_en_to_de": {} });
    let models = [
        ("t5-hf", json!({ "task_specific_params": tasks }), true),
        (
            "t5-hf",
            json!({ "task_specific_params": tasks, "transformers_version": "4.30.0" }),
            false,
        ),
        ("flan-t5-hf", json!({ "task_specific_params": tasks }), false),
    ];
    for (name, settings, needs_task) in models {
        let original = edited(name, "config.json", &settings);
        for directory in [&converted(&original), &original] {
            let (translator, options) =
                (open(directory), TranslateOptions::default().max_length(4));
            assert_eq!(
                translator.translate("the ferry", &options).is_err(),
                needs_task,
                "{settings}"
            );
            assert_eq!(translator.check(&between("fr", "es")).is_err(), needs_task, "{settings}");
            translator.translate("the ferry", &options.source_prefix("")).unwrap();
        }
    }
}
