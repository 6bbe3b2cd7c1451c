//! What the `Select` op is asked about one row of logits, and what it answers.
//!
//! Decoding rules are data, so a backend applies them where the logits are and returns a few
//! numbers instead of the whole row. A GPU answers millions of these a second, so the usual ones
//! allocate nothing.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::{Result, TokenId, TokenMask, ensure_request};

/// What to choose from one row of logits, and under which rules.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The row of the batch's input to predict from. Several selections may share a row.
    pub row: usize,
    /// How the row's logits become a distribution.
    pub rules: Rules,
    /// Which candidates to return from that distribution.
    pub choice: Choice,
    /// Tokens whose log-probability under that distribution is returned too.
    pub probes: Vec<TokenId>,
}

/// Edits to a row of logits, applied in the order of these fields.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// Discourages tokens, typically those already produced.
    pub penalty: Option<Penalty>,
    /// Bans a fixed set of tokens.
    pub mask: Option<Arc<TokenMask>>,
    /// Bans ranges of tokens. They may overlap, be empty, or reach past the vocabulary.
    pub banned: SmallVec<[Range<TokenId>; 2]>,
    /// Bans every token below this one if those from it upwards are, together, more probable
    /// than the best one below it. This is how Whisper decides that a timestamp is due.
    pub timestamp_boundary: Option<TokenId>,
    /// Moves probability to one token, after the softmax.
    pub bias: Option<Bias>,
}

/// Divides the positive logits of some tokens by a factor, and multiplies the negative ones. Then it
/// subtracts an offset from each.
#[derive(Clone, Debug)]
pub struct Penalty {
    /// The tokens in strictly increasing order, each with its offset.
    pub tokens: Vec<(TokenId, f32)>,
    /// Greater than zero; above one to discourage.
    pub factor: f32,
}

impl Penalty {
    /// The offset of `token`, if it is penalised.
    pub fn offset(&self, token: TokenId) -> Option<f32> {
        let index = self.tokens.binary_search_by_key(&token, |&(token, _)| token).ok()?;
        Some(self.tokens[index].1)
    }
}

/// Replaces the distribution `p` by `(1 - weight) * p + weight * [token]`.
#[derive(Clone, Copy, Debug)]
pub struct Bias {
    /// The favoured token. Bans do not stop it.
    pub token: TokenId,
    /// Above zero and at most one. One forces the token.
    pub weight: f32,
}

/// Which candidates a selection returns.
#[derive(Clone, Copy, Debug)]
pub enum Choice {
    /// Up to this many of the most probable tokens, best first, lower id first among equals.
    Best(usize),
    /// One random token: that with the largest `log_prob / temperature + gumbel(seed, token)`
    /// among those that `sampling` keeps. It is a pure function of the seed on every backend.
    Sample {
        /// The distribution's shape.
        sampling: Sampling,
        /// Different for every draw.
        seed: u64,
    },
}

impl Default for Choice {
    fn default() -> Self {
        Self::Best(0)
    }
}

/// The shape of the distribution that a sample is drawn from.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    /// Divides the log-probabilities. Greater than zero.
    pub temperature: f32,
    /// Keeps the tokens that are at least as probable as the `k`-th best.
    pub top_k: Option<usize>,
    /// Of those, renormalised at `temperature`, keeps the tokens that are at least as probable as
    /// the one with which the sum from the top reaches this share.
    pub top_p: Option<f32>,
}

/// The answer to a [`Selection`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selected {
    /// Never a token of probability zero, so there are none if every token is banned or the
    /// logits that the bans leave hold a NaN or positive infinity.
    pub candidates: SmallVec<[Candidate; 10]>,
    /// The log-probability of each probe. Not finite in the cases that leave no candidate.
    pub probes: Vec<f32>,
}

/// A token that could come next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate {
    /// The token.
    pub token: TokenId,
    /// Its log-probability after the [`Rules`], at temperature one.
    pub log_prob: f32,
}

/// Standard Gumbel noise, between -2.8 and 16.7, from SplitMix64's `token + 1`-th output.
pub fn gumbel(seed: u64, token: TokenId) -> f32 {
    let mut z = seed.wrapping_add((u64::from(token.0) + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^= z >> 31;
    let uniform = ((z >> 41) as f32 + 0.5) / (1 << 23) as f32;
    -(-uniform.ln()).ln()
}

impl Sampling {
    /// Checks that every parameter is in its range.
    pub fn check(&self) -> Result<()> {
        ensure_request!(
            self.temperature > 0.0 && self.temperature.is_finite(),
            "a sampling temperature must be above 0, not {}",
            self.temperature
        );
        ensure_request!(self.top_k != Some(0), "top-k must be at least 1");
        ensure_request!(
            self.top_p.is_none_or(|p| p > 0.0 && p <= 1.0),
            "top-p must be above 0 and at most 1"
        );
        Ok(())
    }
}

impl Selection {
    /// Checks what backends rely on, against a vocabulary of `size` tokens.
    #[inline]
    pub(crate) fn check(&self, size: usize) -> Result<()> {
        let Rules { penalty, mask, timestamp_boundary, bias, .. } = &self.rules;
        let penalised = penalty.iter().flat_map(|penalty| &penalty.tokens).map(|it| &it.0);
        let biased = bias.iter().map(|bias| &bias.token);
        for token in penalised.chain(biased).chain(timestamp_boundary).chain(&self.probes) {
            ensure_request!(
                token.index() < size,
                "token {token} is outside the vocabulary of {size}"
            );
        }
        ensure_request!(
            penalty
                .as_ref()
                .is_none_or(|p| p.factor > 0.0 && p.tokens.is_sorted_by(|a, b| a.0 < b.0)),
            "a penalty needs a factor above 0 and strictly increasing tokens"
        );
        ensure_request!(
            mask.as_ref().is_none_or(|mask| mask.words().len() == size.div_ceil(32)),
            "a token mask was made for another vocabulary than this one of {size}"
        );
        ensure_request!(
            bias.is_none_or(|bias| bias.weight > 0.0 && bias.weight <= 1.0),
            "a bias must be above 0 and at most 1"
        );
        match self.choice {
            Choice::Best(_) => Ok(()),
            Choice::Sample { sampling, .. } => sampling.check(),
        }
    }
}
