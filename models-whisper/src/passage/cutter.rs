//! Gathers a recording's speech into passages of at most a window, and cuts them at pauses.

use std::collections::VecDeque;

use latimer_engine_core::Result;

use super::faint::Faint;
use super::listener::{Listener, Next, Take};
use super::pauses::Pauses;
use super::voice::{Slice, slices, slices_in};
use super::{Clips, LazyPassage, Passage, Passages, Progress};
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
    listener: Listener,
    /// What follows the last take.
    next: Result<Next>,
    pauses: Pauses,
    faint: Faint,
    /// The most slices in a passage.
    limit: usize,
    kept: Vec<Slice>,
    ready: VecDeque<Vec<Slice>>,
}

impl Passages for Cutter {
    fn next(&mut self) -> Result<Option<LazyPassage>> {
        Ok(self.next_cut()?.map(|slices| Passage::lazily(slices, &self.job.crew)))
    }

    fn is_done(&self) -> bool {
        self.ready.is_empty() && matches!(self.next, Ok(Next::End(_)))
    }

    fn progress(&self) -> Progress {
        if let Ok(Next::End(progress)) = self.next { progress } else { Progress::default() }
    }
}

impl Cutter {
    pub(crate) fn new(job: Job, clips: Clips) -> Result<Self> {
        let (listener, longest) = if job.crew.options.live {
            (Listener::live(clips), slices(LIVE_LENGTH))
        } else {
            (Listener::ahead(clips, job.crew.size)?, usize::MAX)
        };
        Ok(Self {
            listener,
            next: Ok(Next::SameClip),
            pauses: Pauses::new(&job.crew.options),
            faint: Faint::new(&job.crew),
            limit: slices_in(job.crew.window_frames).clamp(2, longest),
            kept: Vec::new(),
            ready: VecDeque::new(),
            job,
        })
    }

    /// The slices of the next passage.
    pub(super) fn next_cut(&mut self) -> Result<Option<Vec<Slice>>> {
        while self.ready.is_empty() && self.job.is_wanted() {
            if let Next::End(_) = self.next.clone()? {
                break;
            }
            self.listen();
        }
        Ok(self.ready.pop_front())
    }

    fn options(&self) -> &TranscribeOptions {
        &self.job.crew.options
    }

    fn listen(&mut self) {
        let Take { slices, next } = self.listener.next();
        self.faint.add(&slices);
        for slice in slices {
            let paused = if self.options().vad {
                self.pauses.push(slice, &mut self.kept)
            } else {
                self.kept.push(slice);
                false
            };
            self.cut(paused && self.options().live);
        }
        if let Ok(Next::OtherClip | Next::End(_)) = next {
            self.pauses.close(&mut self.kept);
            self.pauses = Pauses::new(self.options());
            self.cut(true);
        }
        if let Ok(Next::End(_)) = next {
            self.kept = self.faint.word(&self.job.crew);
            self.cut(true);
        }
        self.next = next;
    }

    /// Makes passages of what is too long for one, and with `flush`, of the rest too.
    fn cut(&mut self, flush: bool) {
        while self.kept.len() > self.limit || (flush && !self.kept.is_empty()) {
            let cut = if self.kept.len() > self.limit { self.quietest() } else { self.kept.len() };
            let slices: Vec<Slice> = self.kept.drain(..cut).collect();
            // A cut can leave padding on its own.
            let &TranscribeOptions { vad, vad_threshold, .. } = self.options();
            if !vad || slices.iter().any(|slice| slice.score >= vad_threshold) {
                self.faint.forget();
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
