//! What a model's `generation_config.json` says about choosing tokens.
//!
//! Whether to sample or to keep a beam is the caller's choice alone, so `do_sample`, `num_beams`
//! and the keys that shape a sample are not read. Every other key that would change a text is
//! honoured or refused.

use std::path::Path;

use latimer_engine_core::select::{Bias, Rules};
use latimer_engine_core::{Result, TokenId};
use serde::Deserialize;

use super::GenerateOptions;
use crate::import::{Config, generation};

/// Of the keys that a translation refuses, those that are honoured here or only shape a sample.
const ACCEPTED: [&str; 6] =
    ["epsilon_cutoff", "eta_cutoff", "min_p", "stop_strings", "top_h", "typical_p"];
/// Transformers' own default for `max_length`, which older files repeat.
const UNSET_MAX_LENGTH: usize = 20;

#[derive(Debug, Default)]
pub(super) struct Defaults {
    repetition_penalty: Option<f32>,
    no_repeat_ngram_size: Option<usize>,
    length_penalty: Option<f32>,
    min: Length,
    max: Length,
    stops: Vec<String>,
    /// The runs of tokens that are never generated.
    banned: Vec<Vec<TokenId>>,
    /// The tokens that a text does not begin with.
    banned_first: Vec<TokenId>,
    /// What follows a prompt of one token, and what ends a text of the greatest length.
    forced_first: Option<TokenId>,
    forced_last: Option<TokenId>,
}

/// A limit on the new tokens, or else on those and the prompt's.
#[derive(Clone, Copy, Debug, Default)]
struct Length {
    new: Option<usize>,
    total: Option<usize>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "one value or a list of them")]
enum Several<T> {
    One(T),
    Many(Vec<T>),
}

impl Defaults {
    /// For a model with `vocabulary` tokens.
    pub(super) fn read(directory: &Path, vocabulary: usize) -> Result<Self> {
        let config = generation::read(directory)?;
        let unimplemented = generation::unimplemented(&config)?;
        if let Some(key) = unimplemented.iter().find(|key| !ACCEPTED.contains(key)) {
            return Err(config.error(format!("Latimer does not implement {key}")));
        }
        let known = |ids: Vec<i64>| -> Option<Vec<TokenId>> {
            let id = |id| u32::try_from(id).ok().map(TokenId).filter(|id| id.index() < vocabulary);
            ids.into_iter().map(id).collect()
        };
        let tokens = |key| -> Result<Vec<TokenId>> {
            Ok(list(&config, key)?.into_iter().filter_map(|id| known(vec![id])?.pop()).collect())
        };
        let tokenizer = config.get_or::<Vec<Vec<i64>>>("bad_words_ids", Vec::new())?;
        // Transformers never takes an end token for a bad word.
        let ends = tokens("eos_token_id")?;
        let tokenizer = tokenizer.into_iter().filter_map(known);
        let tokenizer = tokenizer.filter(|run| !matches!(&run[..], [only] if ends.contains(only)));
        let max_length = config.optional("max_length")?.filter(|&len| len != UNSET_MAX_LENGTH);
        Ok(Self {
            repetition_penalty: config.optional("repetition_penalty")?,
            no_repeat_ngram_size: config.optional("no_repeat_ngram_size")?,
            length_penalty: config.optional("length_penalty")?,
            min: Length {
                new: config.optional("min_new_tokens")?,
                total: config.optional("min_length")?,
            },
            max: Length { new: config.optional("max_new_tokens")?, total: max_length },
            stops: list(&config, "stop_strings")?,
            banned: tokenizer.chain(tokens("suppress_tokens")?.chunks(1).map(Vec::from)).collect(),
            banned_first: tokens("begin_suppress_tokens")?,
            forced_first: tokens("forced_bos_token_id")?.first().copied(),
            forced_last: tokens("forced_eos_token_id")?.into_iter().min(),
        })
    }

    /// `options` with these in place of what they leave unset, for a prompt of `prompt` tokens.
    pub(super) fn fill(&self, options: &GenerateOptions, prompt: usize) -> Result<GenerateOptions> {
        let (chosen, mut filled) = (options.chosen, options.clone());
        if let Some(factor) = self.repetition_penalty.filter(|_| !chosen.repetition_penalty) {
            filled = filled.repetition_penalty(factor);
        }
        if let Some(size) = self.no_repeat_ngram_size.filter(|_| !chosen.no_repeat_ngram_size) {
            filled = filled.no_repeat_ngram_size(size);
        }
        if let Some(power) = self.length_penalty.filter(|_| !chosen.length_penalty) {
            filled = filled.length_penalty(power);
        }
        let counted = if options.count_prompt { prompt - 1 } else { 0 };
        if let Some(most) = self.max.after(prompt).filter(|_| !chosen.max_length) {
            filled = filled.max_length(most.saturating_add(counted).max(options.search.min_length));
        }
        if let Some(least) = self.min.after(prompt).filter(|_| !chosen.min_length) {
            let most = filled.search.max_length.unwrap_or(usize::MAX);
            filled = filled.min_length(least.saturating_add(counted).min(most));
        }
        if options.stops.is_empty() && options.text {
            filled.stops.clone_from(&self.stops);
        }
        filled.suppress_sequences.extend_from_slice(&self.banned);
        filled.chosen = chosen;
        filled.check().map(|()| filled)
    }

    /// Adds the rules for the new token at `index`, of `most` after a prompt of `prompt` tokens.
    pub(super) fn constrain(&self, rules: &mut Rules, index: usize, most: usize, prompt: usize) {
        let first = self.forced_first.filter(|_| prompt == 1);
        if index == usize::from(first.is_some()) {
            rules.banned.extend(self.banned_first.iter().map(|&token| token..token.plus(1)));
        }
        let forced = self.forced_last.filter(|_| index + 1 == most);
        let forced = forced.or(first.filter(|_| index == 0));
        rules.bias = forced.map(|token| Bias { token, weight: 1.0 });
    }
}

impl Length {
    /// The new tokens after a prompt of `prompt` tokens, unless that leaves none.
    fn after(self, prompt: usize) -> Option<usize> {
        let left = self.total.map(|total| total.saturating_sub(prompt));
        self.new.or(left).filter(|&tokens| tokens > 0)
    }
}

fn list<T: serde::de::DeserializeOwned>(config: &Config, key: &str) -> Result<Vec<T>> {
    Ok(match config.optional(key)? {
        Some(Several::One(value)) => vec![value],
        Some(Several::Many(values)) => values,
        None => Vec::new(),
    })
}
