//! Translation of text and of tokens. Each method takes a batch, and yields an item for each input.

use std::ops::ControlFlow;

use latimer::{Pending, Score, TokenTranslation, TranslateOptions, Translation};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::exception;
use crate::load::model;
use crate::options::{self, named};
use crate::search::Hypothesis;
use crate::stream::{Producer, Stream};

/// A source's tokens, and a target's or its start's.
type Pair = (Vec<String>, Vec<String>);

named!(TranslateOptions {
    source_language: String,
    target_language: String,
    source_prefix: String,
    target_prefix: String,
    split_sentences: bool,
    beam_size: usize,
    patience: f32,
    hypotheses: usize,
    length_penalty: f32,
    coverage_penalty: f32,
    repetition_penalty: f32,
    no_repeat_ngram_size: usize,
    disable_unknown: bool,
    replace_unknowns: bool,
    use_vocabulary_map: bool,
    suppress_sequences: Vec<Vec<String>>,
    end_tokens: Vec<String>,
    prefix_bias: f32,
    alternatives: f32,
    attention: bool,
    top_k: usize,
    top_p: f32,
    temperature: f32,
    seed: u64,
    max_input_length: usize,
    min_length: usize,
    max_length: usize,
    batch_size: usize,
    batch_tokens: usize,
});

model! {
    /// A loaded encoder-decoder model for text.
    Translator {
        /// The codes of the source languages, and of the target languages.
        fn languages(&self, py: Python<'_>) -> PyResult<(Vec<String>, Vec<String>)> {
            let translator = self.0.get()?;
            let languages = py.detach(|| translator.languages()).map_err(exception)?;
            Ok((languages.sources, languages.targets))
        }

        /// Each target id's token.
        fn vocabulary(&self) -> PyResult<Vec<String>> {
            Ok(self.0.get()?.target_vocabulary())
        }

        /// The text, its alternatives, whether the source and the target were cut short, and warnings.
        fn translate(
            &self,
            py: Python<'_>,
            texts: Vec<String>,
            options: &Bound<'_, PyDict>,
        ) -> PyResult<Stream> {
            let (translator, options) = (self.0.get()?, options::read::<TranslateOptions>(options)?.grouped());
            py.detach(|| translator.check(&options)).map_err(exception)?;
            let submit = move |index, text: String, producer: &Producer| {
                translator.submit(&text, &options.nth(index).cancel_when(producer.watch()))
            };
            Stream::of_pending(texts, submit, |result: Translation| {
                let Translation { text, alternatives, warnings, .. } = result;
                (text, alternatives, result.source_truncated, result.target_truncated, warnings)
            })
        }

        /// The hypotheses.
        fn search(
            &self,
            pairs: Vec<Pair>,
            follow: bool,
            options: &Bound<'_, PyDict>,
        ) -> PyResult<Stream> {
            let (translator, options) = (self.0.get()?, options::read::<TranslateOptions>(options)?.grouped());
            let submit = move |index, (source, prefix): Pair, producer: &Producer| {
                let options = options.nth(index).cancel_when(producer.watch());
                translator.submit_tokens(&source, &prefix, &options)
            };
            Stream::of_requests(pairs, submit, move |pending, producer| report(pending, follow, producer))
        }

        /// The target's tokens, and the log-probability of each.
        fn score(&self, pairs: Vec<Pair>, options: &Bound<'_, PyDict>) -> PyResult<Stream> {
            let (translator, options) = (self.0.get()?, options::read::<TranslateOptions>(options)?.grouped());
            let submit = move |_, (source, target): Pair, _: &Producer| {
                translator.submit_score(&source, &target, &options)
            };
            Stream::of_pending(pairs, submit, |score: Score| (score.tokens, score.log_probs))
        }
    }
}

fn report(
    pending: Pending<TokenTranslation>,
    follow: bool,
    producer: &Producer,
) -> latimer::Result<()> {
    let translation = pending.wait_with(|token| {
        if let Some(log_prob) = token.log_prob.filter(|_| follow) {
            producer.send((token.token.to_owned(), log_prob));
        }
        ControlFlow::Continue(())
    })?;
    let hypotheses = translation.into_iter().flat_map(|translation| translation.hypotheses);
    producer.send(Vec::from_iter(hypotheses.map(|found| Hypothesis {
        tokens: found.tokens,
        end_token: found.end_token,
        score: found.score,
        log_prob: found.log_prob,
        attention: found.attention,
    })));
    Ok(())
}
