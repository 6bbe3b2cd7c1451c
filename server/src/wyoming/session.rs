//! One client's conversation, which may hold any number of utterances.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::time::{sleep, sleep_until};
use tokio_util::codec::Framed;
use tokio_util::sync::CancellationToken;

use super::events::{self, Transcribe};
use super::frame::Event;
use super::metered::Metered;
use super::turn::{News, Turn};
use crate::in_flight::eviction;
use crate::listen::Socket;
use crate::refusal::{Cause, Refusal};
use crate::service::Service;
use crate::speech::Transcribing;

/// A client that has stopped sending may still be reading, and only a write that fails shows that
/// it has gone. So it is told the text so far this often.
const PROBE: Duration = Duration::from_millis(100);
/// Older versions of Home Assistant ignore `error`, and wait for a transcript or for the connection
/// to close. So it closes this long after a failed utterance, unless the client goes on.
const AFTER_FAILURE: Duration = Duration::from_millis(500);

pub(super) struct Session<'a> {
    service: &'a Arc<Service>,
    wire: Framed<&'a mut Socket, Metered>,
    idle: Option<Duration>,
    evicted: CancellationToken,
    /// What was read during an answer, and must wait for its end. Nothing is the end of the input.
    held: Option<Option<Result<Event, Refusal>>>,
    request: Option<Transcribe>,
    state: State,
    /// Whether `transcript-start` has been sent, and `transcript-stop` has not.
    is_streaming: bool,
    /// Whether the last utterance got an error, and no event has come since its end.
    has_failed: bool,
}

enum State {
    Ready,
    Listening(Box<Turn>),
    /// The utterance has had its answer, and the rest of it is ignored.
    Answered,
}

impl<'a> Session<'a> {
    /// `idle` is how long the client may take over its next event.
    pub(super) fn new(
        service: &'a Arc<Service>,
        socket: &'a mut Socket,
        idle: Option<Duration>,
    ) -> Self {
        let evicted = CancellationToken::new();
        Self {
            service,
            wire: Framed::new(socket, Metered::new(service.in_flight.clone(), evicted.clone())),
            idle,
            evicted,
            held: None,
            request: None,
            state: State::Ready,
            is_streaming: false,
            has_failed: false,
        }
    }

    pub(super) async fn run(mut self) {
        // A failed write means that the client has gone, and leaves nobody to tell.
        let _ = self.converse().await;
    }

    async fn converse(&mut self) -> io::Result<()> {
        loop {
            match self.next_event().await? {
                Some(Ok(event)) => self.handle(event).await?,
                // After a bad frame, there is no telling where the next starts.
                Some(Err(refusal)) => {
                    self.state = State::Answered;
                    return self.refuse(&refusal, Instant::now()).await;
                }
                None => return Ok(()),
            }
        }
    }

    /// Passes on news of the utterance while it waits.
    async fn next_event(&mut self) -> io::Result<Option<Result<Event, Refusal>>> {
        let mut since = tokio::time::Instant::now();
        loop {
            if let Some(held) = self.held.take() {
                return Ok(held);
            }
            let is_after_failure = self.has_failed && matches!(self.state, State::Ready);
            let news = match &mut self.state {
                State::Listening(turn) => Some(turn.news(self.service)),
                _ => None,
            };
            let is_between = news.is_none() && self.request.is_none();
            let idle = self.idle.map(|idle| if is_after_failure { AFTER_FAILURE } else { idle });
            let stalled = OptionFuture::from(idle.map(|idle| sleep_until(since + idle)));
            let news = tokio::select! {
                biased;
                () = self.service.stopping.cancelled(), if is_between => return Ok(None),
                () = self.evicted.cancelled() => return Ok(Some(Err(eviction()))),
                event = self.wire.next() => return Ok(event),
                Some(news) = OptionFuture::from(news) => news,
                Some(()) = stalled => {
                    let has_begun = !is_between || self.wire.codec().frames.is_midway();
                    let refusal = Cause::Stalled.because("the next event did not come in time");
                    return Ok(has_begun.then_some(Err(refusal)));
                }
            };
            match news {
                News::Text(text) => self.stream(&text).await?,
                News::Endpoint => {
                    self.answer().await?;
                    since = tokio::time::Instant::now();
                }
            }
        }
    }

    async fn handle(&mut self, event: Event) -> io::Result<()> {
        self.has_failed &= matches!(self.state, State::Answered);
        let outcome = match &*event.kind {
            "transcribe" => self.configure(&event),
            "audio-start" => self.begin(),
            "audio-chunk" => self.push(event).await,
            "audio-stop" => {
                let outcome = if let State::Ready = self.state { self.begin() } else { Ok(()) };
                match outcome {
                    Ok(()) => self.answer().await?,
                    Err(refusal) => self.refuse(&refusal, Instant::now()).await?,
                }
                (self.state, self.request) = (State::Ready, None);
                Ok(())
            }
            _ => return self.answer_other(&event).await,
        };
        let Err(refusal) = outcome else { return Ok(()) };
        self.state = State::Answered;
        self.refuse(&refusal, Instant::now()).await
    }

    /// Answers an event that has nothing to do with audio, or ignores it.
    async fn answer_other(&mut self, event: &Event) -> io::Result<()> {
        match &*event.kind {
            "describe" => self.wire.send(events::info(self.service)).await,
            "ping" => self.send("pong", json!({ "text": event.data.get("text") })).await,
            _ => Ok(()),
        }
    }

    /// Some clients say what they want only after `audio-start`.
    fn configure(&mut self, event: &Event) -> Result<(), Refusal> {
        let request = self.request.insert(Transcribe::of(event)?);
        if let State::Listening(turn) = &mut self.state {
            return turn.configure(self.service, request);
        }
        (self.state, self.has_failed) = (State::Ready, false);
        Ok(())
    }

    fn begin(&mut self) -> Result<(), Refusal> {
        let mut turn = Turn::new(self.service, self.evicted.clone())?;
        self.request.iter().try_for_each(|request| turn.configure(self.service, request))?;
        (self.state, self.has_failed) = (State::Listening(Box::new(turn)), false);
        Ok(())
    }

    async fn push(&mut self, chunk: Event) -> Result<(), Refusal> {
        if let State::Ready = self.state {
            self.begin()?;
        }
        match &mut self.state {
            State::Listening(turn) if !chunk.payload.is_empty() => {
                turn.push(self.service, &chunk).await
            }
            _ => Ok(()),
        }
    }

    /// Ends the current utterance, if there is one, with its transcript or an error.
    async fn answer(&mut self) -> io::Result<()> {
        let State::Listening(turn) = std::mem::replace(&mut self.state, State::Answered) else {
            return Ok(());
        };
        let (start, context) =
            (Instant::now(), self.request.take().and_then(|request| request.context));
        let running = match turn.finish(self.service) {
            Ok(running) => self.follow(running).await?,
            Err(refusal) => Err(refusal),
        };
        let (model, transcript) = match running {
            Ok(running) => (running.model, running.transcript),
            Err(refusal) => return self.refuse(&refusal, start).await,
        };
        self.service.log_transcript("wyoming", &model, &transcript.text());
        let mut data = json!({ "text": transcript.text(), "language": transcript.language });
        if !transcript.warnings.is_empty() {
            data["warnings"] = transcript.warnings.into();
        }
        if let Some(context) = context {
            data["context"] = context;
        }
        self.service.metrics.record("wyoming", 200, start);
        self.send("transcript", data).await?;
        self.end_stream().await
    }

    /// Streams the text of `running` until it ends, and goes on reading meanwhile.
    async fn follow(
        &mut self,
        mut running: Transcribing,
    ) -> io::Result<Result<Transcribing, Refusal>> {
        let mut told = running.transcript.segments.len();
        loop {
            let is_mute = matches!(self.held, Some(None | Some(Err(_))));
            tokio::select! {
                biased;
                next = running.next() => match next.map(|segment| segment.is_some()) {
                    // Each chunk repeats all the text, so a long one is told less and less often.
                    Ok(true) if running.transcript.segments.len() > told + told / 8 => {
                        told = running.transcript.segments.len();
                        self.stream(&running.transcript.text()).await?;
                    }
                    Ok(true) => {}
                    Ok(false) => return Ok(Ok(running)),
                    Err(refusal) => return Ok(Err(refusal)),
                },
                next = self.wire.next(), if self.held.is_none() => match next {
                    Some(Ok(event)) if !concerns_audio(&event) => self.answer_other(&event).await?,
                    other => self.held = Some(other),
                },
                () = sleep(PROBE * (1 + told as u32)), if is_mute => {
                    self.stream(&running.transcript.text()).await?;
                }
            }
        }
    }

    async fn stream(&mut self, text: &str) -> io::Result<()> {
        if !std::mem::replace(&mut self.is_streaming, true) {
            self.send("transcript-start", Value::Null).await?;
        }
        self.send("transcript-chunk", json!({ "text": text })).await
    }

    async fn end_stream(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.is_streaming) {
            self.send("transcript-stop", Value::Null).await?;
        }
        Ok(())
    }

    async fn refuse(&mut self, refusal: &Refusal, start: Instant) -> io::Result<()> {
        self.has_failed = true;
        refusal.log("wyoming");
        self.service.metrics.record("wyoming", refusal.cause.codes().0, start);
        self.wire.send(events::error(refusal)).await?;
        self.end_stream().await
    }

    async fn send(&mut self, kind: &str, data: Value) -> io::Result<()> {
        self.wire.send(Event::new(kind, data)).await
    }
}

fn concerns_audio(event: &Event) -> bool {
    matches!(&*event.kind, "transcribe" | "audio-start" | "audio-chunk" | "audio-stop")
}
