//! Transcribes a client's audio.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use futures_util::future::BoxFuture;
use latimer::{Audio, Segment, TranscribeOptions, Transcriber, Transcript, Transcription};
use prometheus_client::metrics::counter::Counter;
use serde_json::{Value, json};

use crate::Recognition;
use crate::refusal::{Cause, Refusal};
use crate::service::{Served, Service};

pub(crate) struct Speech {
    pub served: Served<Transcriber>,
    /// With none, any language is taken as a label.
    pub languages: Vec<String>,
    pub options: TranscribeOptions,
    pub takes_hotwords: bool,
    given: String,
    translates: bool,
    /// The language of requests that name none, unless it is detected.
    language: Option<String>,
}

/// A transcription that is waiting or running. Dropping it cancels the work.
pub(crate) struct Transcribing {
    starting: Option<BoxFuture<'static, Result<Running, Refusal>>>,
    running: Option<Running>,
    seconds: Counter<f64, AtomicU64>,
    /// The name of its model.
    pub model: String,
    /// It has the segments so far, and all else at the end.
    pub transcript: Transcript,
}

/// A transcription, and what is held until it ends.
type Running = (Transcription, Box<dyn Send>);

impl Speech {
    pub(crate) fn load(
        Recognition { model, given, mut options }: Recognition,
        announce: &dyn Fn(&str),
    ) -> anyhow::Result<Self> {
        // As wyoming-faster-whisper does, for the sake of small boards.
        if cfg!(target_arch = "aarch64") && !options.given().contains(&"beam_size") {
            options.beam_size = 1;
        }
        let (served, model) = Served::load(model, announce, |model| model.warm_up(&options))?;
        Ok(Self {
            served,
            given,
            languages: model.languages().into_iter().map(str::to_owned).collect(),
            language: model.resolve(&options)?.language,
            translates: model.translates(),
            options: options.favour_short(true),
            takes_hotwords: model.supports("hotwords"),
        })
    }

    /// Whether `asked` is another way to write its name: as the operator did, as a short name or
    /// the hub id that it stands for, without the owner, or in another case.
    pub(crate) fn answers_to(&self, asked: &str) -> bool {
        let (own, asked) = (latimer::full_name(&self.given), asked.to_lowercase());
        let (bare, asked) = (own.rsplit('/').next().unwrap_or(own), latimer::full_name(&asked));
        [own, bare, &self.served.name].iter().any(|name| name.to_lowercase() == asked)
    }

    /// What a client may choose.
    pub(crate) fn describe(&self) -> Value {
        let named = |code: &String| json!({ "code": code, "name": latimer::language_name(code) });
        let languages = Vec::from_iter(self.languages.iter().map(named));
        json!({ "languages": languages, "language": self.language, "translates": self.translates })
    }

    /// The operator's options in a client's `language`, and with its `hotwords` after the operator's.
    pub(crate) fn options_for<'a>(
        &'a self,
        language: &str,
        hotwords: impl Iterator<Item = &'a str>,
    ) -> Result<TranscribeOptions, Refusal> {
        let lists = [&*self.options.hotwords].into_iter().chain(hotwords).map(str::trim);
        let options = match Vec::from_iter(lists.filter(|list| !list.is_empty())).join(", ") {
            hotwords if hotwords.is_empty() => self.options.clone(),
            hotwords => self.options.clone().hotwords(hotwords),
        };
        let codes = Vec::from_iter(self.languages.iter().map(String::as_str));
        match (&*language.trim().to_lowercase(), latimer::find_language(language, &codes)) {
            ("" | "auto", _) => Ok(options),
            (_, Some(code)) => Ok(options.language(code)),
            (label, None) if codes.is_empty() => Ok(options.language(label)),
            _ => Err(Cause::Invalid.because(format!(
                "the model does not know the language {language:.40}; choose from {}",
                codes.join(", ")
            ))),
        }
    }
}

impl Transcribing {
    /// It starts when it is first awaited. `keep` is dropped when it ends.
    pub(crate) fn new(
        service: &Service,
        speech: &Speech,
        (audio, keep): (Audio, impl Send + 'static),
        options: TranscribeOptions,
    ) -> Result<Self, Refusal> {
        let (ticket, model) = (service.admit()?, Arc::clone(&speech.served.model));
        let audio = audio.max_duration(service.settings.limits.duration.as_secs_f64());
        let starting = async move {
            let model = model.get().await?;
            let transcription = model.submit(audio, &options)?.await?;
            Ok((transcription, Box::new((model, ticket, keep)) as _))
        };
        Ok(Self {
            starting: Some(Box::pin(starting)),
            running: None,
            seconds: service.metrics.audio_seconds.clone(),
            model: speech.served.name.clone(),
            transcript: Transcript::default(),
        })
    }

    /// The next segment, or nothing at the end. A call that is dropped loses nothing.
    pub(crate) async fn next(&mut self) -> Result<Option<&Segment>, Refusal> {
        if let Some(starting) = &mut self.starting {
            let started = starting.await;
            self.starting = None;
            self.running = Some(started?);
        }
        let Some((transcription, _)) = &mut self.running else { return Ok(None) };
        if let Some(segment) = transcription.next_segment().await? {
            self.transcript.segments.push(segment);
            return Ok(self.transcript.segments.last());
        }
        self.transcript = transcription.transcript(std::mem::take(&mut self.transcript.segments));
        self.seconds.inc_by(self.transcript.duration);
        self.running = None;
        Ok(None)
    }
}
