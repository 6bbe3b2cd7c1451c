//! Reads a recording's clips, and has their slices scored.
//!
//! One detector hears too slowly to keep a large GPU busy. So unless the audio is live, a thread
//! reads it in takes of a fixed length, and each take has a detector and a thread of its own. The
//! scores do not depend on how many of those run at once.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::sync::mpsc::{Receiver, channel, sync_channel};
use std::thread;

use latimer_engine_core::Result;

use super::voice::{Level, SLICE, Slice, Voice};
use super::{Clips, Progress};
use crate::transcription::{lost, spawn};

/// The slices in a take: 32 seconds, which is enough to cut a passage from.
const TAKE: usize = 2000;
/// A take's detector first hears this many slices of the take before, and by then has settled.
const LEAD_IN: usize = 250;
/// With more takes than these under way, reading them is what takes the time.
const MAX_AHEAD: usize = 8;

/// Adjacent slices of one clip.
pub(super) struct Take {
    pub slices: Vec<Slice>,
    pub next: Result<Next>,
}

/// What follows a take.
#[derive(Clone, Copy)]
pub(super) enum Next {
    SameClip,
    OtherClip,
    End(Progress),
}

pub(super) enum Listener {
    Live(Box<(Reader, Voice)>),
    /// A channel for each take, in order.
    Ahead(Receiver<Receiver<Take>>),
}

impl Listener {
    /// Gives each slice as soon as it has arrived.
    pub(super) fn live(clips: Clips) -> Self {
        Self::Live(Box::new((Reader::new(clips), Voice::new(Level::default()))))
    }

    /// Reads up to `ahead` takes before they are asked for.
    pub(super) fn ahead(clips: Clips, ahead: usize) -> Result<Self> {
        let processors = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let (queue, takes) = sync_channel(ahead.min(processors / 2).min(MAX_AHEAD));
        spawn(move || {
            let mut reader = Reader::new(clips);
            let (mut level, mut lead_in) = (Level::default(), Vec::<Slice>::new());
            loop {
                let mut take = reader.take(TAKE..=TAKE);
                let (mut voice, heard_first) = (Voice::new(level), std::mem::take(&mut lead_in));
                if let Ok(Next::SameClip) = take.next {
                    let (early, late) = take.slices.split_at(TAKE - LEAD_IN);
                    heard_first.iter().chain(early).for_each(|slice| level.follow(&slice.samples));
                    lead_in = late.to_vec();
                } else {
                    level = Level::default();
                }
                let is_last = matches!(take.next, Ok(Next::End(_)) | Err(_));
                let (sender, scored) = channel();
                let score = move || {
                    heard_first.iter().for_each(|slice| _ = voice.score(&slice.samples));
                    take.score(&mut voice);
                    let _ = sender.send(take);
                };
                if queue.send(scored).is_err() || is_last {
                    return score();
                }
                // A thread that cannot start shows as a take that never comes.
                let _ = spawn(score);
            }
        })?;
        Ok(Self::Ahead(takes))
    }

    /// Must not be called after an error or the end.
    pub(super) fn next(&mut self) -> Take {
        match self {
            Self::Live(live) => {
                let (reader, voice) = &mut **live;
                let mut take = reader.take(1..=usize::MAX);
                take.score(voice);
                if let Ok(Next::OtherClip) = take.next {
                    *voice = Voice::new(Level::default());
                }
                take
            }
            Self::Ahead(takes) => {
                let take = takes.recv().and_then(|scored| scored.recv());
                take.unwrap_or_else(|_| Take { slices: Vec::new(), next: Err(lost()) })
            }
        }
    }
}

impl Take {
    fn score(&mut self, voice: &mut Voice) {
        self.slices.iter_mut().for_each(|slice| slice.score = voice.score(&slice.samples));
    }
}

/// Cuts clips into slices, which have no scores yet.
pub(super) struct Reader {
    clips: Clips,
    /// That of the next slice. Between clips there is none.
    position: Option<u64>,
    /// What has been read, of which the first `taken` samples are in slices already.
    samples: Vec<f32>,
    taken: usize,
}

impl Reader {
    fn new(clips: Clips) -> Self {
        Self { clips, position: None, samples: Vec::new(), taken: 0 }
    }

    /// Has fewer slices than `count` only if the clip ends or cannot be read.
    fn take(&mut self, count: RangeInclusive<usize>) -> Take {
        let mut slices = Vec::new();
        let Some(start) = self.position.take().or_else(|| self.clips.next_clip()) else {
            return Take { slices, next: Ok(Next::End(self.clips.progress())) };
        };
        let position = |slices: &Vec<Slice>| start + (slices.len() * SLICE) as u64;
        let add = |slices: &mut Vec<Slice>, samples: &[f32]| {
            slices.push(Slice {
                position: position(slices),
                samples: samples.to_vec(),
                score: 0.0,
            });
        };
        let next = loop {
            let whole = self.samples[self.taken..].chunks_exact(SLICE);
            for samples in whole.take(count.end() - slices.len()) {
                add(&mut slices, samples);
                self.taken += SLICE;
            }
            if count.contains(&slices.len()) {
                self.position = Some(position(&slices));
                break Ok(Next::SameClip);
            }
            self.samples.drain(..std::mem::take(&mut self.taken));
            match self.clips.read() {
                Ok(Some(samples)) => self.samples.extend(samples),
                Ok(None) => {
                    if !self.samples.is_empty() {
                        add(&mut slices, &std::mem::take(&mut self.samples));
                    }
                    let end = self.clips.is_last().then(|| Next::End(self.clips.progress()));
                    break Ok(end.unwrap_or(Next::OtherClip));
                }
                Err(error) => break Err(error),
            }
        };
        Take { slices, next }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use latimer_engine_core::Error;

    use super::*;

    /// A minute and a half of speech, at a level that falls and rises.
    fn speech() -> Vec<f32> {
        let reader = latimer_audio::Reader::open("../samples/speech.flac".as_ref()).unwrap();
        let sample = Vec::from_iter(reader.flat_map(Result::unwrap));
        let gain = |index: u32| 0.55 + 0.45 * (index as f32 / 1e5).cos();
        (0..1_440_100).zip(sample.iter().cycle()).map(|(index, x)| gain(index) * x).collect()
    }

    fn clips(samples: &[f32], chunk: usize, wanted: &[Range<f64>]) -> Clips {
        let chunks = Vec::from_iter(samples.chunks(chunk).map(|chunk| Ok(chunk.to_vec())));
        Clips::new(Box::new(chunks.into_iter()), wanted)
    }

    fn heard(mut listener: Listener) -> (Vec<Slice>, Result<Progress>) {
        let mut all = Vec::new();
        loop {
            let Take { slices, next } = listener.next();
            all.extend(slices);
            match next {
                Ok(Next::End(progress)) => return (all, Ok(progress)),
                Err(error) => return (all, Err(error)),
                Ok(_) => {}
            }
        }
    }

    #[test]
    fn takes_are_scored_much_as_by_one_detector() {
        let samples = speech();
        let (whole, _) = heard(Listener::live(clips(&samples, 1000, &[])));
        let (taken, _) = heard(Listener::ahead(clips(&samples, 1000, &[]), 4).unwrap());
        assert_eq!(whole.len(), taken.len());
        let differences = whole.iter().zip(&taken).map(|(a, b)| (a.score - b.score).abs());
        let worst = differences.fold(0.0, f32::max);
        assert!(worst < 0.05, "{worst}");
    }

    #[test]
    fn slices_hold_the_clips_and_score_the_same_however_they_are_read() {
        let (samples, wanted) = (speech(), [1.0..65.0, 70.0..100.0]);
        let read = |chunk, ahead| {
            let (slices, end) =
                heard(Listener::ahead(clips(&samples, chunk, &wanted), ahead).unwrap());
            assert!(end.unwrap().ended);
            for slice in &slices {
                assert!(samples[slice.position as usize..].starts_with(&slice.samples));
            }
            let count: usize = slices.iter().map(|slice| slice.samples.len()).sum();
            assert_eq!(count, 64 * 16_000 + samples.len() - 70 * 16_000);
            Vec::from_iter(slices.iter().map(|slice| slice.score))
        };
        assert_eq!(read(333, 0), read(samples.len(), 8));
    }

    #[test]
    fn what_precedes_an_error_is_kept() {
        let chunks = [Ok(vec![0.1; 3 * SLICE]), Err(Error::Compute("damaged".into()))];
        let clips = Clips::new(Box::new(chunks.into_iter()), &[]);
        let (slices, end) = heard(Listener::ahead(clips, 1).unwrap());
        assert_eq!(slices.len(), 3);
        assert!(end.is_err_and(|error| error.to_string().contains("damaged")));
    }
}
