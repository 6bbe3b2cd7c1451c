//! Selections, as the `select_tokens` kernel reads them.

use std::collections::HashMap;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use latimer_engine_core::TokenId;
use latimer_engine_core::select::{Choice, Selection};

use super::{Writer, append};
use crate::kernels::NONE;

/// As in `select.hip`, with its `Rules` spelt out.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SelectParams {
    seed: u64,
    penalised: [u32; 2],
    penalty: f32,
    mask: u32,
    banned: [u32; 2],
    timestamp_boundary: u32,
    favoured: u32,
    bias: f32,
    temperature: f32,
    top_k: u32,
    top_p: f32,
    wanted: u32,
    probes: [u32; 2],
    answer: u32,
}

impl Writer<'_> {
    /// Appends them to `words`, and returns their number.
    pub(super) fn selections(&mut self, words: &mut Vec<u32>) -> usize {
        let lists = &mut *self.lists;
        let ids = |token: &TokenId| token.0;
        let mut masks = HashMap::new();
        for (selection, answer) in self.batch.selections.iter().zip(self.results.answers()) {
            let Selection { rules, choice, probes, .. } = selection;
            let mask = rules.mask.as_ref().map(|mask| {
                let upload = || lists.push(mask.words().iter().copied())[0];
                *masks.entry(Arc::as_ptr(mask)).or_insert_with(upload)
            });
            let mut params = SelectParams {
                mask: mask.unwrap_or(NONE),
                banned: lists.push(rules.banned.iter().flat_map(|ban| [ban.start.0, ban.end.0])),
                timestamp_boundary: rules.timestamp_boundary.map_or(0, |token| token.0),
                favoured: rules.bias.map_or(NONE, |bias| bias.token.0),
                bias: rules.bias.map_or(0.0, |bias| bias.weight),
                wanted: (answer.candidates.len() / 2) as u32,
                probes: lists.push(probes.iter().map(ids)),
                answer: answer.candidates.start as u32,
                ..SelectParams::zeroed()
            };
            if let Some(penalty) = &rules.penalty {
                let pairs =
                    penalty.tokens.iter().map(|(token, offset)| [token.0, offset.to_bits()]);
                params.penalised = lists.push(pairs.flatten());
                params.penalty = penalty.factor;
            }
            if let Choice::Sample { sampling, seed } = *choice {
                params.seed = seed;
                params.temperature = sampling.temperature;
                // A top-k beyond 32 bits keeps every token, as none does.
                params.top_k = sampling.top_k.and_then(|k| k.try_into().ok()).unwrap_or(0);
                params.top_p = sampling.top_p.unwrap_or(0.0);
            }
            append(words, &[params]);
        }
        self.batch.selections.len()
    }
}
