//! One utterance, from its first chunk to its transcript.
//!
//! A voice assistant sends `audio-stop` only after most of a second of silence. Voice detection
//! would drop that silence anyway. So the transcription starts as soon as the speaker pauses, and
//! stands unless they go on.

use std::sync::Arc;
use std::time::Duration;

use latimer::{TranscribeOptions, Utterance};
use tokio::task::yield_now;
use tokio_util::sync::CancellationToken;

use super::events::{self, Transcribe};
use super::frame::Event;
use crate::in_flight::Claim;
use crate::refusal::{Cause, Refusal};
use crate::service::Service;
use crate::speech::Transcribing;

/// An utterance is held in memory, at 3.8 MB a minute.
const LONGEST: Duration = Duration::from_secs(20 * 60);
/// Other connections have a turn after this many bytes have been converted and scored for voice.
const PIECE: usize = 8192;

pub(super) struct Turn {
    utterance: Utterance,
    options: TranscribeOptions,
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
            claim: service.in_flight.claim(evicted).into(),
            early: None,
            early_end: None,
            is_early_sent: false,
            check: None,
            is_checked: false,
        })
    }

    /// Takes the client's language, and its hotwords if the model can use them.
    pub(super) fn configure(
        &mut self,
        service: &Service,
        request: &Transcribe,
    ) -> Result<(), Refusal> {
        let speech = service.speech()?;
        let hotwords = request.hotwords().filter(|_| speech.takes_hotwords);
        self.options =
            speech.options_for(request.language.as_deref().unwrap_or_default(), hotwords)?;
        (self.early, self.early_end) = (None, None);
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
            tokio::select! {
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
        self.check = None;
        self.utterance.flush();
        match self.early.take().filter(|_| self.early_end == self.utterance.speech_end()) {
            Some(early) => Ok(early),
            None => {
                Transcribing::new(service, (self.utterance.into_audio(), self.claim), self.options)
            }
        }
    }

    /// Drops an early transcription that speech has outdated, and starts one in a pause if the
    /// model is idle.
    fn start_early(&mut self, service: &Service) {
        if self.utterance.speech_end() == self.early_end {
            return;
        }
        self.early = None;
        if self.utterance.is_settled() && service.jobs() == 0 {
            (self.early_end, self.is_early_sent) = (self.utterance.speech_end(), false);
            self.early = self.transcribe_so_far(service);
        }
    }

    fn transcribe_so_far(&self, service: &Service) -> Option<Transcribing> {
        let audio = (self.utterance.to_audio(), Arc::clone(&self.claim));
        Transcribing::new(service, audio, self.options.clone()).ok()
    }
}
