//! The pairs of languages that a translator is offered for, and how a text's pair is found.

use std::collections::{BTreeMap, BTreeSet};

use crate::detection::detect;
use crate::{
    Detection, Error, ErrorKind, Result, SupportedLanguages, TranslateOptions, Translator,
    language_name,
};

/// What a T5 is offered for, from English, if its files list no languages.
const T5_TARGETS: [&str; 3] = ["de", "fr", "ro"];

/// A [`Translator`]'s pairs of languages, for a service whose users name or leave out any code.
#[derive(Clone, Debug)]
pub struct Directions {
    targets: BTreeMap<String, Vec<String>>,
    languages: BTreeSet<String>,
    codes: Codes,
}

/// Which language codes the model is given.
#[derive(Clone, Debug, PartialEq)]
enum Codes {
    /// Any, since it checks them against its own.
    Any,
    /// Those of a listed pair. A T5 would attempt any.
    Listed,
    None,
}

/// How to translate one text.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Route {
    /// There are none if the text is in the target language already.
    pub options: Option<TranslateOptions>,
    /// Its language, if none was named.
    pub detected: Option<Detection>,
    /// Says so if the translation rests on a detection that is in doubt.
    pub warning: Option<String>,
}

impl Directions {
    /// The given `pairs` of a source and a target, or with none, those that the model's files name.
    pub fn new(translator: &Translator, mut pairs: Vec<(String, String)>) -> Result<Self> {
        let SupportedLanguages { sources, targets: all, is_prompted, .. } =
            translator.languages()?;
        let to_german = TranslateOptions::default().source_language("en").target_language("de");
        let codes = match (is_prompted, all.is_empty()) {
            (true, _) if translator.check(&to_german).is_ok() => Codes::Listed,
            (false, false) => Codes::Any,
            _ => Codes::None,
        };
        if is_prompted && all.is_empty() && pairs.is_empty() {
            pairs.extend(T5_TARGETS.map(|target| ("en".into(), target.into())));
        }
        let mut targets = BTreeMap::<_, Vec<_>>::new();
        if pairs.is_empty() {
            targets.extend(sources.into_iter().map(|source| (source, all.clone())));
        }
        for (source, target) in pairs {
            targets.entry(source).or_default().push(target);
        }
        if targets.is_empty() {
            return Err(Error::new(
                ErrorKind::InvalidOption,
                "the model does not name its languages",
            ));
        }
        let languages = targets.keys().chain(targets.values().flatten()).cloned().collect();
        Ok(Self { targets, languages, codes })
    }

    /// The targets of each source.
    pub fn targets(&self) -> &BTreeMap<String, Vec<String>> {
        &self.targets
    }

    /// The language of `text`. Where that is in doubt, it is the likeliest of the model's.
    pub fn detect(&self, text: &str) -> Detection {
        let languages = Vec::from_iter(self.languages.iter().map(String::as_str));
        let unknown =
            Detection { language: languages[0].into(), confidence: 0.0, is_reliable: false };
        detect(text, &languages).unwrap_or(unknown)
    }

    /// Adds the languages to `options`, for a `text` in `source` or else in the language that is
    /// detected. A pair that is not offered is an error.
    pub fn route(
        &self,
        translator: &Translator,
        text: &str,
        (source, target): (Option<&str>, &str),
        options: &TranslateOptions,
    ) -> Result<Route> {
        let (named, target) = (source.map(|code| self.listed(code)), self.listed(target));
        let detected = named.is_none().then(|| self.source_of(text));
        let is_needed = |found: &&Detection| {
            self.codes != Codes::Any
                || (self.targets.len() == 1 && !self.targets.contains_key(&found.language))
                || translator.check(&options.clone().target_language(&target)).is_err()
        };
        let used = detected.as_ref().filter(is_needed);
        let warning = used.filter(|found| !found.is_reliable).map(|found| {
            let name = language_name(&found.language);
            format!("the source language may not be {name}; name it to be sure")
        });
        let is_listed = |source| self.targets.get(source).is_some_and(|all| all.contains(&target));
        let options = match named.as_ref().or(used.map(|found| &found.language)) {
            Some(source) if *source == target && self.languages.contains(source) => None,
            Some(source) if !is_listed(source) && self.codes != Codes::Any => {
                let reason = format!("{source:.40} to {target:.40} is not supported");
                return Err(Error::new(ErrorKind::InvalidOption, reason));
            }
            Some(_) if self.codes == Codes::None => Some(options.clone()),
            Some(source) => Some(options.clone().source_language(source).target_language(&target)),
            None => Some(options.clone().target_language(&target)),
        };
        Ok(Route { options, detected, warning })
    }

    /// The code under which the model lists `code`: in another case, under LibreTranslate's own
    /// name for it, or without its region. If there is none, the library may still know it.
    fn listed(&self, code: &str) -> String {
        let lower = code.to_ascii_lowercase().replace('_', "-");
        let others: &[&str] = match &*lower {
            "zh" | "zh-cn" | "zh-hans" => &["zh-Hans", "zh"],
            "zt" | "zh-hk" | "zh-tw" => &["zh-Hant"],
            "pb" => &["pt-BR", "pt"],
            "nb" | "no" => &["nb", "no"],
            _ => &[],
        };
        let without_region =
            lower.split_once('-').filter(|(_, region)| others.is_empty() && region.len() < 4);
        let without_region = without_region.map(|(language, _)| language);
        let mut wanted = [&*lower].into_iter().chain(others.iter().copied()).chain(without_region);
        let languages = &self.languages;
        let found =
            wanted.find_map(|wanted| languages.iter().find(|own| own.eq_ignore_ascii_case(wanted)));
        found.map_or(code, String::as_str).to_owned()
    }

    /// The language of a text for which a request names none.
    fn source_of(&self, text: &str) -> Detection {
        let sources = Vec::from_iter(self.targets.keys().map(String::as_str));
        let assumed = |confidence| Detection {
            language: sources[0].to_owned(),
            confidence,
            is_reliable: true,
        };
        if let [only] = sources[..] {
            // Most texts are in the model's language, so only a sure detection says otherwise.
            let found =
                detect(text, &[]).map(|it| Detection { language: self.listed(&it.language), ..it });
            return match found {
                Some(found) if only.split(['-', '_']).next() == Some(&found.language) => {
                    assumed(found.confidence)
                }
                Some(found) if found.is_reliable => found,
                _ => assumed(0.0),
            };
        }
        let is_wordless = !text.contains(char::is_alphabetic);
        let found = detect(text, &sources)
            .unwrap_or(Detection { is_reliable: is_wordless, ..assumed(0.0) });
        Detection { language: self.listed(&found.language), ..found }
    }
}
