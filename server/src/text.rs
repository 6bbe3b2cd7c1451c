//! Translations as jobs, and the languages that the server offers.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::ensure;
use isolang::Language;
use latimer::{SupportedLanguages, TranslateOptions, Translator};

use crate::detection::{Detection, detect};
use crate::html::Html;
use crate::refusal::{Cause, Refusal};
use crate::resident::Resident;
use crate::service::{Lane, Service};
use crate::{Named, Pair, Translation};

/// What a T5 is offered for, from English, if its files list no languages.
const T5_TARGETS: [&str; 3] = ["de", "fr", "ro"];

pub(crate) struct Text {
    pub name: String,
    pub model: Resident<Translator>,
    /// The targets of each source.
    pub directions: BTreeMap<String, Vec<String>>,
    told: Told,
}

/// What the library is told of a request's languages.
#[derive(PartialEq)]
enum Told {
    /// Their codes, which it checks against the model's.
    AnyCodes,
    /// Their codes, if the server lists the pair. A T5 would attempt any.
    ListedCodes,
    Nothing,
}

impl Text {
    pub(crate) fn load(translation: Translation, announce: &dyn Fn(&str)) -> anyhow::Result<Self> {
        let Translation { model: Named { name, load }, mut pairs } = translation;
        let model = Resident::new(load);
        let translator = model.get()?;
        let SupportedLanguages { sources, targets, is_prompted, .. } = translator.languages()?;
        let to_german = TranslateOptions::default().source_language("en").target_language("de");
        let told = match (is_prompted, targets.is_empty()) {
            (true, _) if translator.check(&to_german).is_ok() => Told::ListedCodes,
            (false, false) => Told::AnyCodes,
            _ => Told::Nothing,
        };
        if is_prompted && targets.is_empty() && pairs.is_empty() {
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

    /// Every source and target.
    pub(crate) fn languages(&self) -> BTreeSet<&str> {
        let targets = self.directions.values().flatten();
        self.directions.keys().chain(targets).map(String::as_str).collect()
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
        let languages = self.languages();
        let found =
            wanted.find_map(|wanted| languages.iter().find(|own| own.eq_ignore_ascii_case(wanted)));
        found.map_or(code, |own| own).to_owned()
    }

    /// The language of a text for which a request names none.
    fn source_of(&self, text: &str) -> Detection {
        let sources = Vec::from_iter(self.directions.keys().map(String::as_str));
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

    /// Whether the model has one source language, and `detected` is another.
    fn is_foreign(&self, detected: &Detection) -> bool {
        self.directions.len() == 1 && !self.directions.contains_key(&detected.language)
    }

    fn options(&self, source: Option<&str>, target: &str) -> Result<TranslateOptions, Refusal> {
        let options = TranslateOptions::default();
        let Some(source) = source else { return Ok(options.target_language(target)) };
        let is_listed =
            self.directions.get(source).is_some_and(|all| all.iter().any(|own| own == target));
        if !is_listed && self.told != Told::AnyCodes {
            let reason = format!("{source:.40} to {target:.40} is not supported; see /languages");
            return Err(Cause::Invalid.because(reason));
        }
        Ok(match self.told {
            Told::Nothing => options,
            _ => options.source_language(source).target_language(target),
        })
    }
}

/// What a client wants translated.
pub(crate) struct Request {
    pub texts: Vec<String>,
    /// Without one, each text's is detected.
    pub source: Option<String>,
    pub target: String,
    pub is_html: bool,
}

pub(crate) struct Answer {
    pub text: String,
    /// If the request named no source language.
    pub detected: Option<Detection>,
    pub warnings: Vec<String>,
}

/// The translation of each text. Dropping the future cancels them.
pub(crate) async fn translate(
    service: &Arc<Service>,
    request: Request,
) -> Result<Vec<Answer>, Refusal> {
    let lane = Lane::for_text(request.texts.iter().map(String::len).sum());
    let job = service.run(lane, move |service, cancelled| {
        let Some(model) = &service.text else { return Ok(Vec::new()) };
        let translator = model.model.get()?;
        let (named, target) =
            (request.source.map(|code| model.listed(&code)), model.listed(&request.target));
        let needs_source = model.told != Told::AnyCodes
            || translator.check(&model.options(None, &target)?).is_err();

        let mut started = Vec::new();
        for text in request.texts.iter().take_while(|_| !cancelled.is_cancelled()) {
            let html = request.is_html.then(|| Html::parse(text));
            let detected = named.is_none().then(|| match &html {
                Some(html) => model.source_of(&html.prose()),
                None => model.source_of(text),
            });
            let guess = detected.as_ref().filter(|found| needs_source || model.is_foreign(found));
            let source = named.as_deref().or(guess.map(|guess| &*guess.language));
            let doubt = guess.filter(|guess| !guess.is_reliable).map(|guess| {
                format!(
                    "the source language may not be {}; name it to be sure",
                    name_of(&guess.language)
                )
            });
            let pending = match source == Some(&target) && model.languages().contains(&*target) {
                true => None,
                false => {
                    let prose = html.as_ref().map_or(text, |html| &html.text);
                    Some(translator.submit(prose, &model.options(source, &target)?)?)
                }
            };
            started.push((
                Answer { text: text.clone(), detected, warnings: Vec::from_iter(doubt) },
                html,
                pending,
            ));
        }

        let mut answers = Vec::new();
        for (mut answer, html, pending) in started {
            if let Some(pending) = pending {
                let translation = pending.wait_with(|_| match cancelled.is_cancelled() {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                });
                let Some(translation) = translation? else { break };
                let Some(html) = html else {
                    answer.warnings.extend(translation.warnings);
                    answers.push(Answer { text: translation.text, ..answer });
                    continue;
                };
                answer.text = html.restore(&translation.text);
                answer.warnings.extend(translation.warnings.iter().map(|it| html.explain(it)));
            }
            answers.push(answer);
        }
        Ok(answers)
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
