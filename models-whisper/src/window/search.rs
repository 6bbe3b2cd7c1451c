//! Continues a caller's prompt in one window.

use std::sync::Arc;

use latimer_engine_core::decode::{Hypothesis, Search};
use latimer_engine_core::engine::{Decode, Group, Pending, Probe};
use latimer_engine_core::{Error, Result, TokenId, ensure_request};

use super::rules::WindowRules;
use super::{EncodedWindow, SearchOptions};

/// What a search in one window found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Found {
    /// As many as were asked for, best first. If a search finds fewer, its last is repeated.
    pub sequences: Vec<Sequence>,
    /// The probability that the model gave to there being no speech.
    pub no_speech_prob: f32,
}

/// One continuation of a prompt.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sequence {
    /// What the prompt has after its instruction, and then the generated ids, without the end token.
    pub tokens: Vec<u32>,
    /// The log-probability of the generated tokens, with the length penalty.
    pub score: f32,
}

impl EncodedWindow {
    /// Continues `prompt`: any earlier text, an instruction from `<|startoftranscript|>` on, and
    /// any tokens that the sequences must start with.
    pub fn search(&self, prompt: &[u32], options: &SearchOptions) -> Result<Pending<Found>> {
        let (strategy, vocabulary) = (options.strategy()?, &self.model.vocabulary);
        let mut prompt: Vec<TokenId> = prompt.iter().copied().map(TokenId).collect();
        let start = prompt.iter().position(|&token| token == vocabulary.start);
        let start =
            start.ok_or_else(|| Error::Request("the prompt lacks <|startoftranscript|>".into()))?;
        let controls = vocabulary.start..=vocabulary.no_timestamps;
        let text = start + prompt[start..].iter().take_while(|id| controls.contains(id)).count();

        // The instruction's last token takes the first of the sequence's positions.
        let most = options.max_length;
        let max_tokens = (most / 2).min(most.saturating_sub(text - 1));
        ensure_request!(
            max_tokens > 0,
            "a maximum length of {most} leaves no room after a prompt of {text} tokens"
        );
        prompt.truncate(text + max_tokens);
        let prefix = prompt[text..].to_vec();
        let timed = prompt[text - 1] != vocabulary.no_timestamps;
        let rules = WindowRules::new(&self.model, options, timed, prefix.len())?;
        let search = (prefix.len() < max_tokens).then(|| Search {
            constraint: Arc::new(rules),
            forced: prefix.len(),
            seed: options.seed.unwrap_or_else(|| fastrand::u64(..)),
            ..Search::new(strategy, vec![vocabulary.end], max_tokens)
        });
        if search.is_none() {
            prompt.pop();
        }

        let probes = vec![Probe::new(start, vec![vocabulary.no_speech])];
        let group = Group::default().cancelled_by(options.cancellation.clone());
        let pending = self.decode(Decode { prompt, probes, search, group, ..Decode::default() });
        let (count, power) = (options.hypotheses, options.length_penalty);
        Ok(pending.map(move |decoded| {
            let sequence = |tokens: &[TokenId], log_prob: f32| Sequence {
                tokens: tokens.iter().map(|token| token.0).collect(),
                score: log_prob / (tokens.len() as f32).powf(power),
            };
            let scored = |found: &Hypothesis| sequence(&found.tokens, found.log_prob);
            let mut sequences: Vec<Sequence> = decoded.hypotheses.iter().map(scored).collect();
            sequences.sort_by(|a, b| b.score.total_cmp(&a.score));
            let last = sequences.last().cloned().unwrap_or_else(|| sequence(&prefix, 0.0));
            sequences.resize(count, last);
            Found { sequences, no_speech_prob: decoded.probes[0][0].exp() }
        }))
    }
}
