//! How probable a given target is.

use latimer_engine_core::Result;
use latimer_engine_core::engine::{Decode, Pending, Probe};

use super::input::{limit, truncate};
use super::{TextModel, TranslateOptions};

/// The model's opinion of one target.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// The target's tokens as the model saw them, with its end token.
    pub tokens: Vec<String>,
    /// The log-probability of each. All zero if the source is empty.
    pub log_probs: Vec<f32>,
    /// Whether the source or the target was too long, and its end was left out.
    pub truncated: bool,
}

impl Score {
    /// The mean of the log-probabilities, or zero if there are none.
    pub fn mean(&self) -> f32 {
        self.log_probs.iter().fold(0.0, |sum, log_prob| sum + log_prob)
            / self.log_probs.len().max(1) as f32
    }
}

impl TextModel {
    /// Starts to score `target` as a translation of `source`.
    pub fn score_tokens(
        &self,
        source: &[&str],
        target: &[&str],
        options: &TranslateOptions,
    ) -> Result<Pending<Score>> {
        options.check()?;
        let input = self.input(source, options)?;
        let vocabulary = &self.vocabularies.target;
        let mut prompt = self.prompt(&[target, &[vocabulary.eos()]].concat());
        // The start token is fed but not scored, and the last is scored but not fed.
        let truncated =
            truncate(&mut prompt, limit(options, self.target_positions) + 1, vocabulary)
                | input.truncated;
        let tokens = self.target_tokens(&prompt[1..]);
        if input.rows == 0 || tokens.is_empty() {
            return Ok(Pending::ready(Score {
                log_probs: vec![0.0; tokens.len()],
                tokens,
                truncated,
            }));
        }

        let probes = prompt[1..]
            .iter()
            .enumerate()
            .map(|(position, &next)| Probe::new(position, vec![next]))
            .collect();
        prompt.pop();
        let (share, group) = (options.share(source.len()), options.group.clone());
        let request = Decode { prompt, probes, share, group, ..Decode::default() };
        let pending = self.engine.encode_and_decode(input.source, request);
        Ok(pending.map(move |it| Score { tokens, log_probs: it.probes.concat(), truncated }))
    }
}
