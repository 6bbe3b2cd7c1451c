//! Feeds a known text to the decoder, and follows its cross-attention.

use std::ops::{Range, RangeInclusive};

use latimer_engine_core::TokenId;
use latimer_engine_core::engine::{Decode, Decoded, Probe};

use super::dtw;
use crate::vocabulary::Vocabulary;

/// The rows of a prompt that predict a text's tokens, and then its end.
pub(crate) struct ForcedDecoding(RangeInclusive<usize>);

impl ForcedDecoding {
    pub(crate) fn request(
        vocabulary: &Vocabulary,
        instruction: &[TokenId],
        text: &[TokenId],
    ) -> (Self, Decode) {
        // The row of the token before each one is that which predicts it.
        let (first, limit) = (instruction.len(), Some(vocabulary.end));
        let probe = |(position, &token)| Probe { position, tokens: vec![token], limit };
        let request = Decode {
            prompt: [instruction, &[vocabulary.no_timestamps], text, &[vocabulary.end]].concat(),
            probes: (first..).zip(text).map(probe).collect(),
            attention: true,
            ..Decode::default()
        };
        (Self(first..=first + text.len()), request)
    }

    /// The keys that each row takes, of the first `keys` among an encoding's `rows`. Weights are
    /// smoothed over `reach` keys on each side.
    pub(crate) fn steps(
        self,
        decoded: &Decoded,
        rows: usize,
        keys: usize,
        reach: usize,
    ) -> Vec<Range<usize>> {
        if keys == 0 {
            return Vec::new();
        }
        dtw::path(&dtw::affinity(&decoded.prompt_attention, rows, keys, reach)[self.0])
    }

    /// Of each token.
    pub(crate) fn probabilities(decoded: &Decoded) -> Vec<f32> {
        decoded.probes.iter().map(|probe| probe[0].exp()).collect()
    }
}
