//! How a job steps back when memory runs out, and how many slots it should be given.

use std::collections::HashSet;

use super::Job;
use crate::decode::Frontier;
use crate::engine::Decoded;
use crate::engine::kv_cache::KvCache;

/// The fewest new tokens that slots are reserved for. Most texts end long before their limit.
const RESERVED_TOKENS: usize = 256;

impl Job {
    /// Undoes [`begin`](Self::begin), for a step that could not run.
    pub(in crate::engine) fn withdraw(&mut self, kv_cache: &mut KvCache) {
        (self.feeding.end, self.part) = (self.feeding.start, None);
        self.tables.iter_mut().for_each(|table| kv_cache.cut(table, self.feeding.end));
        self.drafted.clear();
        self.states.coming.clear();
        if let Some(frontier) = &mut self.frontier {
            frontier.roll_back();
        }
    }

    /// Gives back the job's slots. A single hypothesis will have its tokens fed again as a prompt,
    /// and any other search will start over.
    pub(in crate::engine) fn preempt(&mut self, kv_cache: &mut KvCache, vocabulary: usize) {
        kv_cache.release(std::mem::replace(&mut self.tables, vec![Vec::new()]));
        (self.feeding, self.states) = Default::default();
        self.drafted.clear();
        match &self.frontier {
            Some(frontier) if self.resumes && frontier.generated().is_empty() => {}
            Some(frontier) if self.resumes => {
                self.prompt = [&self.given, frontier.generated()].concat().into();
            }
            _ => {
                let restart = |search| Frontier::new(search, &self.given, vocabulary);
                self.frontier = self.search.clone().map(restart);
                self.result = Ok(Decoded::default());
            }
        }
    }

    /// The positions that it has computed.
    pub(in crate::engine) fn position(&self) -> usize {
        self.feeding.end
    }

    /// The slots without which it cannot get past its prompt.
    pub(in crate::engine) fn prompt_slots(&self) -> usize {
        self.prompt.len()
    }

    /// The slots to reserve for running `jobs` together, with a shared prompt counted once.
    pub(in crate::engine) fn reservation<'a>(jobs: impl Iterator<Item = &'a Self>) -> usize {
        let mut prompts = HashSet::new();
        let slots = jobs.map(|job| {
            let shared = if prompts.insert(job.given.as_ptr()) { 0 } else { job.kept };
            (job.given.len() - shared).saturating_add(job.search_slots())
        });
        slots.fold(0, usize::saturating_add).min(u32::MAX as usize)
    }

    /// A search that would start over gets all that it can need. One that resumes gets twice what
    /// it has, so that it is preempted only a few times however long it grows.
    fn search_slots(&self) -> usize {
        let most = self.search.as_ref().map_or(0, |search| search.max_tokens - search.forced);
        let generated = self.feeding.end.max(self.prompt.len()) - self.given.len();
        match self.resumes {
            true => most.min(2 * generated + RESERVED_TOKENS),
            false => most.saturating_mul(self.width()),
        }
    }
}
