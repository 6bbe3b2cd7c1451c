//! Cuts a recording into chunks as it is read. A sixth at each end of one is only context, so the
//! frames that are kept of them all follow each other.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use latimer_engine_core::{Error, Result, ensure_request, setters};
use ndarray::Array2;

use super::words::Joiner;
use super::{CtcModel, MAX_SECONDS, RATE, TimedWord};
use crate::translate::Deferred;

/// The chunks that each device is given ahead, so that it does not wait for the recording.
const AHEAD: usize = 2;

/// How to transcribe with wav2vec2.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CtcOptions {
    chunk_length: f64,
}

/// Takes one track's samples, and gives its words.
#[derive(Debug)]
pub struct Reader {
    models: Vec<Arc<CtcModel>>,
    /// The frames of a chunk's context at one end.
    margin: usize,
    /// From the start of the next chunk.
    samples: Vec<f32>,
    is_first: bool,
    /// Each with the frames that are kept of it.
    chunks: VecDeque<(Deferred<Array2<f32>>, Range<usize>)>,
    joiner: Joiner,
}

impl Default for CtcOptions {
    fn default() -> Self {
        Self { chunk_length: 30.0 }
    }
}

impl CtcOptions {
    setters! {
        /// The seconds that the model hears at a time, from 1 to 300. The default is 30.
        chunk_length(seconds: f64) => chunk_length: seconds;
    }
}

impl Reader {
    /// It shares its chunks among `models`, which are copies of one.
    pub fn new(models: &[Arc<CtcModel>], options: &CtcOptions) -> Result<Self> {
        let (seconds, hop) = (options.chunk_length, models[0].hop);
        ensure_request!(
            (1.0..=MAX_SECONDS as f64).contains(&seconds),
            "the chunk length must be from 1 to {MAX_SECONDS} seconds, not {seconds}"
        );
        let alphabet = models[0].alphabet.as_ref().map_err(Error::clone)?;
        Ok(Self {
            joiner: Joiner::new(alphabet.clone(), hop as f64 / RATE as f64),
            models: models.to_vec(),
            margin: ((seconds * RATE as f64) as usize / hop / 6).max(1),
            samples: Vec::new(),
            is_first: true,
            chunks: VecDeque::new(),
        })
    }

    /// Takes the next samples, and gives the words that have become known.
    pub fn hear(&mut self, samples: &[f32]) -> Result<Vec<TimedWord>> {
        let (sixth, mut words) = (self.margin * self.models[0].hop, Vec::new());
        for part in samples.chunks(sixth) {
            self.samples.extend(part);
            if self.samples.len() > 6 * sixth {
                self.submit(self.samples[..6 * sixth].to_vec(), 5 * self.margin)?;
                self.samples.drain(..4 * sixth);
                words.extend(self.collect(AHEAD * self.models.len() - 1)?);
            }
        }
        Ok(words)
    }

    /// The rest of the words, at the end of the track.
    pub fn finish(&mut self) -> Result<Vec<TimedWord>> {
        let rest = std::mem::take(&mut self.samples);
        if rest.len() >= self.models[0].field {
            self.submit(rest, usize::MAX)?;
        }
        let mut words = self.collect(0)?;
        words.extend(self.joiner.close());
        Ok(words)
    }

    /// No word that is still to come starts before this many seconds.
    pub fn settled(&self) -> f64 {
        self.joiner.settled()
    }

    /// The frames from `end` on belong to the next chunk.
    fn submit(&mut self, mut chunk: Vec<f32>, end: usize) -> Result<()> {
        let model =
            self.models.iter().min_by_key(|model| model.engine.backlog()).expect("there is one");
        if model.normalises {
            standardise(&mut chunk);
        }
        let start = if std::mem::take(&mut self.is_first) { 0 } else { self.margin };
        self.chunks.push_back((model.logits(chunk)?, start..end));
        Ok(())
    }

    /// Waits until only `left` chunks are on their way.
    fn collect(&mut self, left: usize) -> Result<Vec<TimedWord>> {
        let mut words = Vec::new();
        for (logits, kept) in self.chunks.drain(..self.chunks.len().saturating_sub(left)) {
            for frame in logits.wait()?.rows().into_iter().take(kept.end).skip(kept.start) {
                words.extend(self.joiner.add(frame));
            }
        }
        Ok(words)
    }
}

fn standardise(samples: &mut [f32]) {
    let mean_of = |term: &dyn Fn(f64) -> f64| {
        samples.iter().map(|&x| term(x.into())).sum::<f64>() / samples.len() as f64
    };
    let mean = mean_of(&|x| x);
    let deviation = (mean_of(&|x| (x - mean).powi(2)) + 1e-7).sqrt();
    samples.iter_mut().for_each(|x| *x = ((f64::from(*x) - mean) / deviation) as f32);
}
