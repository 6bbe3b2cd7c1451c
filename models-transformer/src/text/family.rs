//! Tells the families apart by their tokens, since a converted model does not name its own.

use std::path::Path;

use latimer_engine_core::{Error, Result};

use super::languages::{Languages, Notation};
use super::reserved::{Reserved, START};
use super::segmenter::Segmenter;
use super::settings::Settings;

/// The first mBART has this many languages, and mBART-50 has more.
const MBART_LANGUAGES: usize = 25;

/// Where special tokens go. The comments show the source, and then the target's first tokens.
#[derive(Debug)]
pub(super) enum Family {
    /// `text`: OpenNMT, and others for which the engine adds whatever they need.
    Plain,
    /// `text </s>`
    Marian,
    /// `>>target<< text </s>`
    MultiTargetMarian(Languages),
    /// `text </s>`: T5, mT5, Flan-T5 and Pegasus.
    T5,
    /// T5Gemma, with the tokens that its tokenizer puts before and after a text.
    Gemma([Vec<String>; 2]),
    /// `<s> text </s>`
    Bart,
    /// `▁ <2target> text </s>`
    Madlad(Languages),
    /// `source text </s>`, then `</s> target`: M2M-100, NLLB and mBART-50.
    LanguageFirst(Languages),
    /// `text </s> source`, then `</s> target`: NLLB as Transformers first had it.
    LegacyNllb(Languages),
    /// `text </s> source`, then `target`
    Mbart(Languages),
}

impl Family {
    /// `file` is the one that `segmenter` was read from.
    pub(super) fn detect(
        file: &Path,
        segmenter: &Segmenter,
        reserved: &Reserved,
        settings: &Settings,
    ) -> Result<Self> {
        if let Segmenter::Pipeline(pipeline) = segmenter
            && reserved.is_control("<bos>")
            && reserved.is_control("<eos>")
        {
            return Ok(Self::Gemma(pipeline.around.clone()));
        }
        if let Some(family) = Self::multilingual(reserved, settings) {
            return Ok(family);
        }
        let model_type = settings.text("model_type");
        let class = settings.text("tokenizer_class").unwrap_or_default();
        if model_type == Some("m2m_100")
            || ["M2M100", "MBart", "Nllb"].iter().any(|name| class.starts_with(name))
        {
            let reason = "no file here lists this model's languages; add its tokenizer.json or \
                          special_tokens_map.json";
            return Err(Error::model(file, reason));
        }
        let is_named = |name| file.ends_with(name);
        Ok(if segmenter.is_byte_level() || matches!(model_type, Some("bart" | "mbart")) {
            Self::Bart
        } else if settings.text("decoder_start_token") == Some(START) {
            Self::Plain
        } else if is_named("source.spm") {
            Self::Marian
        } else if is_named("tokenizer.json") || is_named("spiece.model") || model_type.is_some() {
            Self::T5
        } else {
            Self::Plain
        })
    }

    fn multilingual(reserved: &Reserved, settings: &Settings) -> Option<Self> {
        use Notation::{M2m100, Madlad, Marian, Mbart, Nllb};

        let (notation, languages) = [Marian, M2m100, Nllb, Mbart, Madlad]
            .map(|notation| (notation, Languages::written_in(notation, reserved.languages())))
            .into_iter()
            .max_by_key(|(_, languages)| languages.count())
            .filter(|(_, languages)| languages.count() > 1)?;
        Some(match notation {
            Marian => Self::MultiTargetMarian(languages),
            Madlad => Self::Madlad(languages),
            Nllb if settings.is_on("legacy_behaviour") => Self::LegacyNllb(languages),
            Mbart if languages.count() <= MBART_LANGUAGES => Self::Mbart(languages),
            M2m100 | Nllb | Mbart => Self::LanguageFirst(languages),
        })
    }
}
