//! Which waiting jobs become active.
//!
//! Requests are admitted in order of arrival, and a group counts as one: its *lead*. The group's
//! other jobs are *extras*, which get the room that is left, and are the first to lose it.

use super::Decoder;
use crate::backend::Backend;
use crate::engine::job::{Job, Size};
use crate::engine::limits::Limits;

/// Shares are rounded, and those that were meant to fill a batch must.
const FULL_SHARE: f32 = 1.0001;
/// Beside a request without a group, extras get one part in this many of a batch.
const EXTRAS_SHARE: usize = 8;

impl Decoder {
    pub(super) fn admit(&mut self, backend: &mut dyn Backend, limits: &Limits) {
        if !self.waiting.is_empty() && self.admit_leads(backend, limits) {
            self.admit_extras(backend, limits);
        }
    }

    /// The most sequences in the next step, and the most prompt tokens of its extras. A step's time
    /// grows with its rows, so while a request without a group runs, extras get few of them.
    pub(super) fn step_room(&self, limits: &Limits) -> (usize, usize) {
        let leads = &self.active[..self.leads()];
        if leads.len() == self.active.len() || leads.iter().all(|lead| lead.group.is_some()) {
            return (limits.sequences, limits.prompt_rows);
        }
        let of_extras = limits.sequences.div_ceil(EXTRAS_SHARE);
        (limits.sequences.min(size(leads).sequences + of_extras), of_extras)
    }

    pub(super) fn taken(&self) -> Size {
        size(&self.active)
    }

    /// How many of the active jobs are leads. They come first.
    pub(super) fn leads(&self) -> usize {
        self.active.partition_point(|job| !job.is_extra)
    }

    /// Returns whether only extras still wait.
    fn admit_leads(&mut self, backend: &mut dyn Backend, limits: &Limits) -> bool {
        let (mut leads, mut index) = (self.leads(), 0);
        let (mut of_leads, mut taken) = (size(&self.active[..leads]), self.taken());
        while let Some(job) = self.waiting.get(index) {
            let ahead = &self.active[..leads];
            if job.group.is_some() && ahead.iter().any(|lead| lead.group == job.group) {
                index += 1;
                continue;
            }
            (of_leads, taken) = (job.with(of_leads), job.with(taken));
            let slots = limits.reserves_slots.then(|| Job::reservation(ahead.iter().chain([job])));
            let fits = (self.active.is_empty() || taken.share < FULL_SHARE)
                && (leads == 0
                    || (of_leads.sequences <= limits.sequences
                        && slots.is_none_or(|slots| self.reserve(backend, slots).is_ok())));
            if !fits {
                return false;
            }
            if let Some(mut job) = self.waiting.take(index) {
                job.is_extra = false;
                self.active.insert(leads, job);
                leads += 1;
            }
        }
        true
    }

    /// Takes one from each group in turn. A quarter of a full KV cache is left to later leads.
    fn admit_extras(&mut self, backend: &mut dyn Backend, limits: &Limits) {
        let mut taken = self.taken();
        for turn in 0.. {
            let index = turn % self.waiting.len().max(1);
            let Some(job) = self.waiting.get(index) else { return };
            taken = job.with(taken);
            if taken.sequences > limits.sequences || taken.share >= FULL_SHARE {
                return;
            }
            if limits.reserves_slots {
                let slots = Job::reservation(self.active.iter().chain([job]));
                if self.reserve(backend, slots.saturating_add(slots / 3)).is_err() {
                    return;
                }
            }
            if let Some(mut job) = self.waiting.take(index) {
                job.is_extra = true;
                self.active.push(job);
            }
        }
    }
}

fn size(jobs: &[Job]) -> Size {
    jobs.iter().fold(Size::default(), |taken, job| job.with(taken))
}
