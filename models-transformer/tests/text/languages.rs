//! Languages are checked against the model's, and plain codes are understood.

use latimer_engine_core::{Error, Result};
use latimer_models_transformer::text::{Direction, Seq2SeqTokenizer};

use crate::fixture::Fixture;

fn direction(name: &str, source: Option<&str>, target: Option<&str>) -> Result<Direction> {
    Seq2SeqTokenizer::read(&Fixture::named(name).folder).unwrap().direction(source, target)
}

fn assert_refused(name: &str, source: Option<&str>, target: Option<&str>, expected: &str) {
    match direction(name, source, target) {
        Err(Error::Request(message)) => assert!(message.contains(expected), "{name}: {message}"),
        other => panic!("{name}: {other:?}"),
    }
}

#[test]
fn a_language_may_be_written_in_any_way_that_fits_one_of_the_models() {
    for (name, written, token) in [
        ("nllb", "deu_Latn", "deu_Latn"),
        ("nllb", "DE", "deu_Latn"),
        ("nllb", "deu", "deu_Latn"),
        ("nllb", "ar", "arb_Arab"),
        ("nllb", "zh-hant", "zho_Hant"),
        ("m2m100", "__de__", "__de__"),
        ("m2m100", "deu", "__de__"),
        ("mbart50", "pt", "pt_XX"),
        ("mbart", "zh-CN", "zh_CN"),
    ] {
        assert_eq!(direction(name, Some("en"), Some(written)).unwrap().target_prefix(), [token]);
    }
    for (name, written, token) in
        [("marian-multi", "nl", ">>nld<<"), ("madlad", "zh", "<2zh>"), ("madlad", "eng", "<2en>")]
    {
        let source = direction(name, None, Some(written)).unwrap().encode("").unwrap();
        assert_eq!(source[source.len() - 2..], [token, "</s>"]);
    }
}

#[test]
fn an_unknown_language_is_named_with_the_valid_or_nearest_ones() {
    let expected = "\"fr\" is not one of this model's; give one of deu, nld, yid";
    assert_refused("marian-multi", None, Some("fr"), expected);
    assert_refused("mbart50", Some("de_AT"), Some("en"), "source language \"de_AT\"");
    assert_refused("mbart50", Some("de_AT"), Some("en"), "of its 52, such as de_DE");
    assert_refused("madlad", Some("xx"), Some("en"), "source language \"xx\"");
}

#[test]
fn an_ambiguous_language_is_refused_with_its_meanings() {
    assert_refused("nllb", Some("en"), Some("zh"), "ambiguous; give one of zho_Hans, zho_Hant");
}

#[test]
fn a_multilingual_model_asks_for_the_language_that_it_needs() {
    assert_refused("m2m100", None, Some("de"), "needs a source language");
    for name in ["m2m100", "nllb", "mbart", "marian-multi", "madlad"] {
        assert_refused(name, Some("en"), None, "needs a target language");
    }
}

#[test]
fn a_model_of_one_pair_accepts_that_pair_or_none() {
    assert!(direction("marian", None, None).is_ok());
    assert!(direction("marian", Some("eng"), Some("de")).is_ok());
    assert_refused("marian", Some("fr"), None, "source language is \"en\", not \"fr\"");
    assert_refused("marian", None, Some("en"), "target language is \"de\", not \"en\"");
    assert_refused("unigram", Some("en"), None, "leave it out");
}

#[test]
fn a_model_without_language_tokens_points_to_a_source_prefix() {
    for name in ["t5", "pegasus", "bart"] {
        assert_refused(name, None, Some("de"), "source prefix");
    }
}

#[test]
fn a_model_lists_its_languages_by_codes_that_it_takes() {
    for (name, source, targets) in [
        ("nllb", "en", &["ar", "de", "fr", "zh-Hans", "zh-Hant"][..]),
        ("madlad", "en", &["de", "zh", "zh-Hant"]),
        ("marian", "en", &["de"]),
        ("marian-multi", "en", &["de", "nl", "yi"]),
        ("mbart50", "en", &["de", "fr"]),
        ("m2m100", "en", &["de", "zu"]),
    ] {
        let own = Seq2SeqTokenizer::read(&Fixture::named(name).folder).unwrap().languages();
        assert!(own.sources.contains(&source.to_owned()) && !own.is_prompted, "{name}: {own:?}");
        assert!(targets.iter().all(|&code| own.targets.contains(&code.into())), "{name}: {own:?}");
        own.targets
            .iter()
            .for_each(|code| drop(direction(name, Some(source), Some(code)).unwrap()));
    }
    assert!(Seq2SeqTokenizer::read(&Fixture::named("t5").folder).unwrap().languages().is_prompted);
}
