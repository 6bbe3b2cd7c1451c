//! A model's own settings for the search, which are the defaults when it translates text.
//!
//! Transformers counts the decoder's start token in `max_length` and `min_length`. Latimer does not.

use std::path::Path;
use std::sync::Arc;

use latimer_engine_core::decode::MAX_HYPOTHESES;
use latimer_engine_core::{Result, TokenId};
use serde::Deserialize;

use super::TranslateOptions;
use super::beam::BeamSettings;
use crate::import::{Config, generation};
use crate::text::task_info;
use crate::{Format, Transformer, Vocabularies};

/// What Transformers samples among, unless it is told otherwise.
const USUAL_TOP_K: usize = 50;

#[derive(Debug)]
pub(super) struct Defaults {
    config: Config,
    /// Whether the files say anything about the search, which then goes as in Transformers.
    pub shapes_search: bool,
    pub beam: BeamSettings,
    /// The decoder's first token, if it is not the vocabularies's.
    pub start: Option<TokenId>,
    /// Whether the rules see the start token. Marian's is not in the vocabulary.
    pub sees_start: bool,
    pub ends: Vec<TokenId>,
    pub forced_first: Option<TokenId>,
    pub forced_last: Option<TokenId>,
    /// Runs of tokens that may not be generated. None is empty.
    pub suppressed: Vec<Vec<TokenId>>,
    pub suppressed_first: Vec<TokenId>,
    /// No run of this many tokens may be copied from the source. Zero allows any.
    pub source_ngram: usize,
    /// The keys that are not implemented, in a folder that has to open all the same.
    pub ignored: Vec<&'static str>,
    /// Whether this is such a folder.
    is_lenient: bool,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "it is neither a token's id nor a list of them")]
enum Ids {
    One(u32),
    Many(Vec<u32>),
}

impl Defaults {
    pub(super) fn read(
        directory: &Path,
        transformer: &Transformer,
        vocabularies: &Vocabularies,
    ) -> Result<Self> {
        let config = generation::read(directory)?;
        let ignored = generation::unimplemented(&config)?;
        // A conversion without the key may be from before these were refused, and must still work.
        let is_lenient = transformer.format == Format::CTranslate2
            && !Config::merged(directory, &["config.json"])?.has(task_info::KEY);
        if let Some(key) = ignored.first().filter(|_| !is_lenient) {
            return Err(
                config.error(format!("Latimer does not implement {key}; remove it to do without"))
            );
        }

        let (size, is_marian) = (transformer.vocabulary_size()?, transformer.spec.starts_from_zero);
        let listed = |key: &str| {
            let ids = match config.optional(key)? {
                Some(Ids::One(id)) => vec![id],
                Some(Ids::Many(ids)) => ids,
                None => Vec::new(),
            };
            Result::<Vec<_>>::Ok(ids.into_iter().map(TokenId).collect())
        };
        let known = |key: &str| {
            let ids = listed(key)?;
            match ids.iter().find(|id| id.index() >= size) {
                Some(id) => Err(config.error(format!("{key} {id} is outside the vocabulary"))),
                None => Ok(ids),
            }
        };
        let single = |key: &str| match known(key)?[..] {
            [_, _, ..] => Err(config.error(format!("Latimer does not implement a list for {key}"))),
            ref ids => Ok(ids.first().copied()),
        };

        let ends = known("eos_token_id")?;
        let bad_words: Vec<Vec<u32>> = config.get_or("bad_words_ids", Vec::new())?;
        let bad_words =
            bad_words.into_iter().map(|run| Vec::from_iter(run.into_iter().map(TokenId)));
        let mut suppressed: Vec<_> =
            bad_words.filter(|run| !matches!(run[..], [only] if ends.contains(&only))).collect();
        suppressed.extend(listed("suppress_tokens")?.into_iter().map(|id| vec![id]));
        // A token that has no logit, such as Marian's padding, is never generated.
        suppressed.retain(|run| run.last().is_some_and(|last| last.index() < size));
        let mut suppressed_first = listed("begin_suppress_tokens")?;
        suppressed_first.retain(|id| id.index() < size);

        let start = match is_marian {
            false => single("decoder_start_token_id")?,
            true if listed("decoder_start_token_id")?.iter().all(|id| id.index() == size) => None,
            true if transformer.format == Format::CTranslate2 => None,
            true => return Err(config.error("decoder_start_token_id differs from config.json's")),
        };
        let usual =
            vocabularies.decoder_start.as_deref().and_then(|token| vocabularies.target.id(token));
        let defaults = Self {
            shapes_search: generation::HONOURED.iter().any(|key| config.has(key)),
            beam: BeamSettings::read(&config)?,
            start: start.filter(|&start| Some(start) != usual),
            sees_start: !is_marian,
            ends,
            forced_first: single("forced_bos_token_id")?,
            forced_last: single("forced_eos_token_id")?,
            suppressed,
            suppressed_first,
            source_ngram: config.get_or("encoder_no_repeat_ngram_size", 0)?,
            ignored,
            is_lenient,
            config,
        };
        defaults.check().map(|()| defaults)
    }

    /// `options`, with these settings for whatever the caller has not chosen.
    pub(super) fn under(self: &Arc<Self>, options: &TranslateOptions) -> Result<TranslateOptions> {
        let mut merged = self.merge(options)?;
        if merged.sampling().is_some()
            && merged.beam_size > 1
            && !(options.chosen.beam_size || options.chosen.top_k || self.is_lenient)
        {
            let reason = "Latimer does not implement do_sample with num_beams; choose a beam size";
            return Err(self.config.error(reason));
        }
        merged.defaults = Some(Arc::clone(self));
        Ok(merged)
    }

    /// Blames the file, and not the caller, for a value that is out of range.
    fn check(&self) -> Result<()> {
        let beams = self.config.get_or("num_beams", 1)?;
        if !(1..=MAX_HYPOTHESES).contains(&beams) {
            return Err(self.config.error(format!("num_beams must be from 1 to {MAX_HYPOTHESES}")));
        }
        self.merge(&TranslateOptions::default())?.check().map_err(|error| self.config.error(error))
    }

    fn merge(&self, options: &TranslateOptions) -> Result<TranslateOptions> {
        let (config, chosen, mut merged) = (&self.config, options.chosen, options.clone());
        macro_rules! unless_chosen {
            ($($field:ident = $value:expr;)+) => {$(
                if !chosen.$field {
                    merged.$field = $value;
                }
            )+};
        }
        let samples = config.get_or("do_sample", false)?;
        if samples {
            unless_chosen! {
                top_k = config.get_or("top_k", USUAL_TOP_K)?;
                top_p = config.get_or("top_p", 1.0)?;
                temperature = config.get_or("temperature", 1.0)?;
                beam_size = 1;
            }
        }
        unless_chosen! {
            length_penalty = config.get_or("length_penalty", merged.length_penalty)?;
            repetition_penalty = config.get_or("repetition_penalty", merged.repetition_penalty)?;
            no_repeat_ngram_size = config.get_or("no_repeat_ngram_size", merged.no_repeat_ngram_size)?;
        }
        if let Some(beams) = config.optional::<usize>("num_beams")? {
            let needed = if merged.sampling().is_some() { 1 } else { merged.hypotheses };
            unless_chosen! { beam_size = beams.max(needed); }
        }
        let most = if merged.sampling().is_some() && merged.beam_size == 1 {
            usize::MAX
        } else {
            merged.quota()
        };
        unless_chosen! { hypotheses = config.get_or("num_return_sequences", 1)?.min(most.max(1)); }

        let length = |new: &str, total: &str| {
            let total = config.optional::<usize>(total)?.map(|total| total.saturating_sub(1));
            Result::<_>::Ok(config.optional(new)?.or(total))
        };
        // Where the two limits cross, the caller's wins, or else the maximum.
        if merged.max_length.is_none() {
            let most = length("max_new_tokens", "max_length")?;
            merged.max_length =
                most.filter(|&most| !chosen.min_length || most >= merged.min_length);
        }
        if self.shapes_search {
            let least = length("min_new_tokens", "min_length")?.unwrap_or(0);
            unless_chosen! { min_length = least.min(merged.max_length.unwrap_or(usize::MAX)); }
        }
        Ok(merged)
    }
}
