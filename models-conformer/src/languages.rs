//! A model's languages. It is not told which one is spoken, and does not say.

use latimer_engine_core::TokenId;
use latimer_speech::{Language, find_language};
use whatlang::{Detector, Lang};

use crate::vocabulary::Vocabulary;

/// Those of parakeet-tdt-0.6b-v3.
const EUROPEAN: &str = "en bg cs da de el es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk";
/// Text that is less surely in one language is labelled as undetermined.
const LEAST_CONFIDENCE: f64 = 0.2;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Script {
    Cyrillic,
    Greek,
}

fn script_of(piece: &str) -> Option<Script> {
    piece.chars().find_map(|letter| match letter {
        '\u{370}'..='\u{3ff}' => Some(Script::Greek),
        '\u{400}'..='\u{52f}' => Some(Script::Cyrillic),
        _ => None,
    })
}

/// No file lists them, so NVIDIA's models are known by their vocabularies. Any other gets none.
pub(crate) fn of(vocabulary: &Vocabulary) -> Vec<String> {
    let has = |script| vocabulary.pieces().any(|(_, piece)| script_of(piece) == Some(script));
    let has_word = |word| vocabulary.pieces().any(|(_, piece)| piece == word);
    let codes = match vocabulary.len() {
        8193 if has(Script::Cyrillic) && has(Script::Greek) => EUROPEAN,
        1025 if has_word(" the") && has_word(" would") => "en",
        _ => "",
    };
    codes.split_whitespace().map(Into::into).collect()
}

/// The tokens in a script that the language `code` is never written in. All of them quote Latin names.
pub(crate) fn foreign_tokens(vocabulary: &Vocabulary, code: &str) -> Vec<TokenId> {
    let own = match code {
        "bg" | "ru" | "uk" => Some(Script::Cyrillic),
        "el" => Some(Script::Greek),
        _ => None,
    };
    let is_foreign = |piece| script_of(piece).is_some_and(|script| Some(script) != own);
    vocabulary.pieces().filter(|(_, piece)| is_foreign(piece)).map(|(token, _)| token).collect()
}

/// The one of `languages` that `text` is in.
pub(crate) fn detect(text: &str, languages: &[String]) -> Language {
    let codes = Vec::from_iter(languages.iter().map(String::as_str));
    let code = |lang: Lang| find_language(lang.code(), &codes);
    let known = Lang::all().iter().copied().filter(|&lang| code(lang).is_some());
    let found = Detector::with_allowlist(known.collect()).detect(text);
    let found = found.filter(|info| info.confidence() >= LEAST_CONFIDENCE);
    match found.and_then(|info| Some((code(info.lang())?, info.confidence()))) {
        Some((code, confidence)) => Language { code: code.into(), probability: confidence as f32 },
        None => Language { code: "und".into(), probability: 0.0 },
    }
}
