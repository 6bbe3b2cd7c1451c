//! Tells the language of a text, and the name of a language.

use isolang::Language;
use whatlang::{Detector, Lang};

/// Only so many of a text's first bytes are looked at.
const SAMPLE: usize = 2048;

/// The language that a text seems to be in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Detection {
    /// Its shortest ISO 639 code.
    pub language: String,
    /// From 0 to 1.
    pub confidence: f64,
    /// Whether the text leaves little doubt.
    pub is_reliable: bool,
}

/// The language of `text`. Where that is in doubt, it is the likeliest of any `expected` codes.
pub(crate) fn detect(text: &str, expected: &[&str]) -> Option<Detection> {
    let text = &text[..text.floor_char_boundary(SAMPLE)];
    let among_expected = || {
        let is_expected = |lang: &Lang| {
            expected.iter().any(|own| own.split(['-', '_']).next() == Some(code(*lang)))
        };
        Detector::with_allowlist(Lang::all().iter().copied().filter(is_expected).collect())
            .detect(text)
    };
    let info = whatlang::detect(text)
        .filter(|info| info.is_reliable() || expected.is_empty())
        .or_else(among_expected)?;
    Some(Detection {
        language: code(info.lang()).to_owned(),
        confidence: info.confidence(),
        is_reliable: info.is_reliable(),
    })
}

fn code(lang: Lang) -> &'static str {
    match lang {
        Lang::Cmn => "zh",
        Lang::Pes => "fa",
        other => Language::from_639_3(other.code())
            .and_then(|known| known.to_639_1())
            .unwrap_or(other.code()),
    }
}

/// The English name of a language, or else its code.
pub fn language_name(code: &str) -> String {
    let (language, variant) = code.split_once(['-', '_']).unwrap_or((code, ""));
    // Whisper has an old code for Javanese.
    let language = if language == "jw" { "jv" } else { language };
    let known = Language::from_639_1(language).or_else(|| Language::from_639_3(language));
    match (known.map(|known| known.to_name()), variant) {
        (None, _) => code.to_owned(),
        (Some(name), "") => name.to_owned(),
        (Some(name), _) => format!("{name} ({variant})"),
    }
}
