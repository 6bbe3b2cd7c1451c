//! Where a window has voice, and how it divides into shorter ones. Times are in seconds, on the
//! window's clock.

use std::iter::once;
use std::ops::Range;

use super::{SYLLABLE, Window};
use crate::SAMPLE_RATE;
use crate::vad::{SLICE, SLICE_SECONDS, Slice};

/// A shorter pause may lie inside a word.
const SHORTEST_PAUSE: f64 = 0.12;
/// Pauses that are longer than this count as equal.
const LONG_PAUSE: f64 = 4.0;
/// The most slices of a pause that go to the part after it. The model takes its speech to start
/// at once.
const LEAD_IN: usize = 25;
/// The least voice in a part: a short word's.
const LEAST_VOICE: f64 = 0.15;
/// A longer stretch without a pause is divided where this many slices have least voice.
const LONGEST_UNDIVIDED: f64 = 6.0;
const DIP: usize = 12;

/// A place for a cut.
#[derive(Clone, Copy, Debug)]
pub struct Pause {
    /// The index of the slice after the cut.
    pub(crate) cut: usize,
    /// Its seconds in the recording, with those that were left out.
    pub length: f64,
}

impl Window {
    /// How much of `time` is voiced. In a window that was not scored, all is.
    pub fn voiced(&self, time: Range<f64>) -> f64 {
        if self.slices.is_empty() {
            return (time.end.min(self.time().end) - time.start).max(0.0);
        }
        self.voiced_in(self.indices(time))
    }

    /// The end of the last syllable before `time`, and the start of the first after it.
    pub fn pause_around(&self, time: f64) -> Range<f64> {
        let (before, after) = self.slices.split_at(self.indices(0.0..time).end);
        let is_voiced = |run: &[Slice]| run.iter().all(|slice| self.is_voiced(slice));
        let start = before.windows(SYLLABLE).rposition(is_voiced).map(|start| start + SYLLABLE);
        let end = after.windows(SYLLABLE).position(is_voiced).map(|start| before.len() + start);
        let seconds = |index: Option<usize>| index.map_or(time, |at| at as f64 * SLICE_SECONDS);
        seconds(start)..seconds(end)
    }

    /// Where `time` is best divided: at the pauses that are at least half as long as its longest.
    pub fn divisions(&self, time: Range<f64>) -> Vec<Pause> {
        let mut pauses = self.longest_pauses(time.clone(), SHORTEST_PAUSE, LEAST_VOICE);
        let longest = pauses.iter().map(|pause| pause.length).fold(0.0, f64::max);
        pauses.retain(|pause| pause.length >= longest.min(LONG_PAUSE) / 2.0);
        if pauses.is_empty() && self.voiced(time.clone()) > LONGEST_UNDIVIDED {
            pauses.extend(self.dip(self.indices(time)));
        }
        pauses
    }

    /// The pauses in `time` that last `shortest` or more, in order. Of two with less than
    /// `least_voice` between them, only the longer counts.
    pub fn longest_pauses(&self, time: Range<f64>, shortest: f64, least_voice: f64) -> Vec<Pause> {
        let whole = self.indices(time);
        let mut candidates = self.pauses(whole.clone());
        candidates.retain(|pause| pause.length >= shortest);
        candidates.sort_by(|a, b| b.length.total_cmp(&a.length));
        let mut chosen = Vec::<Pause>::new();
        for pause in candidates {
            let place = chosen.partition_point(|other| other.cut < pause.cut);
            let start = chosen[..place].last().map_or(whole.start, |before| before.cut);
            let end = chosen.get(place).map_or(whole.end, |after| after.cut);
            if self.voiced_in(start..pause.cut).min(self.voiced_in(pause.cut..end)) >= least_voice {
                chosen.insert(place, pause);
            }
        }
        chosen
    }

    /// The windows that `time` makes when it is cut at `pauses`, which are in order.
    pub fn parts(&self, time: Range<f64>, pauses: &[Pause]) -> Vec<Self> {
        let (whole, cuts) = (self.indices(time), pauses.iter().map(|pause| pause.cut));
        let bounds = once(whole.start).chain(cuts.clone()).zip(cuts.chain([whole.end]));
        (bounds.filter(|(start, end)| start < end))
            .map(|(start, end)| Self::new(self.slices[start..end].to_vec(), self.threshold))
            .collect()
    }

    /// Every gap between two syllables of the slices at `indices`.
    fn pauses(&self, indices: Range<usize>) -> Vec<Pause> {
        let (mut pauses, mut start, mut last_end) = (Vec::new(), indices.start, None);
        let alike = |a: &Slice, b: &Slice| self.is_voiced(a) == self.is_voiced(b) && b.follows(a);
        for run in self.slices[indices].chunk_by(alike) {
            if self.is_voiced(&run[0]) && run.len() >= SYLLABLE {
                pauses.extend(last_end.map(|end| self.pause(end..start)));
                last_end = Some(start + run.len());
            }
            start += run.len();
        }
        pauses
    }

    /// It is cut where time was dropped, if any was. Slices lie on both sides of `gap`.
    fn pause(&self, gap: Range<usize>) -> Pause {
        let slices = &self.slices;
        let jump = (gap.start..=gap.end).find(|&index| !slices[index].follows(&slices[index - 1]));
        let samples = slices[gap.end].position - slices[gap.start - 1].position - SLICE as u64;
        Pause {
            cut: jump.unwrap_or(gap.end - LEAD_IN.min(gap.len() / 2)),
            length: samples as f64 / SAMPLE_RATE,
        }
    }

    /// The moment with least voice in the middle half of `indices`.
    fn dip(&self, indices: Range<usize>) -> Option<Pause> {
        let middle = indices.start + indices.len() / 4..indices.end - indices.len() / 4;
        let voice = |run: &[Slice]| run.iter().map(|slice| slice.score).sum::<f32>();
        let runs = (middle.start + DIP / 2..).zip(self.slices[middle].windows(DIP).map(voice));
        runs.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(cut, _)| Pause { cut, length: 0.0 })
    }

    /// Of the slices that lie wholly in `time`. The window's last may reach past its last frame.
    pub(super) fn indices(&self, time: Range<f64>) -> Range<usize> {
        let count = self.slices.len();
        let is_to_end = time.end >= self.time().end;
        let end = if is_to_end { count } else { count.min((time.end / SLICE_SECONDS) as usize) };
        end.min((time.start / SLICE_SECONDS).ceil() as usize)..end
    }

    fn voiced_in(&self, indices: Range<usize>) -> f64 {
        let voiced = self.slices[indices].iter().filter(|slice| self.is_voiced(slice));
        voiced.count() as f64 * SLICE_SECONDS
    }

    pub(super) fn is_voiced(&self, slice: &Slice) -> bool {
        slice.score >= self.threshold
    }
}
