//! What may come next in a window whose caller chooses the banned tokens.

use std::path::Path;
use std::sync::Arc;

use latimer_engine_core::decode::{Constraint, Repetition};
use latimer_engine_core::formats::read_json;
use latimer_engine_core::select::Rules;
use latimer_engine_core::{Error, Result, TokenId, TokenMask};
use serde::Deserialize;

use super::SearchOptions;
use crate::WhisperModel;
use crate::rules::Timestamps;

/// The tokens that a model's configuration bans.
#[derive(Debug)]
pub(crate) struct Suppressions {
    always: Vec<TokenId>,
    at_first: Vec<TokenId>,
}

/// CTranslate2's names for them, and then Transformers'.
#[derive(Default, Deserialize)]
struct Config {
    suppress_ids: Option<Vec<i64>>,
    suppress_ids_begin: Option<Vec<i64>>,
    suppress_tokens: Option<Vec<i64>>,
    begin_suppress_tokens: Option<Vec<i64>>,
}

impl Suppressions {
    pub(crate) fn read(directory: &Path) -> Result<Self> {
        let read = |name: &str| match directory.join(name) {
            file if file.exists() => read_json(&file),
            _ => Ok(Config::default()),
        };
        let (config, generation) = (read("config.json")?, read("generation_config.json")?);
        let ids = |list: Option<Vec<i64>>| {
            list.into_iter().flatten().filter_map(|id| id.try_into().ok()).map(TokenId).collect()
        };
        let at_first = generation.begin_suppress_tokens.or(config.begin_suppress_tokens);
        Ok(Self {
            always: ids(config
                .suppress_ids
                .or(generation.suppress_tokens)
                .or(config.suppress_tokens)),
            at_first: ids(config.suppress_ids_begin.or(at_first)),
        })
    }
}

#[derive(Debug)]
pub(super) struct WindowRules {
    suppressed: Arc<TokenMask>,
    at_first: Vec<TokenId>,
    timestamps: Option<Timestamps>,
    repetition: Repetition,
    /// The tokens that the prompt gives every hypothesis.
    forced: usize,
}

impl WindowRules {
    pub(super) fn new(
        model: &WhisperModel,
        options: &SearchOptions,
        timed: bool,
        forced: usize,
    ) -> Result<Self> {
        let (vocabulary, listed) = (&model.vocabulary, &model.suppressions);
        let size = vocabulary.size;
        if let Some(id) = options.suppress_tokens.iter().find(|&&id| id as usize >= size) {
            return Err(Error::Request(format!("there is no token {id} among the model's {size}")));
        }
        let usual = listed.always.iter().copied().filter(|_| options.suppress_usual);
        let named = options.suppress_tokens.iter().copied().map(TokenId);
        let suppressed = usual.chain(named).chain(timed.then_some(vocabulary.no_timestamps));
        Ok(Self {
            suppressed: Arc::new(TokenMask::banning(size, suppressed)),
            at_first: listed.at_first.iter().copied().filter(|_| options.suppress_blank).collect(),
            timestamps: timed
                .then(|| Timestamps::new(vocabulary, options.max_initial_timestamp_index)),
            repetition: Repetition {
                penalty: options.repetition_penalty,
                ngram: options.no_repeat_ngram_size,
            },
            forced,
        })
    }
}

impl Constraint for WindowRules {
    fn rules(&self, generated: &[TokenId]) -> Rules {
        let (mut rules, own) = (self.repetition.rules(generated), &generated[self.forced..]);
        if own.is_empty() {
            rules.banned.extend(self.at_first.iter().map(|&token| token..token.plus(1)));
        }
        // In CTranslate2, timestamps need not agree with those of a prefix, and any token follows it.
        let follows_prefix = own.is_empty() && self.forced > 0;
        if let Some(timestamps) = self.timestamps.filter(|_| !follows_prefix) {
            timestamps.restrict(own, &mut rules);
        }
        Rules { mask: Some(Arc::clone(&self.suppressed)), ..rules }
    }
}
