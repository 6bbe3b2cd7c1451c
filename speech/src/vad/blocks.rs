//! Scores a recording's clips for voice, a block at a time.
//!
//! One detector is too slow to keep a large GPU busy. So unless the audio is live, blocks have a
//! fixed length, and each is a task with a detector of its own. The scores do not depend on how many
//! of those run at once.

use std::ops::RangeInclusive;

use async_channel::{Receiver, Sender};
use async_executor::Task;
use latimer_engine_core::Result;

use super::{Detector, Level, SLICE, Slice};
use crate::audio::{Clips, Progress};
use crate::pool::{Spawner, lost};

/// The slices in a block: 32 seconds, which is enough to cut a window from.
const BLOCK: usize = 2000;
/// A block's detector warms up on this many slices of the block before.
const WARM_UP: usize = 250;

/// Adjacent slices of one clip.
pub(crate) struct Block {
    pub slices: Vec<Slice>,
    pub next: Result<Next>,
}

/// What follows a block.
#[derive(Clone, Copy)]
pub(crate) enum Next {
    SameClip,
    OtherClip,
    End(Progress),
}

/// A track's blocks with their scores, in order.
pub(crate) struct Scores(Mode);

enum Mode {
    Live(Box<(Slicer, Detector)>),
    Parallel { blocks: Receiver<Task<Result<Block>>>, _slicer: Task<Result<()>> },
}

impl Scores {
    /// Gives each slice as soon as it has arrived.
    pub(crate) fn live(clips: Clips) -> Self {
        Self(Mode::Live(Box::new((Slicer::new(clips), Detector::new(Level::default())))))
    }

    /// Scores a block ahead for every two threads of the pool.
    pub(crate) fn parallel(clips: Clips, pool: &Spawner) -> Self {
        let (sender, blocks) = async_channel::bounded(pool.threads.div_ceil(2));
        let _slicer = pool.spawn(score_blocks(Slicer::new(clips), pool.clone(), sender));
        Self(Mode::Parallel { blocks, _slicer })
    }

    /// Must not be called after an error or the end.
    pub(crate) async fn next(&mut self) -> Result<Block> {
        match &mut self.0 {
            Mode::Live(live) => {
                let (slicer, detector) = &mut **live;
                let block = slicer.block(1..=usize::MAX).await.scored(detector);
                if let Ok(Next::OtherClip) = block.next {
                    *detector = Detector::new(Level::default());
                }
                Ok(block)
            }
            Mode::Parallel { blocks, .. } => blocks.recv().await.map_err(|_| lost())?.await,
        }
    }
}

async fn score_blocks(
    mut slicer: Slicer,
    pool: Spawner,
    blocks: Sender<Task<Result<Block>>>,
) -> Result<()> {
    let (mut level, mut tail) = (Level::default(), Vec::<Slice>::new());
    loop {
        let block = slicer.block(BLOCK..=BLOCK).await;
        let (mut detector, warm_up) = (Detector::new(level), std::mem::take(&mut tail));
        if let Ok(Next::SameClip) = block.next {
            let (early, late) = block.slices.split_at(BLOCK - WARM_UP);
            warm_up.iter().chain(early).for_each(|slice| level.follow(&slice.samples));
            tail = late.to_vec();
        } else {
            level = Level::default();
        }
        let is_last = matches!(block.next, Ok(Next::End(_)) | Err(_));
        let scored = pool.spawn(async move {
            warm_up.iter().for_each(|slice| _ = detector.score(&slice.samples));
            Ok(block.scored(&mut detector))
        });
        if blocks.send(scored).await.is_err() || is_last {
            return Ok(());
        }
    }
}

impl Block {
    fn scored(mut self, detector: &mut Detector) -> Self {
        self.slices.iter_mut().for_each(|slice| slice.score = detector.score(&slice.samples));
        self
    }
}

/// Cuts clips into slices, which have no scores yet.
struct Slicer {
    clips: Clips,
    /// That of the next slice. Between clips there is none.
    position: Option<u64>,
    /// What has been read, of which the first `taken` samples are in slices already.
    samples: Vec<f32>,
    taken: usize,
}

impl Slicer {
    fn new(clips: Clips) -> Self {
        Self { clips, position: None, samples: Vec::new(), taken: 0 }
    }

    /// Has fewer slices than `count` only if the clip ends or cannot be read.
    async fn block(&mut self, count: RangeInclusive<usize>) -> Block {
        let mut slices = Vec::new();
        let Some(start) = self.position.take().or_else(|| self.clips.next_clip()) else {
            return Block { slices, next: Ok(Next::End(self.clips.progress())) };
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
            match self.clips.read().await {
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
        Block { slices, next }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use futures_lite::future::block_on;
    use latimer_engine_core::Error;

    use super::*;
    use crate::pool::ThreadPool;

    /// A minute and a half of speech, at a level that falls and rises.
    fn speech() -> Vec<f32> {
        let reader = latimer_audio::Reader::open("../samples/speech.flac".as_ref()).unwrap();
        let sample = Vec::from_iter(reader.flat_map(Result::unwrap));
        let gain = |index: u32| 0.55 + 0.45 * (index as f32 / 1e5).cos();
        (0..1_440_100).zip(sample.iter().cycle()).map(|(index, x)| gain(index) * x).collect()
    }

    fn clips(samples: &[f32], chunk: usize, wanted: &[Range<f64>]) -> Clips {
        let chunks = Vec::from_iter(samples.chunks(chunk).map(|chunk| Ok(chunk.to_vec())));
        Clips::of(chunks, wanted)
    }

    fn in_parallel(clips: Clips, threads: usize) -> (Vec<Slice>, Result<Progress>) {
        let pool = ThreadPool::new(threads).unwrap();
        all_of(Scores::parallel(clips, &pool.spawner))
    }

    fn all_of(mut scores: Scores) -> (Vec<Slice>, Result<Progress>) {
        let mut all = Vec::new();
        loop {
            let Block { slices, next } = block_on(scores.next()).unwrap();
            all.extend(slices);
            match next {
                Ok(Next::End(progress)) => return (all, Ok(progress)),
                Err(error) => return (all, Err(error)),
                Ok(_) => {}
            }
        }
    }

    #[test]
    fn blocks_are_scored_much_as_by_one_detector() {
        let samples = speech();
        let (whole, _) = all_of(Scores::live(clips(&samples, 1000, &[])));
        let (taken, _) = in_parallel(clips(&samples, 1000, &[]), 4);
        assert_eq!(whole.len(), taken.len());
        let differences = whole.iter().zip(&taken).map(|(a, b)| (a.score - b.score).abs());
        let worst = differences.fold(0.0, f32::max);
        assert!(worst < 0.05, "{worst}");
    }

    #[test]
    fn slices_hold_the_clips_and_score_the_same_however_they_are_read() {
        let (samples, wanted) = (speech(), [1.0..65.0, 70.0..100.0]);
        let read = |chunk, threads| {
            let (slices, end) = in_parallel(clips(&samples, chunk, &wanted), threads);
            assert!(end.unwrap().ended);
            for slice in &slices {
                assert!(samples[slice.position as usize..].starts_with(&slice.samples));
            }
            let count: usize = slices.iter().map(|slice| slice.samples.len()).sum();
            assert_eq!(count, 64 * 16_000 + samples.len() - 70 * 16_000);
            Vec::from_iter(slices.iter().map(|slice| slice.score))
        };
        assert_eq!(read(333, 1), read(samples.len(), 8));
    }

    #[test]
    fn what_precedes_an_error_is_kept() {
        let chunks = [Ok(vec![0.1; 3 * SLICE]), Err(Error::Compute("damaged".into()))];
        let clips = Clips::of(chunks.into(), &[]);
        let (slices, end) = in_parallel(clips, 1);
        assert_eq!(slices.len(), 3);
        assert!(end.is_err_and(|error| error.to_string().contains("damaged")));
    }
}
