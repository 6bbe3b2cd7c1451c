//! Converts an utterance's audio as it arrives, on a thread of its own, and follows the speaker.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use latimer::TranscribeOptions;
use latimer_audio::{RawPcm, Recording, SAMPLE_RATE};
use latimer_models_whisper::Monitor;
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio_util::bytes::{Buf, Bytes};

use crate::in_flight::Claim;
use crate::refusal::{Cause, Refusal};

/// An utterance is held in memory, at 3.8 MB a minute.
const LONGEST: Duration = Duration::from_secs(20 * 60);
/// With endpointing, an utterance ends if no speech has begun after so long.
const INITIAL_SILENCE: Duration = Duration::from_secs(5);
/// Samples are judged this many at a time, so that an endpoint falls where it would in real time.
const STEP: usize = 512;

/// What has been heard.
#[derive(Default)]
pub(super) struct Sound {
    pub samples: Vec<f32>,
    /// How many of them precede the end of the last speech.
    pub speech_end: Option<usize>,
    /// Whether the speaker has been silent for so long that the rest is ignored.
    pub is_over: bool,
}

pub(super) struct Ear {
    pub sound: watch::Receiver<Sound>,
    /// Is with the thread while there is one.
    notes: Option<Box<Notes>>,
    run: Option<Run>,
}

/// Adjacent chunks with one layout.
struct Run {
    layout: RawPcm,
    chunks: mpsc::Sender<Bytes>,
    thread: JoinHandle<Result<Box<Notes>, Refusal>>,
}

struct Notes {
    sound: watch::Sender<Sound>,
    monitor: Monitor,
    claim: Arc<Claim>,
    longest: Duration,
    endpointing: Option<Duration>,
}

struct Chunks {
    queue: mpsc::Receiver<Bytes>,
    current: Bytes,
}

pub(super) fn samples_in(time: Duration) -> usize {
    (time.as_secs_f64() * f64::from(SAMPLE_RATE)) as usize
}

impl Sound {
    /// Whether there was speech, and at least `time` has passed since.
    pub(super) fn has_paused(&self, time: Duration) -> bool {
        self.speech_end.is_some_and(|end| self.samples.len() - end >= samples_in(time))
    }

    /// Whether the speaker has been silent for `time`, or seems not to be going to speak.
    fn has_ended(&self, time: Duration) -> bool {
        let has_waited = self.samples.len() >= samples_in(time.max(INITIAL_SILENCE));
        self.has_paused(time) || (self.speech_end.is_none() && has_waited)
    }
}

impl Ear {
    pub(super) fn new(
        options: &TranscribeOptions,
        longest: Duration,
        endpointing: Option<Duration>,
        claim: Arc<Claim>,
    ) -> Self {
        let ((sender, sound), monitor) = (watch::channel(Sound::default()), Monitor::new(options));
        let longest = longest.min(LONGEST);
        let notes = Notes { sound: sender, monitor, claim, longest, endpointing };
        Self { sound, notes: Some(Box::new(notes)), run: None }
    }

    /// Waits only while the thread is behind. After an error, nothing more is heard.
    pub(super) async fn hear(&mut self, layout: RawPcm, chunk: Bytes) -> Result<(), Refusal> {
        if self.run.as_ref().is_some_and(|run| run.layout != layout) {
            self.settle().await?;
        }
        if let Some(notes) = self.notes.take() {
            let (chunks, queue) = mpsc::channel(2);
            let source = Chunks { queue, current: Bytes::new() };
            let thread = spawn_blocking(move || notes.listen(source, layout));
            self.run = Some(Run { layout, chunks, thread });
        }
        match &self.run {
            Some(run) if run.chunks.send(chunk).await.is_err() => self.settle().await,
            _ => Ok(()),
        }
    }

    /// Waits until every chunk so far is in the sound.
    pub(super) async fn settle(&mut self) -> Result<(), Refusal> {
        if let Some(Run { chunks, thread, .. }) = self.run.take() {
            drop(chunks);
            self.notes = Some(thread.await??);
        }
        Ok(())
    }

    /// Takes the samples out, once it has [settled](Self::settle).
    pub(super) fn take_samples(&self) -> Vec<f32> {
        let mut samples = Vec::new();
        if let Some(notes) = &self.notes {
            notes.sound.send_modify(|sound| samples = std::mem::take(&mut sound.samples));
        }
        samples
    }
}

impl Notes {
    fn listen(mut self: Box<Self>, chunks: Chunks, layout: RawPcm) -> Result<Box<Self>, Refusal> {
        let invalid = |error| Cause::Invalid.because(error);
        let recording = Recording::from_raw_pipe(chunks, "the audio".as_ref(), layout);
        for samples in recording.map_err(invalid)?.mix() {
            let Self { sound, monitor, claim, longest, endpointing } = &mut *self;
            for samples in samples.map_err(invalid)?.chunks(STEP) {
                if sound.borrow().is_over {
                    break;
                }
                if sound.borrow().samples.len() + samples.len() > samples_in(*longest) {
                    let most = longest.as_secs();
                    let reason = format!("the audio is longer than the limit of {most} s");
                    return Err(Cause::TooLarge.because(reason));
                }
                claim.add(size_of_val(samples))?;
                let speech_end = monitor.hear(samples);
                sound.send_modify(|sound| {
                    sound.samples.extend(samples);
                    sound.speech_end = speech_end;
                    sound.is_over = endpointing.is_some_and(|time| sound.has_ended(time));
                });
            }
        }
        Ok(self)
    }
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty() {
            let Some(next) = self.queue.blocking_recv() else { return Ok(0) };
            self.current = next;
        }
        (&mut self.current).reader().read(buffer)
    }
}
