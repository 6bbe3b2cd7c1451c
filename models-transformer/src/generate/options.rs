//! What a caller can choose about a generation.

use latimer_engine_core::{Result, TokenId, ensure_request, setters};

use super::ids;
use crate::translate::TranslateOptions;

const USUAL_MAX_LENGTH: usize = 512;
const MAX_STOPS: usize = 64;
const MAX_STOP_BYTES: usize = 1024;
const MAX_TOP_TOKENS: usize = 20;

/// How to continue a prompt. By default the best token is taken at each step.
///
/// Where the model's `generation_config.json` sets a length, a penalty or a stop, that is the default.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GenerateOptions {
    /// The search is a translation's.
    pub(super) search: TranslateOptions,
    pub(super) stops: Vec<String>,
    pub(super) end_tokens: Vec<TokenId>,
    pub(super) suppress_sequences: Vec<Vec<TokenId>>,
    pub(super) static_prompt: String,
    pub(super) static_tokens: Vec<TokenId>,
    pub(super) frequency_penalty: f32,
    pub(super) presence_penalty: f32,
    pub(super) top_tokens: usize,
    pub(super) cache_prompt: bool,
    pub(super) penalise_prompt: bool,
    pub(super) count_prompt: bool,
    pub(super) guess_ahead: bool,
    pub(super) text: bool,
    pub(super) model_defaults: bool,
    pub(super) chosen: Chosen,
}

/// Which of the options that a model has defaults for have been set.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Chosen {
    pub max_length: bool,
    pub min_length: bool,
    pub repetition_penalty: bool,
    pub no_repeat_ngram_size: bool,
    pub length_penalty: bool,
}

impl Default for GenerateOptions {
    fn default() -> Self {
        Self {
            search: TranslateOptions::default().beam_size(1).min_length(0),
            stops: Vec::new(),
            end_tokens: Vec::new(),
            suppress_sequences: Vec::new(),
            static_prompt: String::new(),
            static_tokens: Vec::new(),
            frequency_penalty: 0.0,
            presence_penalty: 0.0,
            top_tokens: 0,
            cache_prompt: false,
            penalise_prompt: true,
            count_prompt: false,
            guess_ahead: true,
            text: true,
            model_defaults: true,
            chosen: Chosen::default(),
        }
    }
}

/// Defines setters that pass their value on to the search's, and may note it in [`Chosen`].
macro_rules! of_search {
    ($($(#[$doc:meta])+ $name:ident($argument:ident: $type:ty) $(=> $flag:ident)?;)+) => {$(
        $(#[$doc])+
        #[must_use]
        pub fn $name(self, $argument: $type) -> Self {
            Self {
                search: self.search.$name($argument),
                $(chosen: Chosen { $flag: true, ..self.chosen },)?
                ..self
            }
        }
    )+};
}

impl GenerateOptions {
    of_search! {
        /// The most new tokens. The default is 512, or the minimum if that is more. The end of the
        /// model's context also ends a generation.
        max_length(tokens: usize) => max_length;
        /// No end token comes before this many new ones. The default is 0.
        min_length(tokens: usize) => min_length;
        /// Samples among this many of the best tokens, or among all if 0. The default, 1, takes the best.
        top_k(count: usize);
        /// Samples only among the best tokens that make up this share. The default is 1.
        top_p(share: f32);
        /// Above 1, samples vary more; at 0, the best is taken. The default is 1.
        temperature(temperature: f32);
        /// Makes samples repeatable. By default they differ from run to run.
        seed(seed: u64);
        /// Above 1, discourages the tokens that are there already. The default is 1.
        repetition_penalty(factor: f32) => repetition_penalty;
        /// No run of this many tokens may occur twice. The default, 0, allows any.
        no_repeat_ngram_size(size: usize) => no_repeat_ngram_size;
        /// The hypotheses kept, up to 1,024. The default is 1.
        beam_size(size: usize);
        /// A beam search goes on until `beam_size * patience` hypotheses have finished. The default is 1.
        patience(patience: f32);
        /// The hypotheses returned; at most `beam_size * patience`, unless they are sampled with a beam of 1.
        hypotheses(count: usize);
        /// A score is the log-probability over the length to this power. The default is 1.
        length_penalty(power: f32) => length_penalty;
        /// Continues at most this many prompts at a time. By default the device sets the limit.
        batch_size(prompts: usize);
        /// Ends the work with an error soon after `condition` holds. The scheduler calls it before
        /// each step, so it must be quick.
        cancel_when(condition: impl Fn() -> bool + Send + Sync + 'static);
    }

    setters! {
        /// Texts that end a generation, and are left out of it: up to 64, of up to 1,024 bytes each.
        stop_sequences(texts: impl IntoIterator<Item: Into<String>>) => stops: texts.into_iter().map(Into::into).collect();
        /// The tokens that end a generation, in place of the model's own.
        end_tokens(tokens: &[u32]) => end_tokens: ids(tokens);
        /// Runs of tokens that may not be generated.
        suppress_sequences(runs: &[Vec<u32>]) => suppress_sequences: runs.iter().map(|run| ids(run)).collect();
        /// Text that goes before each prompt of text. The model computes it once, and keeps it.
        static_prompt(text: impl Into<String>) => static_prompt: text.into();
        /// The same for prompts of tokens.
        static_tokens(tokens: &[u32]) => static_tokens: ids(tokens);
        /// Is subtracted from a token's logit for each time that it has been generated. From -2 to 2.
        frequency_penalty(amount: f32) => frequency_penalty: amount;
        /// Is subtracted once from the logit of a token that has been generated. From -2 to 2.
        presence_penalty(amount: f32) => presence_penalty: amount;
        /// How many of the most probable tokens each step lists, up to 20. It needs a single hypothesis.
        top_tokens(count: usize) => top_tokens: count;
        /// Whether the model keeps all of a prompt, and starts from what it has kept of others. So
        /// a conversation's earlier turns are not computed again.
        cache_prompt(keep: bool) => cache_prompt: keep;
        /// Whether the measures against repetition see the prompt. They do by default, as in Transformers.
        penalise_prompt(see: bool) => penalise_prompt: see;
        /// Whether the prompt's tokens after its first count as generated ones, in the limits on
        /// length and in all penalties. CTranslate2 calls this `include_prompt_in_result`.
        count_prompt(count: bool) => count_prompt: count;
        /// Whether to use speculative decoding, as by default. The guessed tokens are those that
        /// followed the same ones earlier. That changes the speed, and the result only by rounding.
        guess_ahead(guess: bool) => guess_ahead: guess;
        /// Whether results have text, as they do by default. Prompts of tokens need no tokenizer without.
        text(wanted: bool) => text: wanted;
        /// Whether the model's `generation_config.json` gives the defaults, as it does by default.
        model_defaults(apply: bool) => model_defaults: apply;
    }

    /// Makes all that is started with these options, or with copies of them, take one turn in the
    /// scheduler, so that it does not hold up other callers. A batch always does.
    #[must_use]
    pub fn grouped(self) -> Self {
        Self { search: self.search.grouped(), ..self }
    }

    /// These options for the `index`-th of many prompts: the same, but for a seed of its own.
    #[must_use]
    pub fn nth(&self, index: u64) -> Self {
        Self { search: self.search.nth(index), ..self.clone() }
    }

    /// Whether the search keeps just one hypothesis.
    pub(super) fn is_single(&self) -> bool {
        self.search.beam_size == 1 && self.search.hypotheses == 1
    }

    pub(super) fn most_tokens(&self) -> usize {
        self.search.max_length.unwrap_or(USUAL_MAX_LENGTH.max(self.search.min_length))
    }

    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        ensure_request!(
            self.stops.len() <= MAX_STOPS
                && self.stops.iter().all(|stop| (1..=MAX_STOP_BYTES).contains(&stop.len())),
            "there may be {MAX_STOPS} stop sequences, each of 1 to {MAX_STOP_BYTES} bytes"
        );
        ensure_request!(self.text || self.stops.is_empty(), "stop sequences need text");
        ensure_request!(
            self.frequency_penalty.abs() <= 2.0 && self.presence_penalty.abs() <= 2.0,
            "the frequency penalty and the presence penalty must be from -2 to 2"
        );
        ensure_request!(
            self.top_tokens <= MAX_TOP_TOKENS && (self.top_tokens == 0 || self.is_single()),
            "up to {MAX_TOP_TOKENS} top tokens can be listed, and only for a single hypothesis"
        );
        self.search.check()
    }
}
