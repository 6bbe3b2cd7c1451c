//! One stretch of audio, from its first chunk to its transcript.
//!
//! A voice assistant sends `audio-stop` only after most of a second of silence. Voice detection
//! would drop that silence anyway. So the transcription starts as soon as the speaker pauses, and
//! stands unless they go on.

use std::sync::Arc;
use std::time::Duration;

use latimer::{Audio, TranscribeOptions};
use latimer_audio::SAMPLE_RATE;
use tokio_util::sync::CancellationToken;

use super::ear::{Ear, samples_in};
use super::events::Transcribe;
use crate::in_flight::Claim;
use crate::refusal::Refusal;
use crate::service::{Lane, Service};
use crate::speech::Job;

/// A longer utterance is no command, and is transcribed once, at its end.
const SHORT: Duration = Duration::from_secs(30);
/// A shorter pause is as likely to be between two words.
const LEAST_PAUSE: Duration = Duration::from_millis(300);
/// Music can pass for a voice that never pauses. With endpointing, an utterance this long is
/// transcribed, and ends if it has no words.
const WORDLESS: Duration = Duration::from_secs(15);

pub(super) struct Utterance {
    pub ear: Ear,
    options: TranscribeOptions,
    /// That of the samples.
    claim: Arc<Claim>,
    /// The end of speech at which the last guess was made.
    guessed_at: Option<usize>,
    guess: Option<Job>,
    /// Whether all its text has been given.
    guess_is_told: bool,
    /// Whether the check for words is yet to start.
    needs_check: bool,
    check: Option<Job>,
}

pub(super) enum News {
    /// The text so far, which may yet change.
    Text(String),
    /// The speaker has finished.
    Endpoint,
}

impl Utterance {
    /// `evicted` is cancelled if the speaker stalls while the server is short of room.
    pub(super) fn new(service: &Arc<Service>, evicted: CancellationToken) -> Result<Self, Refusal> {
        let (settings, options) = (&service.settings, service.speech()?.options.clone());
        let claim = Arc::new(service.in_flight.claim(evicted));
        let ear =
            Ear::new(&options, settings.limits.duration, settings.endpointing, Arc::clone(&claim));
        service.wake();
        Ok(Self {
            ear,
            options,
            claim,
            guessed_at: None,
            guess: None,
            guess_is_told: false,
            needs_check: settings.endpointing.is_some(),
            check: None,
        })
    }

    pub(super) fn heed(&mut self, service: &Service, wishes: &Transcribe) -> Result<(), Refusal> {
        let speech = service.speech()?;
        let options = speech.options_in(wishes.language.as_deref().unwrap_or_default())?;
        self.options = options.hotwords(speech.hotwords_with(wishes.hotwords()));
        (self.guess, self.guessed_at) = (None, None);
        Ok(())
    }

    /// Follows the speaker until there is something to tell. A call that is dropped loses nothing.
    pub(super) async fn news(&mut self, service: &Arc<Service>) -> News {
        loop {
            if self.ear.sound.borrow_and_update().is_over {
                return News::Endpoint;
            }
            self.reconsider(service);
            if self.needs_check && self.ear.sound.borrow().samples.len() >= samples_in(WORDLESS) {
                (self.needs_check, self.check) = (false, self.transcribe_so_far(service).ok());
            }
            let check = self.check.as_mut();
            let is_wordless = async move { Some(matches!(check?.next().await, Ok(None))) };
            let guess = self.guess.as_mut().filter(|_| !self.guess_is_told);
            let told = async move {
                let guess = guess?;
                Some(guess.next().await.map(|next| next.is_some()).map(|more| (more, guess)))
            };
            tokio::select! {
                Ok(()) = self.ear.sound.changed() => {}
                Some(next) = told => match next {
                    Ok((true, guess)) => return News::Text(guess.heard.text()),
                    Ok((false, _)) => self.guess_is_told = true,
                    // If the fault lasts, the real transcription will meet it.
                    Err(_) => self.guess = None,
                },
                Some(is_wordless) = is_wordless => match is_wordless {
                    true => return News::Endpoint,
                    false => self.check = None,
                },
                // The ear has failed, as the next chunk or the end will show.
                else => std::future::pending().await,
            }
        }
    }

    /// The transcription of all that was said.
    pub(super) async fn finish(mut self, service: &Arc<Service>) -> Result<Job, Refusal> {
        self.claim.complete();
        self.check = None;
        self.ear.settle().await?;
        let is_current = self.guessed_at == self.ear.sound.borrow().speech_end;
        let guess = self.guess.take().filter(|_| is_current);
        guess.map_or_else(|| self.transcribe(service, self.ear.take_samples()), Ok)
    }

    /// Drops a guess that speech has outdated, and makes one in a pause if the model is idle.
    fn reconsider(&mut self, service: &Arc<Service>) {
        let sound = self.ear.sound.borrow();
        if sound.speech_end == self.guessed_at {
            return;
        }
        self.guess = None;
        let pause = service.settings.speech_pad.map(|pad| pad.max(LEAST_PAUSE));
        let is_due = pause.is_some_and(|pause| sound.has_paused(pause));
        if is_due && sound.samples.len() <= samples_in(SHORT) && service.jobs() == 0 {
            (self.guessed_at, self.guess_is_told) = (sound.speech_end, false);
            drop(sound);
            self.guess = self.transcribe_so_far(service).ok();
        }
    }

    fn transcribe_so_far(&self, service: &Arc<Service>) -> Result<Job, Refusal> {
        let samples = self.ear.sound.borrow().samples.clone();
        self.transcribe(service, samples)
    }

    fn transcribe(&self, service: &Arc<Service>, samples: Vec<f32>) -> Result<Job, Refusal> {
        let lane = if samples.len() <= samples_in(SHORT) { Lane::Short } else { Lane::Long };
        let audio = (Audio::samples(samples, SAMPLE_RATE), Arc::clone(&self.claim));
        Job::start(service, lane, audio, self.options.clone())
    }
}
