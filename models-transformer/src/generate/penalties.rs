//! OpenAI's frequency and presence penalties.

use std::collections::BTreeMap;

use latimer_engine_core::TokenId;
use latimer_engine_core::select::{Penalty, Rules};

/// What a logit loses for each time that its token has been generated, and for the first time.
#[derive(Clone, Copy, Debug)]
pub(super) struct CountPenalties {
    pub frequency: f32,
    pub presence: f32,
}

impl CountPenalties {
    /// Adds them to `rules`, whose repetition penalty, if there is one, covers all of `generated`.
    pub(super) fn apply(self, rules: &mut Rules, generated: &[TokenId]) {
        if self.frequency == 0.0 && self.presence == 0.0 {
            return;
        }
        let Penalty { tokens, factor } =
            rules.penalty.take().unwrap_or(Penalty { tokens: Vec::new(), factor: 1.0 });
        let mut counts = BTreeMap::from_iter(tokens.into_iter().map(|(token, _)| (token, 0u32)));
        for &token in generated {
            *counts.entry(token).or_default() += 1;
        }
        let offset = |count| match count {
            0 => 0.0,
            count => self.presence + self.frequency * count as f32,
        };
        let tokens = counts.into_iter().map(|(token, count)| (token, offset(count))).collect();
        rules.penalty = Some(Penalty { tokens, factor });
    }
}
