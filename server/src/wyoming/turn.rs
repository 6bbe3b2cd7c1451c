//! One utterance, from its first chunk to its transcript.
//!
//! A voice assistant sends `audio-stop` only after most of a second of silence. Voice detection
//! would drop that silence anyway. So the transcription starts as soon as the speaker pauses, and
//! stands unless they go on. While they speak, a `preview` gives provisional text.

use std::sync::Arc;
use std::time::{Duration, Instant};

use latimer::{TranscribeOptions, Utterance};
use tokio::task::yield_now;
use tokio_util::sync::CancellationToken;

use super::events::{self, Transcribe};
use super::frame::Event;
use super::preview::Preview;
use crate::in_flight::Claim;
use crate::refusal::{Cause, Refusal};
use crate::service::Service;
use crate::speech::Transcribing;

/// An utterance is held in memory, at 3.8 MB a minute.
const LONGEST: Duration = Duration::from_secs(20 * 60);
/// Other connections have a turn after this many bytes have been converted and scored for voice.
const PIECE: usize = 8192;
/// Audio that comes more than this many times as fast as it was spoken is a recording, and needs no preview.
const LIVE_PACE: f64 = 1.5;
/// A preview starts only while less than one part in this many of the queue is taken.
const QUEUE_PARTS: usize = 8;

pub(super) struct Turn {
    utterance: Utterance,
    options: TranscribeOptions,
    /// The model that the client has named.
    model: Option<String>,
    /// That of the samples.
    claim: Arc<Claim>,
    /// The transcription that began in a pause, and where the speech before that ended.
    early: Option<Transcribing>,
    early_end: Option<f64>,
    /// Whether all its text has been sent.
    is_early_sent: bool,
    /// The transcription that shows whether a long sound has any words, and whether it has begun.
    check: Option<Transcribing>,
    is_checked: bool,
    began: Instant,
    preview: Option<Preview>,
    /// Whether one has been tried.
    is_previewed: bool,
}

pub(super) enum News {
    /// The text so far, which may yet change.
    Text(String),
    /// The speaker has finished.
    Endpoint,
}

impl Turn {
    /// `evicted` is cancelled if the speaker stalls while the server is short of room.
    pub(super) fn new(service: &Service, evicted: CancellationToken) -> Result<Self, Refusal> {
        let options = service.speech()?.options.clone();
        service.wake();
        Ok(Self {
            utterance: Utterance::new(&options, service.settings.endpointing),
            options,
            model: None,
            claim: service.in_flight.claim(evicted).into(),
            early: None,
            early_end: None,
            is_early_sent: false,
            check: None,
            is_checked: false,
            began: Instant::now(),
            preview: None,
            is_previewed: false,
        })
    }

    /// Takes the client's model and language, and its hotwords if the model can use them.
    pub(super) fn configure(
        &mut self,
        service: &Service,
        request: &Transcribe,
    ) -> Result<(), Refusal> {
        self.model.clone_from(&request.name);
        let speech = service.speech_named(self.model.as_deref())?;
        let hotwords = request.hotwords().filter(|_| speech.takes_hotwords);
        self.options =
            speech.options_for(request.language.as_deref().unwrap_or_default(), hotwords)?;
        (self.early, self.early_end) = (None, None);
        (self.preview, self.is_previewed) = (None, false);
        Ok(())
    }

    pub(super) async fn push(&mut self, service: &Service, chunk: &Event) -> Result<(), Refusal> {
        let (rate, channels, format) = events::layout(chunk)?;
        let most = service.settings.limits.duration.min(LONGEST);
        for piece in chunk.payload.chunks(PIECE) {
            let before = self.utterance.bytes();
            self.utterance.push(piece, rate, channels, format)?;
            if self.utterance.duration() > most.as_secs_f64() {
                let reason = format!("the audio is longer than the limit of {} s", most.as_secs());
                return Err(Cause::TooLarge.because(reason));
            }
            self.claim.add(self.utterance.bytes() - before)?;
            yield_now().await;
        }
        Ok(())
    }

    /// Waits until there is something to tell. A call that is dropped loses nothing.
    pub(super) async fn news(&mut self, service: &Service) -> News {
        if self.utterance.is_over() {
            return News::Endpoint;
        }
        self.feed_preview(service);
        self.start_early(service);
        if self.utterance.may_be_music() && !std::mem::replace(&mut self.is_checked, true) {
            self.check = self.transcribe_so_far(service);
        }
        loop {
            let check = self.check.as_mut();
            let is_wordless = async move { Some(matches!(check?.next().await, Ok(None))) };
            let early = self.early.as_mut().filter(|_| !self.is_early_sent);
            let next = async move {
                let early = early?;
                Some(early.next().await.map(|next| next.is_some()).map(|more| (more, early)))
            };
            let preview = self.preview.as_mut();
            tokio::select! {
                Some(text) = async move { Some(preview?.next().await) } => match text {
                    Some(text) if self.early.is_none() => return News::Text(text),
                    // The early transcription has the better text.
                    Some(_) => {}
                    None => self.preview = None,
                },
                Some(next) = next => match next {
                    Ok((true, early)) => return News::Text(early.transcript.text()),
                    Ok((false, _)) => self.is_early_sent = true,
                    // If the fault lasts, the real transcription will meet it.
                    Err(_) => self.early = None,
                },
                Some(is_wordless) = is_wordless => match is_wordless {
                    true => return News::Endpoint,
                    false => self.check = None,
                },
                else => std::future::pending().await,
            }
        }
    }

    /// The transcription of all that was said.
    pub(super) fn finish(mut self, service: &Service) -> Result<Transcribing, Refusal> {
        self.claim.complete();
        (self.check, self.preview) = (None, None);
        self.utterance.flush();
        match self.early.take().filter(|_| self.early_end == self.utterance.speech_end()) {
            Some(early) => Ok(early),
            None => Transcribing::new(
                service,
                service.speech_named(self.model.as_deref())?,
                (self.utterance.into_audio(), self.claim),
                self.options,
            ),
        }
    }

    /// Starts the preview once speech has begun at its own pace, if the model is loaded.
    fn feed_preview(&mut self, service: &Service) {
        // A pass at the end of a command would only delay the real transcription.
        if self.utterance.is_settled() {
            return;
        }
        let is_live = self.utterance.duration() <= LIVE_PACE * self.began.elapsed().as_secs_f64();
        if !self.is_previewed
            && is_live
            && service.jobs() < service.settings.limits.queue / QUEUE_PARTS
            && self.utterance.speech_end().is_some()
            && let Some(model) = service
                .speech_named(self.model.as_deref())
                .ok()
                .and_then(|speech| speech.served.model.if_loaded())
        {
            (self.preview, self.is_previewed) =
                (Preview::start(service, model, &self.options).ok(), true);
        }
        self.preview.take_if(|preview| !preview.feed(self.utterance.samples()));
    }

    /// Drops an early transcription that speech has outdated, and starts one in a pause if the
    /// model is idle.
    fn start_early(&mut self, service: &Service) {
        if self.utterance.speech_end() == self.early_end {
            return;
        }
        self.early = None;
        if self.utterance.is_settled()
            && service.brief_jobs() == usize::from(self.preview.is_some())
        {
            (self.early_end, self.is_early_sent) = (self.utterance.speech_end(), false);
            self.early = self.transcribe_so_far(service);
        }
    }

    fn transcribe_so_far(&self, service: &Service) -> Option<Transcribing> {
        let audio = (self.utterance.to_audio(), Arc::clone(&self.claim));
        Transcribing::new(
            service,
            service.speech_named(self.model.as_deref()).ok()?,
            audio,
            self.options.clone(),
        )
        .ok()
    }
}
