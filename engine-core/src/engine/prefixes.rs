//! The starts of prompts whose keys and values stay in the KV cache, for later prompts to share.

use std::collections::VecDeque;

use super::kv_cache::KvCache;
use super::recurrent::State;
use crate::backend::{Backend, ProgramId};
use crate::{Result, TokenId};

/// Beyond either, those that were used longest ago are forgotten. The latest always stays.
const MAX_PREFIXES: usize = 8;
const MAX_TOKENS: usize = 16_384;

struct Prefix {
    program: ProgramId,
    tokens: Vec<TokenId>,
    slots: Vec<u32>,
    /// The recurrent state after them. A prefix that has one is of use only as a whole.
    state: Option<State>,
    /// How many of the first tokens are a static prompt, which outlasts idle times.
    static_len: usize,
}

/// The latest used comes last.
#[derive(Default)]
pub(super) struct Prefixes(VecDeque<Prefix>);

impl Prefixes {
    /// A table for as much of the start of `tokens` as `program` has computed before, and any
    /// recurrent state at its end.
    pub(super) fn recall(
        &mut self,
        kv_cache: &mut KvCache,
        program: ProgramId,
        tokens: &[TokenId],
    ) -> (Vec<u32>, Option<State>) {
        let shared = |prefix: &Prefix| {
            let pairs = prefix.tokens.iter().zip(tokens);
            let len = pairs.take_while(|(a, b)| a == b && prefix.program == program).count();
            if prefix.state.is_some() && len < prefix.tokens.len() { 0 } else { len }
        };
        let best = self.0.iter().map(shared).zip(0..).max().filter(|&(len, _)| len > 0);
        let Some((len, index)) = best else { return Default::default() };
        let table = kv_cache.fork(&self.0[index].slots[..len]);
        let state = self.0[index].state.clone();
        self.0.make_contiguous()[index..].rotate_left(1);
        (table, state)
    }

    /// Holds on to `slots`, which `program` has filled from `tokens`.
    pub(super) fn keep(
        &mut self,
        kv_cache: &mut KvCache,
        program: ProgramId,
        tokens: &[TokenId],
        (slots, state): (&[u32], Option<State>),
        is_static: bool,
    ) {
        let static_len = if is_static { tokens.len() } else { 0 };
        let covers = |longer: &[TokenId], shorter: &[TokenId]| {
            longer.starts_with(shorter) && (state.is_none() || longer.len() == shorter.len())
        };
        let is_known = |kept: &&mut Prefix| kept.program == program && covers(&kept.tokens, tokens);
        if let Some(kept) = self.0.iter_mut().find(is_known) {
            kept.static_len = kept.static_len.max(static_len);
            return;
        }
        let (outgrown, others): (VecDeque<_>, _) = std::mem::take(&mut self.0)
            .into_iter()
            .partition(|kept| kept.program == program && covers(tokens, &kept.tokens));
        self.0 = others;
        let static_len = outgrown.iter().map(|kept| kept.static_len).fold(static_len, usize::max);
        let (tokens, slots) = (tokens.to_vec(), kv_cache.fork(slots));
        self.0.push_back(Prefix { program, tokens, slots, state, static_len });
        let mut dropped = Vec::from_iter(outgrown.into_iter().map(|prefix| prefix.slots));
        while self.0.len() > MAX_PREFIXES || (self.0.len() > 1 && self.tokens() > MAX_TOKENS) {
            dropped.extend(self.0.pop_front().map(|prefix| prefix.slots));
        }
        kv_cache.release(dropped);
    }

    /// Forgets the one used longest ago, of those that alone hold a slot. False if there is none.
    pub(super) fn evict(&mut self, kv_cache: &mut KvCache) -> bool {
        let frees =
            |prefix: &Prefix| prefix.slots.last().is_some_and(|&it| kv_cache.is_unshared(it));
        let oldest = self.0.iter().position(frees).and_then(|index| self.0.remove(index));
        oldest.map(|prefix| kv_cache.release([prefix.slots])).is_some()
    }

    /// Shrinks a KV cache that nothing else uses to the static prompts, and `most` more tokens of the
    /// latest prefixes. Nothing changes if this fails.
    pub(super) fn compact(
        &mut self,
        kv_cache: &mut KvCache,
        backend: &mut dyn Backend,
        mut most: usize,
    ) -> Result<()> {
        let starts = self.0.iter().rev().map(|prefix| {
            let rest = prefix.slots.len() - prefix.static_len;
            if prefix.state.is_some() && rest > most {
                return &[][..];
            }
            let more = most.min(rest);
            most -= more;
            &prefix.slots[..prefix.static_len + more]
        });
        let tables = kv_cache.compact(backend, &Vec::from_iter(starts))?;
        for (prefix, slots) in self.0.iter_mut().rev().zip(tables) {
            prefix.tokens.truncate(slots.len());
            prefix.slots = slots;
        }
        self.0.retain(|prefix| !prefix.slots.is_empty());
        Ok(())
    }

    pub(super) fn clear(&mut self, kv_cache: &mut KvCache) {
        kv_cache.release(self.0.drain(..).map(|prefix| prefix.slots));
    }

    fn tokens(&self) -> usize {
        self.0.iter().map(|prefix| prefix.tokens.len()).sum()
    }
}
