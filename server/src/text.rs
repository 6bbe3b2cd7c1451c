//! Translates a client's texts.

use std::sync::Arc;

use anyhow::anyhow;
use latimer::{Detection, Directions, ErrorKind, Pending, Route, TranslateOptions, Translator};

use crate::html::Html;
use crate::refusal::{Cause, Refusal};
use crate::service::{Served, Service};
use crate::{Pair, Translation};

pub(crate) struct Text {
    pub served: Served<Translator>,
    pub directions: Arc<Directions>,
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

/// A text whose translation is on its way, unless it needs none.
type Started = (Answer, Option<Html>, Option<Pending<latimer::Translation>>);

impl Text {
    pub(crate) fn load(translation: Translation, announce: &dyn Fn(&str)) -> anyhow::Result<Self> {
        let (served, translator) = Served::load(translation.model, announce, |_| Ok(()))?;
        let pairs = translation.pairs.into_iter().map(|Pair(source, target)| (source, target));
        let directions =
            Directions::new(&translator, pairs.collect()).map_err(|error| match error.kind() {
                ErrorKind::InvalidOption => {
                    anyhow!("{}: {error}; give them with --translation-pairs", served.name)
                }
                _ => error.into(),
            })?;
        Ok(Self { served, directions: directions.into() })
    }

    /// The translation of each text. Dropping the future cancels them.
    pub(crate) async fn translate(
        &self,
        service: &Service,
        request: Request,
    ) -> Result<Vec<Answer>, Refusal> {
        let (_ticket, translator) = (service.admit()?, self.served.model.get().await?);
        let bytes = request.texts.iter().map(String::len).sum();
        let (model, directions) = (Arc::clone(&translator), Arc::clone(&self.directions));
        let started = service.prepare(bytes, move || request.start(&model, &directions)).await?;
        let mut answers = Vec::new();
        for (mut answer, html, pending) in started {
            if let Some(pending) = pending {
                let latimer::Translation { text, warnings, .. } = pending.await?;
                let explain =
                    |it: String| html.as_ref().map(|html| html.explain(&it)).unwrap_or(it);
                answer.warnings.extend(warnings.into_iter().map(explain));
                answer.text = html.map(|html| html.restore(&text)).unwrap_or(text);
            }
            answers.push(answer);
        }
        Ok(answers)
    }
}

impl Request {
    fn start(
        self,
        translator: &Translator,
        directions: &Directions,
    ) -> Result<Vec<Started>, Refusal> {
        let (options, pair) =
            (TranslateOptions::default().grouped(), (self.source.as_deref(), &*self.target));
        let start = |text: String| {
            let html = self.is_html.then(|| Html::parse(&text));
            let prose = html.as_ref().map(Html::prose);
            let Route { options, detected, warning, .. } = directions
                .route(translator, prose.as_ref().unwrap_or(&text), pair, &options)
                .map_err(|error| Cause::Invalid.because(format!("{error}; see /languages")))?;
            let source = html.as_ref().map_or(&text, |html| &html.text);
            let pending = options.map(|options| translator.submit(source, &options)).transpose()?;
            Ok((Answer { text, detected, warnings: Vec::from_iter(warning) }, html, pending))
        };
        self.texts.into_iter().map(start).collect()
    }
}
