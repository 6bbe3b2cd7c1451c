//! Audio that is decoded on its own, and how a recording is cut into such.
//!
//! `clips` passes on the wanted times, `listener` has `voice` score them, `pauses` drops what is
//! not speech unless it is a `faint` word, and `cutter` gathers the rest into passages. Those of live
//! audio wait in a `backlog`. One that is decoded badly is divided into `parts`.

mod backlog;
mod clips;
mod cutter;
mod faint;
mod listener;
mod monitor;
mod parts;
mod pauses;
mod pitch;
mod timeline;
mod voice;

use std::sync::{Arc, LazyLock};

use latimer_engine_core::Result;

pub(crate) use backlog::Backlog;
pub(crate) use clips::{Clips, Progress};
pub(crate) use cutter::Cutter;
pub use monitor::Monitor;
pub(crate) use parts::Pause;
pub(crate) use timeline::Timeline;
use voice::{SLICE, Slice};

use crate::Spectrogram;
use crate::mel::{HOP, SAMPLE_RATE};
use crate::transcription::Crew;

/// One voiced slice may be a click, and this many in a row are a syllable.
const SYLLABLE: usize = 6;

pub(crate) struct Passage {
    pub spectrogram: Spectrogram,
    pub timeline: Timeline,
    /// If it was cut at a pause, the frame at which its speech ends. Otherwise it may be any length.
    pub speech_end: Option<usize>,
    /// Its samples and their scores, if it was cut at a pause.
    slices: Vec<Slice>,
    /// The least score of a voiced slice.
    voiced_from: f32,
}

/// A passage whose features are computed by the thread that first needs them.
pub(crate) type LazyPassage = LazyLock<Passage, Box<dyn FnOnce() -> Passage + Send>>;

/// A recording's passages, in order.
pub(crate) trait Passages {
    /// Reads on until there is one. There are no more once the job is not wanted.
    fn next(&mut self) -> Result<Option<LazyPassage>>;

    /// Whether it is certain that none follows.
    fn is_done(&self) -> bool;

    /// How much has been read, after the last.
    fn progress(&self) -> Progress;
}

impl Passage {
    /// Starts one of any length at `start` seconds, whose features the caller adds.
    pub(crate) fn unscored(start: f64, crew: &Crew) -> Self {
        let (spectrogram, timeline) = (Spectrogram::new(crew.mels), Timeline::starting_at(start));
        Self { spectrogram, timeline, speech_end: None, slices: Vec::new(), voiced_from: 0.0 }
    }

    fn lazily(slices: Vec<Slice>, crew: &Arc<Crew>) -> LazyPassage {
        let crew = Arc::clone(crew);
        LazyLock::new(Box::new(move || Self::of(slices, &crew)))
    }

    /// Joins at least one slice.
    fn of(slices: Vec<Slice>, crew: &Crew) -> Self {
        let seconds = |samples: u64| samples as f64 / SAMPLE_RATE;
        let mut timeline = Timeline::starting_at(seconds(slices[0].position));
        for (index, pair) in (1..).zip(slices.windows(2)) {
            if !pair[1].follows(&pair[0]) {
                timeline.jump(seconds(index * SLICE as u64), seconds(pair[1].position));
            }
        }
        let mut spectrogram = Spectrogram::new(crew.mels);
        spectrogram.push(&Vec::from_iter(slices.iter().flat_map(|slice| &slice.samples).copied()));
        spectrogram.finish();
        let voiced_from = crew.options.vad_threshold;
        let is_voiced = |slice: &Slice| slice.score >= voiced_from;
        let syllable = slices.windows(SYLLABLE).rposition(|run| run.iter().all(is_voiced));
        let speech_end = syllable.map_or(0, |start| (start + SYLLABLE) * SLICE / HOP);
        Self { spectrogram, timeline, speech_end: Some(speech_end), slices, voiced_from }
    }
}
