//! Hypothesis bookkeeping for greedy, beam and sampled decoding, shared by every model.
//!
//! A search only makes [selections](crate::select) and reads their results. The logits stay on the
//! device, and the [scheduler](crate::engine) carries both across. Ranking what it finds, by length
//! or by anything else, is left to the model.

mod beam;
mod frontier;
mod repetition;
mod rescoring;

use std::fmt::Debug;
use std::sync::Arc;

pub use beam::{Beam, Guide, Stop};
pub(crate) use frontier::Frontier;
pub use repetition::Repetition;

use crate::select::{Rules, Sampling};
use crate::{Result, TokenId, ensure_request};

/// The most hypotheses that one search keeps alive.
pub const MAX_HYPOTHESES: usize = 1024;

/// How to continue a prompt.
#[derive(Clone, Debug)]
pub struct Search {
    /// How the next tokens are picked.
    pub strategy: Strategy,
    /// What may follow a hypothesis.
    pub constraint: Arc<dyn Constraint>,
    /// The tokens that end a hypothesis.
    pub end_tokens: Vec<TokenId>,
    /// A hypothesis also ends at this many tokens, or when the model runs out of positions.
    pub max_tokens: usize,
    /// How many of the prompt's last tokens every hypothesis starts with, at no cost to its
    /// probability. Fewer than the prompt has, and fewer than `max_tokens`.
    pub forced: usize,
    /// The same seed gives the same samples.
    pub seed: u64,
}

/// How a [`Search`] picks tokens.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Strategy {
    /// Always the best token.
    Greedy,
    /// Keeps the best few hypotheses.
    Beam(Beam),
    /// Draws `count` independent hypotheses.
    Sample { count: usize, sampling: Sampling },
}

/// A model's decoding rules, as a function of what has been generated.
pub trait Constraint: Debug + Send + Sync {
    /// The rules for the token that follows `generated`, the tokens of a hypothesis.
    fn rules(&self, generated: &[TokenId]) -> Rules;

    /// What the bans and the penalty of those rules apply to, in a beam search.
    fn stage(&self) -> Stage {
        Stage::Logits
    }
}

/// The scores that a beam search's rules edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The logits, as in CTranslate2.
    Logits,
    /// The log-probabilities, as in Transformers. A ban leaves the other tokens' as they are.
    LogProbabilities,
    /// The log-probabilities, which are then normalised again.
    Renormalised,
}

/// The same rules at every step.
impl Constraint for Rules {
    fn rules(&self, _: &[TokenId]) -> Rules {
        self.clone()
    }
}

/// The exposed attention weights of one decoder row: for each exposing layer and head in turn,
/// the weight on every key.
pub type AttentionRow = Arc<[f32]>;

/// One continuation of a prompt.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Hypothesis {
    /// The forced and the generated tokens, without the end token.
    pub tokens: Vec<TokenId>,
    /// The end token, unless a limit on length ended the hypothesis.
    pub end: Option<TokenId>,
    /// The sum of the log-probabilities of the generated tokens, the end token included.
    pub log_prob: f32,
    /// If attention was requested: the row that predicted each token, the end token included.
    pub attention: Vec<AttentionRow>,
}

impl Search {
    /// A search with no rules, no forced tokens and a seed of zero.
    pub fn new(strategy: Strategy, end_tokens: Vec<TokenId>, max_tokens: usize) -> Self {
        Self {
            strategy,
            constraint: Arc::new(Rules::default()),
            end_tokens,
            max_tokens,
            forced: 0,
            seed: 0,
        }
    }

    /// Checks that every parameter is in its range, for a prompt of `prompt` tokens.
    pub(crate) fn check(&self, prompt: usize) -> Result<()> {
        let width = self.strategy.width();
        ensure_request!(
            (1..=MAX_HYPOTHESES).contains(&width),
            "a search keeps from 1 to {MAX_HYPOTHESES} hypotheses, not {width}"
        );
        ensure_request!(self.forced < prompt, "a prompt needs a token before the forced ones");
        ensure_request!(
            self.forced < self.max_tokens,
            "a search must be allowed at least one token"
        );
        match &self.strategy {
            Strategy::Sample { sampling, .. }
            | Strategy::Beam(Beam { sampling: Some(sampling), .. }) => sampling.check(),
            Strategy::Greedy | Strategy::Beam(_) => Ok(()),
        }
    }
}

impl Strategy {
    /// The most hypotheses alive at once.
    pub(crate) fn width(&self) -> usize {
        match self {
            Self::Greedy => 1,
            Self::Beam(beam) => beam.size,
            Self::Sample { count, .. } => *count,
        }
    }
}
