//! The rules that keep a hypothesis from repeating itself.

use super::Constraint;
use crate::TokenId;
use crate::select::{Penalty, Rules};

/// CTranslate2's two measures against repetition.
#[derive(Clone, Copy, Debug)]
pub struct Repetition {
    /// The factor of a [`Penalty`] on every token so far. One changes nothing.
    pub penalty: f32,
    /// No run of this many tokens may come twice. Zero allows any.
    pub ngram: usize,
}

impl Constraint for Repetition {
    #[inline]
    fn rules(&self, generated: &[TokenId]) -> Rules {
        let penalty = (self.penalty != 1.0).then(|| {
            let mut tokens = generated.to_vec();
            tokens.sort_unstable();
            tokens.dedup();
            Penalty {
                tokens: tokens.into_iter().map(|token| (token, 0.0)).collect(),
                factor: self.penalty,
            }
        });
        let mut rules = Rules { penalty, ..Rules::default() };
        if self.ngram > 0 {
            let completions = generated.windows(self.ngram).filter_map(<[_]>::split_last);
            let banned = completions.filter(|(_, start)| generated.ends_with(start));
            rules.banned.extend(banned.map(|(&last, _)| last..last.plus(1)));
        }
        rules
    }
}
