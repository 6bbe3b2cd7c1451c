//! What the decoder does when memory runs out, and what it gives back when it is idle.
//!
//! A step that finds no room is withdrawn, which loses no work. If its activations did not fit, the
//! next is smaller. If the KV cache is full, cached prefixes and then the youngest jobs give up
//! their slots. A job that does not fit even so is *stuck*: it runs with the device to itself until
//! it gets further, and fails if it cannot.

use super::Decoder;
use crate::backend::Backend;
use crate::engine::job::Job;
use crate::engine::limits::{Limits, failed_alone, halve};
use crate::{Error, Result};

/// The steps after a KV cache could not grow during which it is not tried again.
const GROWTH_PAUSE: u64 = 256;

/// A step that found no room.
pub(super) struct Shortage {
    pub error: Error,
    /// Whether it lacked slots, rather than room to run in.
    pub of_slots: bool,
    pub prompt_rows: usize,
    pub sequences: usize,
    pub jobs: usize,
    /// The index of the first of those among the active ones.
    pub first: usize,
}

pub(super) struct Stuck {
    /// Until it has its KV cache. It is then the only active one.
    job: Option<Job>,
    /// The position that it has to get past.
    position: usize,
    /// The slots that it is known to need, and how many more to ask for.
    slots: usize,
    spare: usize,
}

impl Decoder {
    pub(in crate::engine) fn is_stuck(&self) -> bool {
        self.stuck.is_some()
    }

    /// Makes the KV cache hold `slots`. Growing is paused after a failure, except for a lone job.
    pub(super) fn reserve(&mut self, backend: &mut dyn Backend, slots: usize) -> Result<()> {
        if slots <= self.kv_cache.capacity() {
            return Ok(());
        }
        let is_for_lone_job = self.active.len() == 1 && slots == self.kv_cache.needed();
        if self.steps < self.grows_from && !is_for_lone_job {
            return Err(Error::OutOfMemory("the KV cache is full".into()));
        }
        let outcome = self.kv_cache.reserve(backend, slots);
        outcome.inspect_err(|_| self.grows_from = self.steps + GROWTH_PAUSE)
    }

    /// Changes one thing so that the next step may fit. No step is running.
    pub(super) fn relieve(&mut self, shortage: Shortage, limits: &mut Limits) {
        let Shortage { of_slots, prompt_rows, sequences, jobs, .. } = shortage;
        limits.reserves_slots |= of_slots;
        if !of_slots && prompt_rows > 1 && (prompt_rows >= sequences || jobs == 1) {
            limits.prompt_rows = halve(prompt_rows, "prompt tokens");
        } else if !of_slots && jobs > 1 {
            limits.sequences = halve(sequences, "hypotheses");
        } else if limits.free_rows > 1 {
            limits.free_rows = 1;
        } else if of_slots && self.prefixes.evict(&mut self.kv_cache) {
            tracing::debug!("the KV cache is full; a cached prompt is forgotten");
        } else if of_slots && self.active.len() > 1 {
            tracing::debug!("the KV cache is full; a request waits for others to finish");
            self.preempt_from(self.active.len() - 1);
        } else {
            self.isolate(shortage, limits);
        }
    }

    /// Sends the active jobs from `index` on back to the queue, but for those in a running step.
    pub(super) fn preempt_from(&mut self, index: usize) {
        let victims = Vec::from_iter(self.active.extract_if(index.., |job| job.part.is_none()));
        for mut job in victims.into_iter().rev() {
            job.preempt(&mut self.kv_cache, self.vocabulary);
            self.waiting.push_front(job.group, job);
        }
    }

    /// Gives a stuck job a KV cache of its own size, now that the device is exclusively its.
    pub(super) fn start_stuck_job(&mut self, backend: &mut dyn Backend) {
        let Some(Stuck { job, slots, spare, .. }) = &mut self.stuck else { return };
        if let Some(mut job) = job.take() {
            self.states.iter_mut().for_each(|states| states.trim(backend));
            if let Err(error) = self.kv_cache.replace(backend, *slots, *spare) {
                job.fail(failed_alone(error));
            }
            job.is_extra = false;
            self.active.push(job);
        }
    }

    /// Ends the stuck job's privilege once it has got further, or has ended.
    pub(super) fn review_stuck_job(&mut self) {
        self.stuck.take_if(|stuck| {
            stuck.job.is_none() && self.active.iter().all(|job| job.position() > stuck.position)
        });
    }

    /// Frees states and shrinks the KV cache while no job is active, keeping the latest prefixes if it `may_keep` any.
    pub(in crate::engine) fn trim(&mut self, backend: &mut dyn Backend, may_keep: bool) {
        (self.grows_from, self.selections) = (0, Vec::new());
        if self.states.is_some() && !may_keep {
            self.prefixes.clear(&mut self.kv_cache);
        }
        self.shrink_kv_cache(backend, may_keep);
        self.states.iter_mut().for_each(|states| states.trim(backend));
    }

    fn shrink_kv_cache(&mut self, backend: &mut dyn Backend, may_keep: bool) {
        if !self.kv_cache.has_grown() {
            return;
        }
        if may_keep {
            match self.prefixes.compact(&mut self.kv_cache, backend, self.idle_tokens) {
                Err(Error::OutOfMemory(_)) => {}
                // A backend that cannot move slots keeps its KV cache for the prefixes' sake.
                _ => return,
            }
        }
        self.prefixes.clear(&mut self.kv_cache);
        // With no slots to keep, this cannot fail.
        let _ = self.kv_cache.compact(backend, &[]);
    }

    /// Sets aside a job that did not fit in a step of its own, or fails it if nothing is left to try.
    fn isolate(&mut self, shortage: Shortage, limits: &Limits) {
        let mut job = self.active.remove(shortage.first);
        self.preempt_from(0);
        self.prefixes.clear(&mut self.kv_cache);
        let (capacity, for_step) = (self.kv_cache.capacity(), self.kv_cache.used() + job.width());
        let earlier = self.stuck.take().map_or((0, 0), |stuck| (stuck.position, stuck.slots));
        let position = job.position().max(earlier.0);
        job.preempt(&mut self.kv_cache, self.vocabulary);

        let slots = if shortage.of_slots { capacity + 1 } else { for_step };
        let slots = slots.max(job.prompt_slots()).max(earlier.1);
        let spare = if shortage.of_slots || !limits.is_exclusive {
            slots.min(Job::reservation([&job].into_iter()).saturating_sub(slots))
        } else if capacity > slots {
            // The KV cache's unused slots may be the room that the step lacks.
            (capacity - slots) / 4
        } else {
            job.fail(failed_alone(shortage.error));
            return job.retire(&mut self.kv_cache);
        };
        self.stuck = Some(Stuck { job: Some(job), position, slots, spare });
    }
}
