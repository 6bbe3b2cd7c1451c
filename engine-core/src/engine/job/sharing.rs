//! How a job starts from a prefix that others have computed, and leaves its own to them.

use super::Job;
use crate::TokenId;
use crate::engine::kv_cache::KvCache;
use crate::engine::prefixes::Prefixes;

impl Job {
    /// The start of its prompt that it shares with others, if it has fed nothing yet.
    pub(in crate::engine) fn wanted_prefix(&self) -> Option<&[TokenId]> {
        (self.kept > 0 && self.feeding.end == 0).then(|| &self.prompt[..self.kept])
    }

    /// The same, while the current step feeds some of it. The last token is always fed.
    pub(in crate::engine) fn coming_prefix(&self) -> Option<&[TokenId]> {
        (self.feeding.start < self.kept.min(self.prompt.len() - 1))
            .then(|| &self.prompt[..self.kept])
    }

    /// Skips what others have computed of its prompt.
    pub(in crate::engine) fn catch_up(&mut self, kv_cache: &mut KvCache, prefixes: &mut Prefixes) {
        let (table, state) =
            prefixes.recall(kv_cache, self.program, &self.prompt[..self.prompt.len() - 1]);
        (self.tables[0], self.states.reached) = (table, Vec::from_iter(state));
        self.feeding = 0..self.tables[0].len();
    }

    /// Leaves its prefix to others, if the step that has just run completed it.
    pub(in crate::engine) fn share_prefix(&self, kv_cache: &mut KvCache, prefixes: &mut Prefixes) {
        if self.feeding.start < self.kept && self.kept <= self.feeding.end {
            let (tokens, slots) = (&self.prompt[..self.kept], &self.tables[0][..self.kept]);
            let state = self.states.coming.first().cloned();
            prefixes.keep(kv_cache, self.program, tokens, (slots, state), self.keeps_static);
        }
    }
}
