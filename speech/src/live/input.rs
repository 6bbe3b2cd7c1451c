//! Where a live session's samples come from: a caller that pushes them, or a recording.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_channel::{Receiver, Sender};
use futures_lite::FutureExt;
use latimer_engine_core::{Error, Result, ensure_request};

use crate::audio::{PcmStream, Progress};
use crate::vad::{Block, Detector, Level, Next, SLICE, Scores, Slice};
use crate::{Clips, SAMPLE_RATE, SampleFormat};

/// The most seconds that may wait for the model. They take 115 MB.
const MAX_BACKLOG: f64 = 1800.0;
/// The most samples that are scored before other tasks have a turn.
const CHUNK: usize = 16_000;

/// Feeds a live session. No call waits for the model. Dropping it ends the audio, and the session then
/// finishes the last words.
#[derive(Debug)]
pub struct LiveInput {
    chunks: Sender<Chunk>,
    waiting: Arc<AtomicUsize>,
    pcm: PcmStream,
}

enum Chunk {
    Samples(Vec<f32>),
    Flush,
}

/// The session's end of a [`LiveInput`].
pub(crate) struct Pushed {
    chunks: Receiver<Chunk>,
    waiting: Arc<AtomicUsize>,
    detector: Detector,
    /// Less than a slice of samples, and the position of the first.
    rest: Vec<f32>,
    position: u64,
}

/// A session's audio, in slices with their scores.
pub(crate) enum Source {
    Pushed(Pushed),
    /// Closing the channel ends it early. The number is the samples that have been read.
    Recording(Scores, Option<Receiver<()>>, u64),
}

impl LiveInput {
    pub(crate) fn new() -> (Self, Pushed) {
        let ((sender, chunks), waiting) = (async_channel::unbounded(), Arc::default());
        let input =
            Self { chunks: sender, waiting: Arc::clone(&waiting), pcm: PcmStream::default() };
        let detector = Detector::new(Level::default());
        (input, Pushed { chunks, waiting, detector, rest: Vec::new(), position: 0 })
    }

    /// Takes the next mono samples, between -1 and 1, at 16 kHz. It fails if the session has ended,
    /// or if half an hour of audio is waiting.
    pub fn push(&mut self, samples: &[f32]) -> Result<()> {
        self.drain_converter()?;
        self.send(samples)
    }

    /// The same for interleaved samples of any rate, which may be split anywhere. Channels are mixed.
    pub fn push_pcm(
        &mut self,
        bytes: &[u8],
        rate: u32,
        channels: u16,
        format: SampleFormat,
    ) -> Result<()> {
        let samples = self.pcm.push(bytes, rate, channels, format)?;
        self.send(&samples)
    }

    /// Has all the text so far made final, and then answered with
    /// [`LiveEvent::Flushed`](crate::LiveEvent::Flushed). What follows is transcribed apart from it.
    pub fn flush(&mut self) -> Result<()> {
        self.drain_converter()?;
        self.chunks.try_send(Chunk::Flush).map_err(|_| ended())
    }

    /// The seconds of audio that the session has not taken in. It is near zero until the model is half a
    /// minute of speech behind.
    pub fn backlog(&self) -> f64 {
        self.waiting.load(Ordering::Relaxed) as f64 / SAMPLE_RATE
    }

    fn drain_converter(&mut self) -> Result<()> {
        let samples = self.pcm.finish();
        self.send(&samples)
    }

    fn send(&self, samples: &[f32]) -> Result<()> {
        ensure_request!(
            self.backlog() + samples.len() as f64 / SAMPLE_RATE <= MAX_BACKLOG,
            "over {MAX_BACKLOG} s of audio are waiting for the model; send it more slowly, or use a faster model"
        );
        let finite = |&sample: &f32| if sample.is_finite() { sample } else { 0.0 };
        samples.chunks(CHUNK).try_for_each(|chunk| {
            self.waiting.fetch_add(chunk.len(), Ordering::Relaxed);
            let samples = Chunk::Samples(chunk.iter().map(finite).collect());
            self.chunks.try_send(samples).map_err(|_| ended())
        })
    }
}

impl Drop for LiveInput {
    fn drop(&mut self) {
        _ = self.drain_converter();
    }
}

fn ended() -> Error {
    Error::Request("the live session has ended".into())
}

impl Source {
    pub(crate) fn recording(clips: Clips, stop: Option<Receiver<()>>) -> Self {
        Self::Recording(Scores::live(clips), stop, 0)
    }

    /// The seconds of speech that may wait for a pass. A microphone loses what comes after that, while
    /// pushed samples have a queue of their own.
    pub(super) fn queue_length(&self) -> f64 {
        if let Self::Pushed(_) = self { 30.0 } else { 300.0 }
    }

    /// [`Next::OtherClip`] stands for a flush. It must not be called after an error or the end.
    pub(super) async fn next(&mut self) -> Result<Block> {
        let (scores, stop, read) = match self {
            Self::Pushed(pushed) => return Ok(pushed.next().await),
            Self::Recording(scores, stop, read) => (scores, stop, read),
        };
        let progress = Progress { seconds: *read as f64 / SAMPLE_RATE, ended: true };
        let stopped = async {
            match stop {
                Some(stop) => _ = stop.recv().await,
                None => std::future::pending().await,
            }
            Ok(Block { slices: Vec::new(), next: Ok(Next::End(progress)) })
        };
        let block = stopped.or(scores.next()).await?;
        *read = block.slices.last().map_or(*read, Slice::end);
        Ok(block)
    }
}

impl Pushed {
    async fn next(&mut self) -> Block {
        let chunk = self.chunks.recv().await;
        let mut count = self.rest.len();
        if let Ok(Chunk::Samples(samples)) = &chunk {
            self.waiting.fetch_sub(samples.len(), Ordering::Relaxed);
            self.rest.extend(samples);
            count = self.rest.len() / SLICE * SLICE;
        }
        let slices = Vec::from_iter(self.rest[..count].chunks(SLICE).map(|samples| {
            let position = self.position;
            self.position += samples.len() as u64;
            Slice { position, samples: samples.to_vec(), score: self.detector.score(samples) }
        }));
        self.rest.drain(..count);
        let next = match chunk {
            Ok(Chunk::Samples(_)) => Next::SameClip,
            Ok(Chunk::Flush) => Next::OtherClip,
            Err(_) => {
                Next::End(Progress { seconds: self.position as f64 / SAMPLE_RATE, ended: true })
            }
        };
        Block { slices, next: Ok(next) }
    }
}
