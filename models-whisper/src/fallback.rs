//! Decodes one window, and tries again at a higher temperature while the result looks wrong.

use std::io::Read;
use std::sync::Arc;

use flate2::Compression;
use flate2::read::ZlibEncoder;
use latimer_engine_core::decode::{Beam, Hypothesis, Search, Stop, Strategy};
use latimer_engine_core::engine::{Decode, Encoding, Probe};
use latimer_engine_core::select::Sampling;
use latimer_engine_core::{Error, Result, TokenId};

use crate::context::Context;
use crate::prompt::Prompt;
use crate::rules::Finishing;
use crate::short_context;
use crate::timestamps::MAX_OPENED_FRAMES;
use latimer_speech::TranscribeOptions;

/// One decoding of a window.
#[derive(Clone, Debug)]
pub(crate) struct Attempt {
    pub tokens: Vec<TokenId>,
    pub text: String,
    /// Whether the limit on tokens ended it.
    pub truncated: bool,
    pub temperature: f32,
    pub avg_logprob: f32,
    pub compression_ratio: f32,
    pub no_speech_prob: f32,
}

impl Attempt {
    pub(crate) fn is_silence(&self, options: &TranscribeOptions) -> bool {
        self.doubts_speech(options)
            && (options.log_prob_threshold.is_none() || self.is_improbable(options))
    }

    pub(crate) fn doubts_speech(&self, options: &TranscribeOptions) -> bool {
        options.no_speech_threshold.is_some_and(|most| self.no_speech_prob > most)
    }

    pub(crate) fn is_loop(&self, options: &TranscribeOptions) -> bool {
        options.compression_ratio_threshold.is_some_and(|most| self.compression_ratio > most)
    }

    pub(crate) fn is_improbable(&self, options: &TranscribeOptions) -> bool {
        options.log_prob_threshold.is_some_and(|least| self.avg_logprob < least)
    }
}

/// What is to be decoded.
pub(crate) struct Decoding<'a> {
    pub cx: &'a Context<'a>,
    pub encoding: &'a Encoding,
    pub prompt: &'a Prompt,
    /// If it was cut at a pause, the frame at which its speech ends.
    pub speech_end: Option<usize>,
    /// Makes its samples differ from other windows'.
    pub seed: u64,
}

impl Decoding<'_> {
    /// The first acceptable attempt, or else the best. A loop is acceptable if it `is_divided`, since
    /// the window's parts will be decoded.
    pub(crate) async fn with_fallback(
        &self,
        is_divided: impl Fn(&Attempt) -> bool,
    ) -> Result<Attempt> {
        let (options, mut best) = (self.cx.options(), None);
        for &temperature in &options.temperatures {
            let next = self.attempt(temperature, usize::MAX).await?;
            if keep_best(&mut best, next, options, &is_divided) {
                break;
            }
        }
        best.ok_or_else(|| Error::Request("at least one temperature is needed".into()))
    }

    /// One attempt at a short encoding of `frames` of audio, unless it looks wrong.
    pub(crate) async fn try_short(&self, frames: usize) -> Result<Option<Attempt>> {
        let options = self.cx.options();
        let most = self.prompt.forced + short_context::most_tokens(frames);
        let attempt = self.attempt(options.temperatures[0], most).await?;
        let fault = short_context::fault(&attempt, frames, &self.cx.model.vocabulary, options);
        fault.inspect(|fault| tracing::debug!("a short window {fault}, and is encoded in full"));
        Ok(fault.is_none().then_some(attempt))
    }

    /// One attempt, whose forced and new tokens are at most `most_tokens`.
    pub(crate) async fn attempt(&self, temperature: f32, most_tokens: usize) -> Result<Attempt> {
        let (model, options, prompt) = (self.cx.model, self.cx.options(), self.prompt);
        // Timing the words takes the instruction and two more tokens besides the text.
        let room = model.context.saturating_sub(5);
        let usual = if options.is_sequential() { model.context / 2 } else { room };
        let max_tokens = options.max_new_tokens.map_or(usual, |new| room.min(prompt.forced + new));
        let (strategy, end) = (strategy(options, temperature), vec![model.vocabulary.end]);
        let until = self.speech_end.unwrap_or(0).saturating_sub(MAX_OPENED_FRAMES);
        let rules = &self.cx.prepared.rules;
        let rules = if prompt.timestamps { rules.clone() } else { rules.untimed().into() };
        let search = Search {
            constraint: Arc::new(Finishing { rules, until }),
            forced: prompt.forced,
            seed: self.seed << 32 | u64::from(temperature.to_bits()),
            ..Search::new(strategy, end, max_tokens.min(most_tokens))
        };
        let request = Decode {
            prompt: prompt.tokens.clone(),
            probes: vec![Probe::new(prompt.start, vec![model.vocabulary.no_speech])],
            search: Some(search),
            ..Decode::default()
        };
        let decoded = self.cx.decode(self.encoding, request).await?;

        let score = |hypothesis: &Hypothesis| {
            hypothesis.log_prob
                / (hypothesis.tokens.len().max(1) as f32).powf(options.length_penalty)
        };
        let best = decoded.hypotheses.into_iter().max_by(|a, b| score(a).total_cmp(&score(b)));
        let best = best.unwrap_or_default();
        let text = model.vocabulary.decode(&best.tokens);
        Ok(Attempt {
            temperature,
            avg_logprob: best.log_prob / (best.tokens.len() + 1) as f32,
            compression_ratio: compression_ratio(text.trim()),
            no_speech_prob: decoded.probes[0][0].exp(),
            truncated: best.end.is_none(),
            tokens: best.tokens,
            text,
        })
    }
}

fn strategy(options: &TranscribeOptions, temperature: f32) -> Strategy {
    let sampling = Sampling { temperature, top_k: None, top_p: None };
    match options.beam_size {
        _ if temperature > 0.0 => Strategy::Sample { count: options.best_of, sampling },
        1 => Strategy::Greedy,
        // Without a length penalty, a score only falls as its hypothesis grows.
        size if options.length_penalty == 0.0 => {
            Strategy::Beam(Beam { stop: Stop::Led(1), ..Beam::new(size) })
        }
        size => {
            let stop = Stop::Finished((size as f32 * options.patience).round() as usize);
            Strategy::Beam(Beam { stop, ..Beam::new(size) })
        }
    }
}

/// Makes `next` the `best` and returns true if it is acceptable. Otherwise the best is the most
/// probable so far, a loop only if all are, with the last temperature that was tried.
fn keep_best(
    best: &mut Option<Attempt>,
    next: Attempt,
    options: &TranscribeOptions,
    accepts_loop: impl Fn(&Attempt) -> bool,
) -> bool {
    let is_good =
        if next.is_loop(options) { accepts_loop(&next) } else { !next.is_improbable(options) };
    if is_good || next.is_silence(options) {
        *best = Some(next);
        return true;
    }
    let Attempt { temperature, avg_logprob, compression_ratio, .. } = next;
    tracing::debug!(temperature, avg_logprob, compression_ratio, "a window's text was rejected");
    let merit = |attempt: &Attempt| (!attempt.is_loop(options), attempt.avg_logprob);
    let kept = best.take().filter(|best| merit(best) >= merit(&next)).unwrap_or(next);
    *best = Some(Attempt { temperature, ..kept });
    false
}

fn compression_ratio(text: &str) -> f32 {
    let mut compressed = Vec::new();
    ZlibEncoder::new(text.as_bytes(), Compression::default())
        .read_to_end(&mut compressed)
        .expect("memory can be read");
    text.len() as f32 / compressed.len() as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Falls back over attempts with these mean log-probabilities, ratios and silence
    /// probabilities. Returns which was chosen, and how many were made.
    fn choose(outcomes: &[(f32, f32, f32)]) -> (u32, usize) {
        let mut best = None;
        for (index, &(avg_logprob, compression_ratio, no_speech_prob)) in (0..).zip(outcomes) {
            let next = Attempt {
                tokens: vec![TokenId(index)],
                text: String::new(),
                truncated: false,
                temperature: index as f32,
                avg_logprob,
                compression_ratio,
                no_speech_prob,
            };
            if keep_best(&mut best, next, &TranscribeOptions::default(), |_| false) {
                break;
            }
        }
        let chosen = best.unwrap();
        (chosen.tokens[0].0, chosen.temperature as usize + 1)
    }

    #[test]
    fn loops_and_improbable_texts_are_tried_again_until_one_is_neither() {
        assert_eq!(
            choose(&[(-0.1, 2.5, 0.0), (-1.1, 1.0, 0.0), (-0.9, 2.3, 0.0), (-0.1, 1.0, 0.0)]),
            (2, 3)
        );
    }

    #[test]
    fn improbable_text_over_silence_is_not_tried_again() {
        assert_eq!(choose(&[(-1.1, 1.0, 0.7), (-0.1, 1.0, 0.7)]), (0, 1));
    }

    #[test]
    fn when_all_fail_the_likeliest_that_is_no_loop_is_kept() {
        assert_eq!(choose(&[(-0.1, 9.0, 0.0), (-1.2, 1.0, 0.0), (-1.5, 1.0, 0.0)]), (1, 3));
        assert_eq!(choose(&[(-0.3, 9.0, 0.0), (-0.2, 9.0, 0.0), (-0.4, 9.0, 0.0)]), (1, 3));
    }

    #[test]
    fn repeated_text_compresses_past_the_limit_and_prose_does_not() {
        assert!(compression_ratio(&"Thank you for watching. ".repeat(5)) > 2.4);
        assert!(compression_ratio("The ferry leaves at nine, unless the fog is too thick.") < 1.0);
    }
}
