//! What a caller can choose about the search in one window.

use latimer_engine_core::decode::{Beam, MAX_HYPOTHESES, Stop, Strategy};
use latimer_engine_core::engine::Cancellation;
use latimer_engine_core::select::Sampling;
use latimer_engine_core::{Result, ensure_request, setters};

/// How to continue a prompt in one window. The defaults are CTranslate2's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SearchOptions {
    beam_size: usize,
    patience: f32,
    pub(super) hypotheses: usize,
    pub(super) length_penalty: f32,
    pub(super) repetition_penalty: f32,
    pub(super) no_repeat_ngram_size: usize,
    pub(super) max_length: usize,
    pub(super) max_initial_timestamp_index: u32,
    pub(super) suppress_blank: bool,
    pub(super) suppress_usual: bool,
    pub(super) suppress_tokens: Vec<u32>,
    top_k: usize,
    temperature: f32,
    pub(super) seed: Option<u64>,
    pub(super) cancellation: Cancellation,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self {
            beam_size: 5,
            patience: 1.0,
            hypotheses: 1,
            length_penalty: 1.0,
            repetition_penalty: 1.0,
            no_repeat_ngram_size: 0,
            max_length: 448,
            max_initial_timestamp_index: 50,
            suppress_blank: true,
            suppress_usual: true,
            suppress_tokens: Vec::new(),
            top_k: 1,
            temperature: 1.0,
            seed: None,
            cancellation: Cancellation::default(),
        }
    }
}

impl SearchOptions {
    setters! {
        /// The hypotheses kept, from 1 (greedy search) to 1,024. The default is 5.
        beam_size(size: usize) => beam_size: size;
        /// A beam stops when its size times this many hypotheses have finished. The default is 1.
        patience(factor: f32) => patience: factor;
        /// The sequences returned; at most `beam_size * patience`, unless they are sampled with a
        /// beam of 1.
        hypotheses(count: usize) => hypotheses: count;
        /// A score is the log-probability over the length to this power. The default is 1.
        length_penalty(power: f32) => length_penalty: power;
        /// Above 1, which is the default, discourages the tokens that a sequence already has.
        repetition_penalty(factor: f32) => repetition_penalty: factor;
        /// No run of this many tokens comes twice. The default, 0, allows any.
        no_repeat_ngram_size(size: usize) => no_repeat_ngram_size: size;
        /// The positions for the prompt and a sequence, which gets at most half. The default is 448.
        max_length(tokens: usize) => max_length: tokens;
        /// The latest first timestamp, in steps of 20 ms. The default is 50.
        max_initial_timestamp_index(steps: u32) => max_initial_timestamp_index: steps;
        /// Bans the first tokens that the model's configuration lists. On by default.
        suppress_blank(suppress: bool) => suppress_blank: suppress;
        /// Bans the tokens that the model's configuration lists. On by default.
        suppress_usual(suppress: bool) => suppress_usual: suppress;
        /// Bans these token ids too.
        suppress_tokens(ids: impl IntoIterator<Item = u32>)
            => suppress_tokens: ids.into_iter().collect();
        /// Samples among this many of the best tokens, or among all if 0. The default, 1, takes the best.
        top_k(count: usize) => top_k: count;
        /// Above 1, samples vary more; at 0, the best is taken. The default is 1.
        temperature(temperature: f32) => temperature: temperature;
        /// Makes samples repeatable. By default they differ from run to run.
        seed(seed: u64) => seed: Some(seed);
        /// A search that is being waited for ends in an error soon after `condition` starts to hold.
        cancel_when(condition: impl Fn() -> bool + Send + Sync + 'static)
            => cancellation: Cancellation::when(condition);
    }

    /// The search that these options describe, if they are in range.
    pub(super) fn strategy(&self) -> Result<Strategy> {
        let Self { beam_size, patience, hypotheses, length_penalty, temperature, .. } = *self;
        for (what, count) in [("beam size", beam_size), ("number of hypotheses", hypotheses)] {
            ensure_request!(
                (1..=MAX_HYPOTHESES).contains(&count),
                "the {what} must be from 1 to {MAX_HYPOTHESES}, not {count}"
            );
        }
        for (what, factor) in
            [("patience", patience), ("repetition penalty", self.repetition_penalty)]
        {
            ensure_request!(
                factor > 0.0 && factor.is_finite(),
                "the {what} must be above 0, not {factor}"
            );
        }
        ensure_request!(length_penalty.is_finite(), "the length penalty must be a finite number");
        let quota = (beam_size as f32 * patience).round() as usize;
        ensure_request!(
            hypotheses <= quota || (beam_size == 1 && self.top_k != 1),
            "{hypotheses} hypotheses are more than the beam size times the patience, {quota}"
        );

        let top_k = Some(self.top_k).filter(|&count| count > 0);
        let sampling = Sampling { temperature, top_k, top_p: None };
        let sampling = (self.top_k != 1 && temperature != 0.0).then_some(sampling);
        // Without a length penalty, a score only falls as its hypothesis grows.
        let stop =
            if length_penalty == 0.0 { Stop::Led(hypotheses) } else { Stop::Finished(quota) };
        Ok(match (beam_size, sampling) {
            (1, None) => Strategy::Greedy,
            (1, Some(sampling)) => Strategy::Sample { count: hypotheses, sampling },
            (size, sampling) => Strategy::Beam(Beam { stop, sampling, ..Beam::new(size) }),
        })
    }
}
