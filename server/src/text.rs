//! Translations as jobs, and how each kind of model is told their languages.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::ensure;
use isolang::Language;
use latimer::{Repertoire, TranslateOptions, Translator};

use crate::refusal::{Cause, Refusal};
use crate::resident::Resident;
use crate::service::{Lane, Service};
use crate::{Named, Pair, Translation};

/// What the original T5 models learnt to translate English into.
const T5_TARGETS: [&str; 3] = ["de", "fr", "ro"];

pub(crate) struct Text {
    pub name: String,
    pub model: Resident<Translator>,
    /// The targets of each source.
    pub directions: BTreeMap<String, Vec<String>>,
    told: Told,
}

/// How the model learns of a request's languages.
#[derive(PartialEq)]
enum Told {
    /// It checks them itself.
    ByCodes,
    ByPrefix,
    Nothing,
}

impl Text {
    pub(crate) fn load(translation: Translation, announce: &dyn Fn(&str)) -> anyhow::Result<Self> {
        let Translation { model: Named { name, load }, mut pairs } = translation;
        let model = Resident::new(load);
        let translator = model.get()?;
        let Repertoire { sources, targets, is_prompted, .. } = translator.languages()?;
        let told = match sources.is_empty() || targets.is_empty() {
            false => Told::ByCodes,
            true if is_prompted => Told::ByPrefix,
            true if targets.is_empty() => Told::Nothing,
            true => Told::ByCodes,
        };
        if told == Told::ByPrefix && pairs.is_empty() {
            pairs.extend(T5_TARGETS.map(|target| Pair("en".into(), target.into())));
        }
        let mut directions = BTreeMap::<_, Vec<_>>::new();
        if pairs.is_empty() {
            directions.extend(sources.into_iter().map(|source| (source, targets.clone())));
        }
        for Pair(source, target) in pairs {
            directions.entry(source).or_default().push(target);
        }
        ensure!(
            !directions.is_empty(),
            "{name} does not name its languages; give them with --translation-pairs"
        );
        let (device, compute_type) = (translator.device_name(), translator.compute_type());
        announce(&format!("{name} runs on {device} in {compute_type}"));
        Ok(Self { name, model, directions, told })
    }

    /// The source language, if there is only one.
    pub(crate) fn only_source(&self) -> Option<&str> {
        self.directions.keys().next().filter(|_| self.directions.len() == 1).map(String::as_str)
    }

    /// Without a `source`, the model must have just one, or need none.
    pub(crate) fn options(
        &self,
        source: Option<&str>,
        target: &str,
    ) -> Result<TranslateOptions, Refusal> {
        let options = TranslateOptions::default().beam_size(4);
        if self.told == Told::ByCodes {
            let options = options.target_language(target);
            return Ok(source.into_iter().fold(options, TranslateOptions::source_language));
        }
        let source = source.or(self.only_source()).unwrap_or("auto");
        if !self.directions.get(source).is_some_and(|all| all.iter().any(|own| own == target)) {
            let reason = format!("{source:.40} to {target:.40} is not supported; see /languages");
            return Err(Cause::Invalid.because(reason));
        }
        let prefix = format!("translate {} to {}: ", name_of(source), name_of(target));
        Ok(if self.told == Told::ByPrefix { options.source_prefix(prefix) } else { options })
    }
}

/// The translation of each text. Dropping the future cancels them.
pub(crate) async fn translate(
    service: &Arc<Service>,
    texts: Vec<String>,
    options: TranslateOptions,
) -> Result<Vec<String>, Refusal> {
    let lane = Lane::for_text(texts.iter().map(String::len).sum());
    let job = service.run(lane, move |service, cancelled| {
        let Some(text) = &service.text else { return Ok(Vec::new()) };
        let translator = text.model.get()?;
        let wanted = texts.iter().take_while(|_| !cancelled.is_cancelled());
        let pending = wanted.map(|text| translator.submit(text, &options));
        let mut translations = Vec::new();
        for pending in pending.collect::<latimer::Result<Vec<_>>>()? {
            let translation = pending.wait_with(|_| match cancelled.is_cancelled() {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            });
            let Some(translation) = translation? else { break };
            translations.push(translation.text);
        }
        Ok(translations)
    });
    job.await
}

/// The English name of a language, or else its code.
pub(crate) fn name_of(code: &str) -> String {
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
