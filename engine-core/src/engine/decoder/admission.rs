//! Which waiting jobs become active.
//!
//! Each group gets a place for one job, its *lead*, in order of arrival. Its other jobs are *extras*.
//! Those get the room that is left, group by group in turn, and are the first to lose it.

use super::Decoder;
use crate::backend::Backend;
use crate::engine::job::{Job, Size};
use crate::engine::limits::Limits;

/// Shares are rounded, and those that were meant to fill a batch must.
const FULL_SHARE: f32 = 1.0001;
/// Beside a job that is the only one of its group, extras get one part in this many of a batch.
const EXTRAS_SHARE: usize = 8;

impl Decoder {
    pub(super) fn admit(&mut self, backend: &mut dyn Backend, limits: &Limits) {
        if !self.waiting.is_empty() && self.admit_leads(backend, limits) {
            self.admit_extras(backend, limits);
        }
    }

    /// The most sequences in the next step, and the most prompt tokens of its extras. A step's time
    /// grows with its rows, so while a group with one job runs, extras get few of them.
    pub(super) fn step_room(&self, limits: &Limits) -> (usize, usize) {
        let (leads, extras) = self.active.split_at(self.leads());
        let has_more = |lead: &Job| {
            self.waiting.of(lead.group).is_some() || extras.iter().any(|it| it.group == lead.group)
        };
        if extras.is_empty() || leads.iter().all(has_more) {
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
            if ahead.iter().any(|lead| lead.group == job.group) {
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
        while let Some(job) = self.waiting.get(0) {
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
            if let Some(mut job) = self.waiting.take(0) {
                job.is_extra = true;
                self.active.push(job);
            }
        }
    }
}

fn size(jobs: &[Job]) -> Size {
    jobs.iter().fold(Size::default(), |taken, job| job.with(taken))
}
