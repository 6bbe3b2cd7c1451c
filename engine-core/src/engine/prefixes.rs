//! The starts of prompts whose keys and values stay in the pool, for later prompts to share.

use std::collections::VecDeque;

use super::pool::Pool;
use crate::TokenId;
use crate::backend::ProgramId;

/// Beyond either, those that were used longest ago are forgotten. The latest always stays.
const MAX_PREFIXES: usize = 8;
const MAX_TOKENS: usize = 16_384;

struct Prefix {
    program: ProgramId,
    tokens: Vec<TokenId>,
    slots: Vec<u32>,
}

/// The latest used comes last.
#[derive(Default)]
pub(super) struct Prefixes(VecDeque<Prefix>);

impl Prefixes {
    /// A table for as much of the start of `tokens` as `program` has computed before.
    pub(super) fn recall(
        &mut self,
        pool: &mut Pool,
        program: ProgramId,
        tokens: &[TokenId],
    ) -> Vec<u32> {
        let shared = |prefix: &Prefix| {
            let pairs = prefix.tokens.iter().zip(tokens);
            pairs.take_while(|(a, b)| a == b && prefix.program == program).count()
        };
        let best = self.0.iter().map(shared).zip(0..).max().filter(|&(len, _)| len > 0);
        let Some((len, index)) = best else { return Vec::new() };
        let table = pool.fork(&self.0[index].slots[..len]);
        self.0.make_contiguous()[index..].rotate_left(1);
        table
    }

    /// Holds on to `slots`, which `program` has filled from `tokens`.
    pub(super) fn keep(
        &mut self,
        pool: &mut Pool,
        program: ProgramId,
        tokens: &[TokenId],
        slots: &[u32],
    ) {
        if self.0.iter().any(|kept| kept.program == program && kept.tokens.starts_with(tokens)) {
            return;
        }
        let (outgrown, others): (VecDeque<_>, _) = std::mem::take(&mut self.0)
            .into_iter()
            .partition(|kept| kept.program == program && tokens.starts_with(&kept.tokens));
        self.0 = others;
        self.0.push_back(Prefix { program, tokens: tokens.to_vec(), slots: pool.fork(slots) });
        let mut dropped = Vec::from_iter(outgrown.into_iter().map(|prefix| prefix.slots));
        while self.0.len() > MAX_PREFIXES || (self.0.len() > 1 && self.tokens() > MAX_TOKENS) {
            dropped.extend(self.0.pop_front().map(|prefix| prefix.slots));
        }
        pool.release(dropped);
    }

    pub(super) fn clear(&mut self, pool: &mut Pool) {
        pool.release(self.0.drain(..).map(|prefix| prefix.slots));
    }

    pub(super) fn tokens(&self) -> usize {
        self.0.iter().map(|prefix| prefix.tokens.len()).sum()
    }
}
