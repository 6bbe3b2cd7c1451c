//! Gathers a recording's speech into passages of at most a window, and cuts them at pauses.

use std::collections::VecDeque;

use latimer_engine_core::Result;

use super::pauses::Pauses;
use super::voice::{SLICE, Slice, Voice, slices, slices_in};
use super::{Clips, Passage, Passages, Progress};
use crate::TranscribeOptions;
use crate::transcription::Job;

/// The longest passage of live audio, in seconds.
const LIVE_LENGTH: f64 = 6.0;
/// A cut is judged by the scores within this many seconds of it.
const REACH: f64 = 0.3;
/// How much more voice a cut at the very end of a full passage may have than one at its start.
/// A window costs the encoder the same however little it holds.
const LATE_BONUS: f32 = 1.0;

pub(crate) struct Cutter {
    job: Job,
    clips: Clips,
    /// The most slices in a passage.
    limit: usize,
    /// Between clips there is none.
    listener: Option<Listener>,
    kept: Vec<Slice>,
    ready: VecDeque<Vec<Slice>>,
}

/// The state that lasts for one clip.
struct Listener {
    voice: Voice,
    pauses: Pauses,
    /// Less than a slice, from `position` on.
    rest: Vec<f32>,
    position: u64,
}

impl Passages for Cutter {
    fn next(&mut self) -> Result<Option<Passage>> {
        Ok(self.next_cut()?.map(|slices| Passage::of(&slices, &self.job.crew)))
    }

    fn is_done(&self) -> bool {
        self.ready.is_empty() && self.listener.is_none() && self.clips.is_last()
    }

    fn progress(&self) -> Progress {
        self.clips.progress()
    }
}

impl Cutter {
    pub(crate) fn new(job: Job, clips: Clips) -> Self {
        let longest = if job.crew.options.live { slices(LIVE_LENGTH) } else { usize::MAX };
        let limit = slices_in(job.crew.window_frames).clamp(2, longest);
        Self { job, clips, limit, listener: None, kept: Vec::new(), ready: VecDeque::new() }
    }

    /// The slices of the next passage.
    pub(super) fn next_cut(&mut self) -> Result<Option<Vec<Slice>>> {
        while self.ready.is_empty() && self.job.is_wanted() {
            let Some(listener) = self.listener.take().or_else(|| self.start_clip()) else { break };
            self.listen(listener)?;
        }
        Ok(self.ready.pop_front())
    }

    fn options(&self) -> &TranscribeOptions {
        &self.job.crew.options
    }

    fn start_clip(&mut self) -> Option<Listener> {
        let position = self.clips.next_clip()?;
        Some(Listener {
            voice: Voice::new(),
            pauses: Pauses::new(self.options()),
            rest: Vec::new(),
            position,
        })
    }

    /// Takes the clip's next samples, and keeps `listener` unless the clip has ended.
    fn listen(&mut self, mut listener: Listener) -> Result<()> {
        let chunk = self.clips.read()?;
        let ended = chunk.is_none();
        let mut samples = std::mem::take(&mut listener.rest);
        samples.extend(chunk.unwrap_or_default());
        listener.rest =
            samples.split_off(if ended { samples.len() } else { samples.len() / SLICE * SLICE });
        for samples in samples.chunks(SLICE) {
            let slice = listener.voice.score(listener.position, samples.to_vec());
            listener.position += SLICE as u64;
            let paused = if self.options().vad {
                listener.pauses.push(slice, &mut self.kept)
            } else {
                self.kept.push(slice);
                false
            };
            self.cut(paused && self.options().live);
        }
        if ended {
            listener.pauses.close(&mut self.kept);
            self.cut(true);
        } else {
            self.listener = Some(listener);
        }
        Ok(())
    }

    /// Makes passages of what is too long for one, and with `flush`, of the rest too.
    fn cut(&mut self, flush: bool) {
        while self.kept.len() > self.limit || (flush && !self.kept.is_empty()) {
            let cut = if self.kept.len() > self.limit { self.quietest() } else { self.kept.len() };
            let slices: Vec<Slice> = self.kept.drain(..cut).collect();
            // A cut can leave padding on its own.
            let &TranscribeOptions { vad, vad_threshold, .. } = self.options();
            if !vad || slices.iter().any(|slice| slice.score >= vad_threshold) {
                self.ready.push_back(slices);
            }
        }
    }

    /// The best place for a cut in the second half of a full passage.
    fn quietest(&self) -> usize {
        let (kept, reach) = (&self.kept, slices(REACH));
        let cost = |cut: usize| {
            let around = &kept[cut.saturating_sub(reach)..kept.len().min(cut + reach)];
            let mean = around.iter().map(|slice| slice.score).sum::<f32>() / around.len() as f32;
            let voice =
                if kept[cut].follows(&kept[cut - 1]) { mean + kept[cut].score / 4.0 } else { 0.0 };
            voice - LATE_BONUS * cut as f32 / self.limit as f32
        };
        let costs = (self.limit / 2..=self.limit).map(|cut| (cost(cut), cut));
        costs.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(self.limit, |(_, cut)| cut)
    }
}
