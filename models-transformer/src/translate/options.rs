//! What a caller can choose about a translation.

use std::sync::Arc;

use latimer_engine_core::decode::MAX_HYPOTHESES;
use latimer_engine_core::engine::{Cancellation, Group};
use latimer_engine_core::select::Sampling;
use latimer_engine_core::{Result, ensure_request, setters, within};

use super::defaults::Defaults;

/// The most tokens in a source or a target, for models that have no limit of their own.
pub(super) const MAX_LENGTH: usize = 16_384;

/// How to translate or score. The search has CTranslate2's options and defaults, but for a beam of 4.
///
/// For text, the model's `generation_config.json` replaces those defaults. What is set here replaces both.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TranslateOptions {
    pub(super) source_language: Option<String>,
    pub(super) target_language: Option<String>,
    pub(super) source_prefix: Option<String>,
    pub(super) target_prefix: String,
    pub(super) split_sentences: bool,

    pub(crate) beam_size: usize,
    pub(super) patience: f32,
    pub(crate) hypotheses: usize,
    pub(crate) length_penalty: f32,
    pub(super) coverage_penalty: f32,
    pub(crate) repetition_penalty: f32,
    pub(crate) no_repeat_ngram_size: usize,
    pub(super) disable_unknown: bool,
    pub(super) replace_unknowns: bool,
    pub(super) use_vocabulary_map: bool,
    pub(super) suppress_sequences: Vec<Vec<String>>,
    pub(super) end_tokens: Vec<String>,
    pub(super) prefix_bias: f32,
    pub(super) alternatives: Option<f32>,
    pub(super) attention: bool,

    pub(super) top_k: usize,
    pub(super) top_p: f32,
    pub(super) temperature: f32,
    pub(super) seed: Option<u64>,

    pub(super) max_input_length: usize,
    pub(crate) min_length: usize,
    pub(crate) max_length: Option<usize>,
    batch: Batch,
    pub(crate) group: Group,

    pub(super) chosen: Chosen,
    /// The model's, once they have been merged in.
    pub(super) defaults: Option<Arc<Defaults>>,
}

#[derive(Clone, Copy, Debug)]
enum Batch {
    Sentences(usize),
    Tokens(usize),
}

impl Default for TranslateOptions {
    fn default() -> Self {
        Self {
            source_language: None,
            target_language: None,
            source_prefix: None,
            target_prefix: String::new(),
            split_sentences: true,
            beam_size: 4,
            patience: 1.0,
            hypotheses: 1,
            length_penalty: 1.0,
            coverage_penalty: 0.0,
            repetition_penalty: 1.0,
            no_repeat_ngram_size: 0,
            disable_unknown: false,
            replace_unknowns: false,
            use_vocabulary_map: false,
            suppress_sequences: Vec::new(),
            end_tokens: Vec::new(),
            prefix_bias: 0.0,
            alternatives: None,
            attention: false,
            top_k: 1,
            top_p: 1.0,
            temperature: 1.0,
            seed: None,
            max_input_length: 1024,
            min_length: 1,
            max_length: None,
            batch: Batch::Sentences(usize::MAX),
            group: Group::default(),
            chosen: Chosen::default(),
            defaults: None,
        }
    }
}

/// Options for text. Translating tokens ignores them.
impl TranslateOptions {
    setters! {
        /// The language of the text, for a model that knows several.
        source_language(code: impl Into<String>) => source_language: Some(code.into());
        /// The language to translate into, for a model that knows several.
        target_language(code: impl Into<String>) => target_language: Some(code.into());
        /// Text to put before each sentence, such as T5's `summarize: `. An empty one gives T5
        /// the text as it is, with no task.
        source_prefix(text: impl Into<String>) => source_prefix: Some(text.into());
        /// Text that the translation must start with. The source is then not split.
        target_prefix(text: impl Into<String>) => target_prefix: text.into();
    }
}

/// Defines the setters of the options that a model may have its own default for.
macro_rules! overriding {
    ($($(#[$doc:meta])+ $name:ident($argument:ident: $type:ty);)+) => {
        /// Which of them the caller has set.
        #[derive(Clone, Copy, Debug, Default)]
        pub(super) struct Chosen {
            $(pub $name: bool,)+
        }

        /// Options for which the model's own settings replace the default, when it is given text.
        impl TranslateOptions {$(
            $(#[$doc])+
            #[must_use]
            pub fn $name(mut self, $argument: $type) -> Self {
                (self.$name, self.chosen.$name) = ($argument, true);
                self
            }
        )+}
    };
}

overriding! {
    /// Whether a text is translated sentence by sentence, as it is by default unless it is being
    /// summarised. Models that are trained on sentences drop parts of a paragraph.
    split_sentences(split: bool);
    /// The hypotheses kept, from 1 (greedy search) to 1,024. The default is 4.
    beam_size(size: usize);
    /// The hypotheses returned; at most `beam_size * patience`, unless they are sampled with a
    /// beam of 1 or are [`alternatives`](Self::alternatives). Above 1, text is not split.
    hypotheses(count: usize);
    /// A score is the log-probability over the length to this power. The default is 1.
    length_penalty(power: f32);
    /// Above 1, discourages tokens that have been generated already. The default is 1.
    repetition_penalty(factor: f32);
    /// No run of this many tokens may occur twice. The default, 0, allows any.
    no_repeat_ngram_size(size: usize);
    /// Samples among this many of the best tokens, or among all if 0. The default, 1, takes the best.
    top_k(count: usize);
    /// Samples only among the best tokens that make up this share. The default is 1.
    top_p(share: f32);
    /// Above 1, samples vary more; at 0, the best is taken. The default is 1.
    temperature(temperature: f32);
    /// No hypothesis ends before this many tokens. The default is 1.
    min_length(tokens: usize);
}

/// Other options for the search.
impl TranslateOptions {
    setters! {
        /// The search goes on until `beam_size * patience` hypotheses have finished. The default is 1.
        patience(patience: f32) => patience: patience;
        /// The weight of the penalty for source tokens that got little attention. The default is 0.
        coverage_penalty(weight: f32) => coverage_penalty: weight;
        /// Whether the unknown token is banned.
        disable_unknown(disable: bool) => disable_unknown: disable;
        /// Whether an unknown token is replaced by the source token that it attended to most.
        replace_unknowns(replace: bool) => replace_unknowns: replace;
        /// Whether target tokens are limited by the model's `vmap.txt`, if it has one.
        use_vocabulary_map(use_it: bool) => use_vocabulary_map: use_it;
        /// Runs of tokens that may not be generated, in place of the model's own.
        suppress_sequences(sequences: Vec<Vec<String>>) => suppress_sequences: sequences;
        /// The tokens that end a hypothesis, in place of the model's own.
        end_tokens(tokens: Vec<String>) => end_tokens: tokens;
        /// Above 0 and below 1, a target prefix is no longer forced: this share of the probability
        /// is moved to each of its tokens, for as long as the search follows it.
        prefix_bias(weight: f32) => prefix_bias: weight;
        /// Makes the hypotheses differ in the token right after the target prefix. Tokens less
        /// probable than `min_probability` start none, so there may be fewer than were asked for.
        alternatives(min_probability: f32) => alternatives: Some(min_probability);
        /// Whether hypotheses come with their [attention](super::Hypothesis::attention).
        attention(wanted: bool) => attention: wanted;

        /// Makes samples repeatable. By default they differ from run to run.
        seed(seed: u64) => seed: Some(seed);

        /// Longer inputs are truncated, and so are those that outrun the model's positions. The
        /// default is 1,024, and 0 sets no limit.
        max_input_length(tokens: usize) => max_input_length: tokens;
        /// Hypotheses are cut at this many tokens. Unless the model has its own limit, the default
        /// is 256 or twice the source's length, whichever is more.
        max_length(tokens: usize) => max_length: Some(tokens);
        /// Decodes at most this many sentences at a time. By default the device sets the limit.
        batch_size(sentences: usize) => batch: Batch::Sentences(sentences);
        /// Decodes sentences of at most this many source tokens in all at a time.
        batch_tokens(tokens: usize) => batch: Batch::Tokens(tokens);
    }

    /// Ends the work with an error soon after `condition` holds. The scheduler calls it before each
    /// step, so it must be quick.
    #[must_use]
    pub fn cancel_when(self, condition: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { group: self.group.cancelled_by(Cancellation::when(condition)), ..self }
    }

    /// Makes all that is started with these options, or with copies of them, take one turn in the
    /// scheduler, so that it does not hold up other callers. A batch or a long text always does.
    #[must_use]
    pub fn grouped(self) -> Self {
        Self { group: self.group.shared(), ..self }
    }

    /// These options for the `index`-th of many inputs: the same, but for a seed of its own.
    #[must_use]
    pub fn nth(&self, index: u64) -> Self {
        let seed = self.seed.map(|seed| fastrand::Rng::with_seed(seed).u64(..).wrapping_add(index));
        Self { seed, ..self.clone() }
    }

    pub(super) fn sampling(&self) -> Option<Sampling> {
        (self.top_k != 1 && self.temperature != 0.0).then_some(Sampling {
            temperature: self.temperature,
            top_k: Some(self.top_k).filter(|&k| k > 0),
            top_p: Some(self.top_p).filter(|&p| p < 1.0),
        })
    }

    /// The hypotheses that a beam search waits for.
    pub(super) fn quota(&self) -> usize {
        (self.beam_size as f32 * self.patience).round() as usize
    }

    pub(super) fn needs_attention(&self) -> bool {
        self.attention || self.replace_unknowns || self.coverage_penalty != 0.0
    }

    /// The fraction of a batch that a source of `tokens` takes up.
    pub(crate) fn share(&self, tokens: usize) -> f32 {
        match self.batch {
            Batch::Sentences(size) => 1.0 / size as f32,
            Batch::Tokens(size) => tokens as f32 / size as f32,
        }
    }

    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        let Self {
            beam_size,
            patience,
            hypotheses,
            repetition_penalty,
            prefix_bias,
            top_p,
            temperature,
            min_length,
            ..
        } = *self;
        within("the beam size", [beam_size], 1..=MAX_HYPOTHESES)?;
        within("the number of hypotheses", [hypotheses], 1..=MAX_HYPOTHESES)?;
        ensure_request!(
            patience > 0.0 && patience.is_finite(),
            "the patience must be above 0, not {patience}"
        );
        ensure_request!(
            hypotheses <= self.quota()
                || self.alternatives.is_some()
                || (beam_size == 1 && self.top_k != 1),
            "a beam of {beam_size} with a patience of {patience} cannot give {hypotheses} hypotheses; widen the beam"
        );
        ensure_request!(
            self.length_penalty.is_finite() && self.coverage_penalty.is_finite(),
            "the length and coverage penalties must be finite numbers"
        );
        ensure_request!(
            repetition_penalty > 0.0 && repetition_penalty.is_finite(),
            "the repetition penalty must be above 0, not {repetition_penalty}"
        );
        ensure_request!(
            (0.0..1.0).contains(&prefix_bias),
            "the prefix bias must be at least 0 and below 1, not {prefix_bias}"
        );
        within("an alternative's least probability", self.alternatives, 0.0..=1.0)?;
        ensure_request!(
            self.alternatives.is_none() || prefix_bias == 0.0,
            "alternatives need a forced prefix, not a prefix bias"
        );
        ensure_request!(
            top_p > 0.0 && top_p <= 1.0,
            "top-p must be above 0 and at most 1, not {top_p}"
        );
        ensure_request!(
            temperature >= 0.0 && temperature.is_finite(),
            "the temperature must be at least 0, not {temperature}"
        );
        if let Some(max_length) = self.max_length {
            ensure_request!(max_length > 0, "the maximum length must be at least 1");
            ensure_request!(
                min_length <= max_length,
                "the minimum length, {min_length}, is above the maximum, {max_length}"
            );
        }
        ensure_request!(
            !matches!(self.batch, Batch::Sentences(0) | Batch::Tokens(0)),
            "the batch size must be at least 1"
        );
        Ok(())
    }
}
