//! What a translation or a continuation may say next.

use std::sync::Arc;

use latimer_engine_core::decode::{Constraint, Repetition};
use latimer_engine_core::select::Rules;
use latimer_engine_core::{TokenId, TokenMask};

#[derive(Clone, Debug)]
pub(crate) struct TextRules {
    /// What the vocabulary map leaves out.
    pub mask: Option<Arc<TokenMask>>,
    /// Runs of tokens that may not be completed. None is empty.
    pub suppressed: Vec<Vec<TokenId>>,
    pub end_tokens: Vec<TokenId>,
    pub min_length: usize,
    pub repetition: Repetition,
}

impl Constraint for TextRules {
    fn rules(&self, generated: &[TokenId]) -> Rules {
        let too_early = self.end_tokens.iter().filter(|_| generated.len() < self.min_length);
        let completions = self
            .suppressed
            .iter()
            .filter_map(|run| run.split_last())
            .filter(|(_, start)| generated.ends_with(start));
        let banned = too_early.chain(completions.map(|(last, _)| last));

        let mut rules = self.repetition.rules(generated);
        rules.banned.extend(banned.map(|&token| token..token.plus(1)));
        Rules { mask: self.mask.clone(), ..rules }
    }
}
