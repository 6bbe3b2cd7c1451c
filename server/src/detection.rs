//! Tells the language of a text.

use isolang::Language;
use whatlang::{Detector, Lang};

/// Only so many of a text's first bytes are looked at.
const SAMPLE: usize = 2048;

#[derive(Clone)]
pub(crate) struct Detection {
    /// Its shortest ISO 639 code.
    pub language: String,
    /// From 0 to 1.
    pub confidence: f64,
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
