//! Biases a greedy search that has a blank: it bans tokens, and boosts those that spell phrases.

use crate::{Result, TokenId, TokenMask, ensure_request};

/// A ban and an automaton of boosts, for one vocabulary. Each search keeps a state, from zero.
#[derive(Clone, Debug)]
pub struct Biasing {
    vocabulary: usize,
    banned: TokenMask,
    states: Vec<Vec<Boost>>,
}

/// A token that is favoured in some state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Boost {
    /// The token.
    pub token: TokenId,
    /// Is added to its logit. It is above zero.
    pub bonus: f32,
    /// The state after it. Any token that was chosen without a boost leads to state zero.
    pub next: usize,
}

impl Biasing {
    /// `states` has the boosts of each. Those of state zero apply in every state, banned or not.
    pub fn new(
        vocabulary: usize,
        banned: impl IntoIterator<Item = TokenId>,
        states: Vec<Vec<Boost>>,
    ) -> Result<Self> {
        let fits =
            |it: &Boost| it.token.index() < vocabulary && it.next < states.len() && it.bonus > 0.0;
        ensure_request!(
            !states.is_empty() && states.iter().flatten().all(fits),
            "a boost needs a token, a bonus and a next state"
        );
        Ok(Self { vocabulary, banned: TokenMask::banning(vocabulary, banned), states })
    }

    /// The number of tokens.
    pub fn vocabulary(&self) -> usize {
        self.vocabulary
    }

    /// The tokens that only a boost can choose. It has no effect on the blank.
    pub fn banned(&self) -> &TokenMask {
        &self.banned
    }

    /// The boosts of each state.
    pub fn states(&self) -> &[Vec<Boost>] {
        &self.states
    }

    /// The token for `logits`, of equals the first. Boosts choose among tokens, but never in place
    /// of the blank, so they cannot add words to a pause.
    pub fn choose(&self, logits: &[f32], blank: TokenId, state: &mut usize) -> TokenId {
        let is_allowed = |&token: &TokenId| token == blank || !self.banned.bans(token);
        let mut token = TokenId(first_largest(logits) as u32);
        if !is_allowed(&token) {
            let allowed = (0..logits.len() as u32).map(TokenId).filter(is_allowed);
            let better =
                |a: TokenId, b: TokenId| if logits[b.index()] > logits[a.index()] { b } else { a };
            token = allowed.reduce(better).unwrap_or(blank);
        }
        if token == blank {
            return blank;
        }
        let (mut score, boosts) = (logits[token.index()], &self.states[std::mem::take(state)]);
        for boost in boosts.iter().chain(&self.states[0]) {
            let boosted = logits[boost.token.index()] + boost.bonus;
            if boosted > score {
                (token, score, *state) = (boost.token, boosted, boost.next);
            }
        }
        token
    }
}

/// The index of the largest of `values`, of equals the first.
pub fn first_largest(values: &[f32]) -> usize {
    let largest = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    values.iter().position(|&value| value == largest).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boosts_follow_a_phrase_and_outvote_neither_the_blank_nor_a_clear_winner() {
        let boost = |token, bonus, next| vec![Boost { token: TokenId(token), bonus, next }];
        let biasing = Biasing::new(5, [TokenId(3)], vec![boost(1, 1.0, 1), boost(2, 3.0, 0)]);
        let steps = [
            ([2.0, 0.0, 0.0, 9.0, 0.0], 0),
            ([2.0, 1.5, 0.0, 0.0, 0.0], 1),
            ([0.0, 0.0, 0.5, 0.0, 1.0], 4),
            ([2.0, 0.0, 0.0, 0.0, 0.0], 2),
            ([2.0, 0.0, 0.0, 0.0, 0.0], 0),
        ];
        let (biasing, mut state) = (biasing.unwrap(), 0);
        for (logits, expected) in steps {
            assert_eq!(biasing.choose(&logits, TokenId(4), &mut state), TokenId(expected));
        }
    }
}
