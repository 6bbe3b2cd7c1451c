//! Reads the wanted times of a recording.

use std::ops::Range;
use std::vec;

use latimer_engine_core::{Error, Result};

use super::Samples;
use crate::SAMPLE_RATE;

/// How much of a recording has been read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Progress {
    pub seconds: f64,
    /// Whether that is all of it.
    pub ended: bool,
}

/// The wanted times of one track. Positions count samples from the start of the recording.
#[derive(Debug)]
pub struct Clips {
    samples: Samples,
    clips: vec::IntoIter<Range<u64>>,
    current: Range<u64>,
    /// What has been read and not passed on, from `position`.
    unread: Vec<f32>,
    position: u64,
    ended: bool,
}

impl Clips {
    /// With no `clips`, the whole recording is one.
    pub(crate) fn new(samples: Samples, clips: &[Range<f64>]) -> Self {
        let position = |seconds: f64| (seconds * SAMPLE_RATE).round() as u64;
        let mut clips: Vec<_> =
            clips.iter().map(|clip| position(clip.start)..position(clip.end)).collect();
        if clips.is_empty() {
            clips.push(0..u64::MAX);
        }
        Self {
            samples,
            clips: clips.into_iter(),
            current: 0..0,
            unread: Vec::new(),
            position: 0,
            ended: false,
        }
    }

    /// Moves on to the next clip, and gives its position.
    pub fn next_clip(&mut self) -> Option<u64> {
        self.current = self.clips.next().filter(|_| !self.ended)?;
        Some(self.current.start)
    }

    /// The current clip's next samples, until it ends.
    pub async fn read(&mut self) -> Result<Option<Vec<f32>>> {
        while !self.ended && self.position < self.current.end {
            if self.unread.is_empty() {
                let lost = |_| Error::Compute("the recording's reader has stopped".into());
                self.unread = self.samples.recv().await.map_err(lost)??;
                self.ended = self.unread.is_empty();
            }
            let wanted = self.position >= self.current.start;
            let until = if wanted { self.current.end } else { self.current.start };
            let count = (until - self.position).min(self.unread.len() as u64);
            let rest = self.unread.split_off(count as usize);
            let taken = std::mem::replace(&mut self.unread, rest);
            self.position += count;
            if wanted && count > 0 {
                return Ok(Some(taken));
            }
        }
        Ok(None)
    }

    /// Whether nothing can follow the current clip.
    pub(crate) fn is_last(&self) -> bool {
        self.ended || self.clips.len() == 0
    }

    pub(crate) fn progress(&self) -> Progress {
        Progress { seconds: self.position as f64 / SAMPLE_RATE, ended: self.ended }
    }
}

#[cfg(test)]
mod tests {
    use futures_lite::future::block_on;

    use super::*;

    impl Clips {
        /// Reads `chunks`, and then ends.
        pub(crate) fn of(chunks: Vec<Result<Vec<f32>>>, clips: &[Range<f64>]) -> Self {
            let (sender, samples) = async_channel::unbounded();
            chunks.into_iter().chain([Ok(Vec::new())]).for_each(|it| sender.try_send(it).unwrap());
            Self::new(samples, clips)
        }
    }

    #[test]
    fn clips_are_exact_whatever_the_chunks_and_stop_with_the_recording() {
        let seconds =
            |samples: Range<u32>| f64::from(samples.start) / 16e3..f64::from(samples.end) / 16e3;
        for size in [1, 4, 30] {
            let all: Vec<f32> = (0..30u8).map(f32::from).collect();
            let chunks: Vec<_> = all.chunks(size).map(|chunk| Ok(chunk.to_vec())).collect();
            let wanted = [2..5, 5..6, 27..40, 50..60].map(seconds);
            let (mut clips, mut found) = (Clips::of(chunks, &wanted), Vec::new());
            while let Some(start) = clips.next_clip() {
                found.push((
                    start,
                    Vec::from_iter(
                        std::iter::from_fn(|| block_on(clips.read()).unwrap()).flatten(),
                    ),
                ));
            }
            assert_eq!(
                found,
                [(2, vec![2.0, 3.0, 4.0]), (5, vec![5.0]), (27, vec![27.0, 28.0, 29.0])]
            );
        }
    }
}
