//! One client's Realtime session: its events in, and its transcripts out.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::future::OptionFuture;
use latimer::{LiveEvent, LiveInput, LiveSession, Transcriber};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::task::yield_now;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_util::sync::CancellationToken;

use super::Accepted;
use super::config::Config;
use super::items::{Flush, Items};
use super::wire::{End, Wire};
use crate::http::{fields, replies};
use crate::in_flight::Claim;
use crate::listen::Socket;
use crate::refusal::{Cause, Refusal};
use crate::service::Service;
use crate::speech::Speech;

/// With more seconds of audio or more commits waiting, the client is not read until the model catches up.
const BACKLOG: f64 = 60.0;
const FLUSHES: usize = 100;
const RECHECK: Duration = Duration::from_millis(50);
/// Other connections have a turn after this many bytes of audio have been converted.
const PIECE: usize = 32 << 10;
/// The most bytes in a session's settings.
const MAX_SETTINGS: usize = 256 << 10;
const BYTES_PER_SECOND: f64 = 16e3 * size_of::<f32>() as f64;

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    r#type: Cow<'a, str>,
    event_id: Option<String>,
    audio: Option<&'a RawValue>,
    session: Option<&'a RawValue>,
}

struct Session<'a> {
    service: &'a Service,
    accepted: &'a Accepted,
    wire: Wire<'a>,
    id: String,
    config: Config,
    /// It starts with the first audio, and again after an update.
    live: Option<(LiveInput, LiveSession)>,
    /// Holding it keeps it loaded.
    model: Option<Arc<Transcriber>>,
    items: Items,
    /// That of the audio which waits for the model.
    claim: Claim,
    /// The seconds of audio so far, and whether any has come since the last commit.
    seconds: f64,
    has_audio: bool,
    /// The live session's warnings that have been sent.
    warned: usize,
}

pub(super) async fn run(service: &Service, accepted: &Accepted, socket: &mut Socket) {
    let mut session = Session {
        service,
        accepted,
        wire: Wire::new(service, socket).await,
        id: format!("sess_{:016x}", fastrand::u64(..)),
        config: Config::default(),
        live: None,
        model: None,
        items: Items::default(),
        claim: service.in_flight.claim(CancellationToken::new()),
        seconds: 0.0,
        has_audio: false,
        warned: 0,
    };
    session.items.is_beta = accepted.is_beta;
    session.claim.complete();
    let code = match session.converse().await {
        Ok(()) => CloseCode::Away,
        Err(End::Gone) => CloseCode::Normal,
        Err(End::Refused(refusal)) => {
            session.refuse(&refusal, None);
            _ = session.send().await;
            match refusal.cause {
                Cause::TooLarge => CloseCode::Size,
                Cause::Busy | Cause::Unavailable => CloseCode::Again,
                Cause::Internal => CloseCode::Error,
                _ => CloseCode::Policy,
            }
        }
    };
    session.live = None;
    session.wire.close(code).await;
}

impl<'a> Session<'a> {
    fn speech(&self, config: &Config) -> Result<&'a Speech, Refusal> {
        self.service.speech_named(config.model.as_deref().or(self.accepted.model.as_deref()))
    }

    /// Goes on until the server stops, or fails with the reason for an earlier end.
    async fn converse(&mut self) -> Result<(), End> {
        let limits = self.service.settings.limits;
        let (expiry, mut active) = (Instant::now() + limits.duration, Instant::now());
        self.describe(if self.accepted.is_beta {
            "transcription_session.created"
        } else {
            "session.created"
        })?;
        loop {
            self.send().await?;
            let backlog = self.live.as_ref().map_or(0.0, |(input, _)| input.backlog());
            self.claim.set((backlog * BYTES_PER_SECOND) as usize)?;
            let is_behind = backlog > BACKLOG || self.items.flushes.len() > FLUSHES;
            if is_behind {
                self.wire.excuse();
            }
            let is_waiting = is_behind || !self.items.flushes.is_empty();
            let next = OptionFuture::from(self.live.as_mut().map(|(_, live)| live.next_event()));
            tokio::select! {
                biased;
                () = self.service.stopping.cancelled() => return self.finish().await,
                Some(event) = next => {
                    let ended = || Cause::Internal.because("the live session ended early");
                    self.take(event.map_err(Refusal::from)?.ok_or_else(ended)?);
                }
                () = sleep_until(expiry) => return self.expire().await,
                message = self.wire.next(), if !is_behind => {
                    if let Some(text) = message? {
                        self.handle(&text).await?;
                    }
                    // Buffered messages are always ready, and would keep other clients waiting.
                    yield_now().await;
                }
                () = sleep(RECHECK), if is_behind => {}
                () = sleep_until(active + limits.idle), if !is_waiting => {
                    self.finish().await?;
                    return Err(Cause::Stalled.because("the next event did not come in time").into());
                }
            }
            active = Instant::now();
        }
    }

    /// A bad event gets an error, and the session goes on.
    async fn handle(&mut self, text: &str) -> Result<(), End> {
        let event: Event<'_> = match serde_json::from_str(text) {
            Ok(event) => event,
            Err(error) => {
                let reason = format!(
                    "an event must be a JSON object in a text message: {:.200}",
                    error.to_string()
                );
                self.refuse(&Cause::Invalid.because(reason), None);
                return Ok(());
            }
        };
        let outcome = match &*event.r#type {
            "input_audio_buffer.append" => self.append(event.audio).await,
            "input_audio_buffer.commit" if !self.has_audio => {
                self.refuse(
                    &Cause::Invalid.because("there is no audio to commit"),
                    event.event_id.as_deref(),
                )["code"] = "input_audio_buffer_commit_empty".into();
                Ok(())
            }
            "input_audio_buffer.commit" => self.flush(Flush::Commit).await,
            "input_audio_buffer.clear" => self.flush(Flush::Clear).await,
            kind @ ("session.update" | "transcription_session.update") => {
                self.update(kind, event.session).await
            }
            kind => Err(Cause::Invalid
                .because(format!(
                    "this server only transcribes, and does not take the event {kind:.60}"
                ))
                .into()),
        };
        match outcome {
            Err(End::Refused(refusal)) if refusal.cause == Cause::Invalid => {
                self.refuse(&refusal, event.event_id.as_deref());
                Ok(())
            }
            outcome => outcome,
        }
    }

    async fn append(&mut self, audio: Option<&RawValue>) -> Result<(), End> {
        let audio: String = fields::parse("audio", audio.unwrap_or(RawValue::NULL))?;
        let bytes = BASE64_STANDARD
            .decode(audio)
            .map_err(|_| Cause::Invalid.because("audio is not Base64"))?;
        let seconds = bytes.len() as f64 / self.config.bytes_per_second();
        if self.seconds + seconds > self.service.settings.limits.duration.as_secs_f64() {
            return self.expire().await;
        }
        let (rate, format, backlog) =
            (self.config.rate, self.config.sample_format(), self.input().await?.backlog());
        self.claim.set(((backlog + seconds) * BYTES_PER_SECOND) as usize)?;
        for piece in bytes.chunks(PIECE) {
            self.input()
                .await?
                .push_pcm(piece, rate, 1, format)
                .map_err(|error| Cause::TooLarge.because(error))?;
            yield_now().await;
        }
        (self.seconds, self.has_audio) = (self.seconds + seconds, self.has_audio || seconds > 0.0);
        self.service.metrics.audio_seconds.inc_by(seconds);
        Ok(())
    }

    async fn flush(&mut self, flush: Flush) -> Result<(), End> {
        self.input().await?.flush().map_err(|error| Cause::Internal.because(error))?;
        self.items.flushes.push_back(flush);
        self.has_audio = false;
        Ok(())
    }

    /// The audio so far keeps the settings that it came with.
    async fn update(&mut self, kind: &str, session: Option<&RawValue>) -> Result<(), End> {
        let session =
            session.filter(|it| it.get().len() <= MAX_SETTINGS && it.get().starts_with('{'));
        let wrong = || {
            Cause::Invalid
                .because(format!("session must be an object of up to {} KiB", MAX_SETTINGS >> 10))
        };
        let config =
            self.config.updated(&fields::parse::<Value>("session", session.ok_or_else(wrong)?)?)?;
        if config != self.config {
            let speech = self.speech(&config)?;
            let (options, model) = (config.options(speech)?, speech.served.model.get().await?);
            // Whisper takes some milliseconds to tokenize any prompt.
            self.service.prepare(usize::MAX, move || Ok(model.check(&options)?)).await?;
            self.drain().await?;
            self.config = config;
        }
        Ok(self.describe(&format!("{kind}d"))?)
    }

    async fn input(&mut self) -> Result<&mut LiveInput, Refusal> {
        if self.live.is_none() {
            let speech = self.speech(&self.config)?;
            let (options, model) = (self.config.options(speech)?, speech.served.model.get().await?);
            self.model = Some(Arc::clone(&model));
            self.live =
                Some(self.service.prepare(usize::MAX, move || Ok(model.live(&options)?)).await?);
            (self.items.offset, self.warned) = (self.seconds, 0);
        }
        Ok(&mut self.live.as_mut().expect("it was just started").0)
    }

    fn take(&mut self, event: LiveEvent) {
        if let Some((_, live)) = &self.live {
            let warnings = live.warnings();
            let new = &warnings[std::mem::replace(&mut self.warned, warnings.len())..];
            self.items.take(event, &self.config, live.language());
            if self.config.wants_segments() {
                self.items.outbox.extend(
                    new.iter().map(|text| json!({ "type": "latimer.warning", "message": text })),
                );
            }
        }
    }

    /// Ends the live session, and sends the rest of its text. Returns its language.
    async fn drain(&mut self) -> Result<String, End> {
        let Some((input, mut live)) = self.live.take() else { return Ok("und".into()) };
        drop(input);
        while let Some(event) = live.next_event().await.map_err(Refusal::from)? {
            self.items.take(event, &self.config, live.language());
            self.send().await?;
        }
        Ok(live.language().into())
    }

    /// Completes whatever has been said.
    async fn finish(&mut self) -> Result<(), End> {
        let language = self.drain().await?;
        self.items.finish(self.seconds, &self.config, &language);
        self.send().await
    }

    async fn expire(&mut self) -> Result<(), End> {
        self.finish().await?;
        let most = self.service.settings.limits.duration.as_secs();
        Err(Cause::TooLarge
            .because(format!("the session is longer than the limit of {most} s"))
            .into())
    }

    fn describe(&mut self, kind: &str) -> Result<(), Refusal> {
        let speech = self.speech(&self.config)?;
        let options = self.config.options(speech)?;
        let mut session =
            self.config.describe(&speech.served.name, &options, self.accepted.is_beta);
        session["id"] = self.id.as_str().into();
        self.items.outbox.push(json!({ "type": kind, "session": session }));
        Ok(())
    }

    /// Returns the error's fields. `cause` is the id of the client's event.
    fn refuse(&mut self, refusal: &Refusal, cause: Option<&str>) -> &mut Value {
        refusal.log("/v1/realtime");
        let event = self.items.outbox.push_mut(replies::error(refusal));
        event["type"] = "error".into();
        event["error"]["event_id"] = cause.map(|id| format!("{id:.512}")).into();
        &mut event["error"]
    }

    async fn send(&mut self) -> Result<(), End> {
        for event in std::mem::take(&mut self.items.outbox) {
            if let Some(text) = event["transcript"].as_str()
                && let Ok(speech) = self.speech(&self.config)
            {
                self.service.log_transcript("realtime", &speech.served.name, text);
            }
            self.wire.send(event).await?;
        }
        Ok(())
    }
}
