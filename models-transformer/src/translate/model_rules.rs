//! What a translation may say next under a model's own settings, as Transformers applies them.

use std::sync::Arc;

use latimer_engine_core::TokenId;
use latimer_engine_core::decode::{Constraint, Stage};
use latimer_engine_core::select::{Bias, Rules};

use super::TextRules;
use super::defaults::Defaults;

#[derive(Debug)]
pub(super) struct ModelRules {
    pub rules: TextRules,
    pub defaults: Arc<Defaults>,
    /// The decoder's first token, which counts as generated for the rules against repetition.
    pub start: Option<TokenId>,
    pub source: Vec<TokenId>,
    pub max_length: usize,
    pub stage: Stage,
}

impl Constraint for ModelRules {
    fn rules(&self, generated: &[TokenId]) -> Rules {
        let Defaults { forced_first, forced_last, suppressed_first, source_ngram, .. } =
            &*self.defaults;
        if let Some(token) = forced_last.filter(|_| generated.len() + 1 == self.max_length) {
            return Rules { bias: Some(Bias { token, weight: 1.0 }), ..Rules::default() };
        }
        let seen = [self.start.as_slice(), generated].concat();
        let mut rules = self.rules.rules(&seen);
        let mut ban = |token: &TokenId| rules.banned.push(*token..token.plus(1));
        if generated.len() == usize::from(forced_first.is_some()) {
            suppressed_first.iter().for_each(&mut ban);
        }
        if *source_ngram > 0 {
            let runs = self.source.windows(*source_ngram).filter_map(<[_]>::split_last);
            runs.filter(|(_, start)| seen.ends_with(start)).for_each(|(last, _)| ban(last));
        }
        rules
    }

    fn stage(&self) -> Stage {
        self.stage
    }
}
