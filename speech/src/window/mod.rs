//! A stretch of speech that a model takes at once.

mod pauses;
mod pitch;
mod timeline;

use std::ops::Range;
use std::sync::Arc;

pub use pauses::Pause;
pub use timeline::Timeline;

use crate::mel::{FRAME_RATE, HOP};
use crate::vad::{SLICE, Slice, Voiced, deviation};
use crate::{SAMPLE_RATE, Segment};

/// One voiced slice may be a click, and this many in a row are a syllable.
const SYLLABLE: usize = 6;
/// Speech is within 28 dB of the loudest slice among this many on each side.
const AUDIBLE: f32 = 0.04;
const AROUND: usize = 30;

/// Speech that was cut out of a recording at its pauses. Clones share its samples.
///
/// Long pauses are left out, so it has a clock of its own, in seconds from its start.
#[derive(Clone, Debug)]
pub struct Window {
    timeline: Timeline,
    /// In whole hundredths of a second.
    frames: usize,
    slices: Arc<[Slice]>,
    /// The least score of a voiced slice.
    threshold: f32,
}

impl Window {
    /// Joins at least one slice.
    pub(crate) fn new(slices: Vec<Slice>, threshold: f32) -> Self {
        let seconds = |samples: u64| samples as f64 / SAMPLE_RATE;
        let mut timeline = Timeline::starting_at(seconds(slices[0].position));
        for (index, pair) in (1..).zip(slices.windows(2)) {
            if !pair[1].follows(&pair[0]) {
                timeline.jump(seconds(index * SLICE as u64), seconds(pair[1].position));
            }
        }
        let frames = slices.iter().map(|slice| slice.samples.len()).sum::<usize>() / HOP;
        Self { timeline, frames, slices: slices.into(), threshold }
    }

    /// One without samples or scores, for a [sequential](crate::Recognizer::sequential) algorithm.
    /// It starts at the sample `position`, and has `frames` hundredths of a second, all voiced.
    pub fn unscored(position: u64, frames: usize) -> Self {
        let timeline = Timeline::starting_at(position as f64 / SAMPLE_RATE);
        Self { timeline, frames, slices: Arc::default(), threshold: 0.0 }
    }

    /// Its 16 kHz samples.
    pub fn samples(&self) -> Vec<f32> {
        Vec::from_iter(self.slices.iter().map(|slice| &slice.samples[..])).concat()
    }

    /// Those that it has of `time`, which is on the recording's clock.
    pub(crate) fn samples_in(&self, time: Range<f64>) -> Vec<f32> {
        let index = |seconds: f64| {
            let middle = |slice: &Slice| slice.position as f64 + SLICE as f64 / 2.0;
            self.slices.partition_point(|slice| middle(slice) < seconds * SAMPLE_RATE)
        };
        let slices = &self.slices[index(time.start)..index(time.end)];
        slices.iter().flat_map(|slice| &slice.samples).copied().collect()
    }

    /// When it has voice, on the recording's clock.
    pub(crate) fn voiced_times(&self) -> Voiced {
        self.times_of(|index| self.is_voiced(&self.slices[index]))
    }

    /// The same without what is far quieter than the speech around it. The detector's score falls too
    /// slowly to show a short pause.
    pub(crate) fn audible_times(&self) -> Voiced {
        let levels = Vec::from_iter(self.slices.iter().map(|slice| deviation(&slice.samples)));
        self.times_of(|index| {
            let around = &levels[index.saturating_sub(AROUND)..levels.len().min(index + AROUND)];
            let loudest = around.iter().copied().fold(0.0, f32::max);
            self.is_voiced(&self.slices[index]) && levels[index] >= AUDIBLE * loudest
        })
    }

    fn times_of(&self, is_wanted: impl Fn(usize) -> bool) -> Voiced {
        let time = |slice: &Slice| {
            let start = slice.position as f64 / SAMPLE_RATE;
            start..start + slice.samples.len() as f64 / SAMPLE_RATE
        };
        let (wanted, mut times) =
            ((0..self.slices.len()).filter(|&at| is_wanted(at)), Voiced::default());
        times.extend(wanted.map(|index| time(&self.slices[index])));
        times
    }

    /// All of it, on its own clock.
    pub fn time(&self) -> Range<f64> {
        0.0..self.frames as f64 / FRAME_RATE
    }

    /// From its clock to the recording's.
    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    /// A segment that has `text`, and was spoken in `time` on this window's clock.
    pub fn segment(&self, time: Range<f64>, text: impl Into<String>) -> Segment {
        let Range { start, end } = self.timeline.span(time);
        let seek = (self.timeline.span(self.time()).start * FRAME_RATE).round() as usize;
        Segment { start, end, seek, text: text.into(), ..Segment::default() }
    }

    /// The hundredth of a second at which its last syllable ends, unless it is unscored.
    pub fn speech_end(&self) -> Option<usize> {
        let is_voiced = |run: &[Slice]| run.iter().all(|slice| self.is_voiced(slice));
        let syllable = self.slices.windows(SYLLABLE).rposition(is_voiced);
        let end = syllable.map_or(0, |start| (start + SYLLABLE) * SLICE / HOP);
        (!self.slices.is_empty()).then_some(end)
    }
}
