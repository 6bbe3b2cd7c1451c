//! Translation of text and of tokens. Each method takes a batch, and yields an item for each input.

use std::ops::ControlFlow;

use latimer::{Pending, Score, TranslateOptions, Translation};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::exception;
use crate::load::model;
use crate::options::{self, named};
use crate::stream::{Outlet, Stream};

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

        /// The text, its alternatives, and whether the source and the target were cut short.
        fn translate(
            &self,
            py: Python<'_>,
            texts: Vec<String>,
            options: &Bound<'_, PyDict>,
        ) -> PyResult<Stream> {
            let (translator, options) = (self.0.get()?, options::read(options)?);
            py.detach(|| translator.check(&options)).map_err(exception)?;
            let submit = move |index, text: String| translator.submit(&text, &options.nth(index));
            Stream::of_requests(texts, submit, |pending, outlet| {
                finish(pending, outlet, |result: Translation| {
                    let Translation { source_truncated, target_truncated, .. } = result;
                    (result.text, result.alternatives, source_truncated, target_truncated)
                })
            })
        }

        /// The target's tokens, and the log-probability of each.
        fn score_tokens(
            &self,
            pairs: Vec<(Vec<String>, Vec<String>)>,
            options: &Bound<'_, PyDict>,
        ) -> PyResult<Stream> {
            let (translator, options) = (self.0.get()?, options::read(options)?);
            let submit = move |_, (source, target): (Vec<String>, Vec<String>)| {
                translator.submit_score(&source, &target, &options)
            };
            Stream::of_requests(pairs, submit, |pending, outlet| {
                finish(pending, outlet, |score: Score| (score.tokens, score.log_probs))
            })
        }
    }
}

fn finish<T: 'static, P: for<'py> IntoPyObject<'py> + Send + 'static>(
    pending: Pending<T>,
    outlet: &Outlet,
    present: impl Fn(T) -> P,
) -> latimer::Result<()> {
    let flow =
        || if outlet.is_closed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    pending.wait_with(|_| flow())?.into_iter().for_each(|result| outlet.send(present(result)));
    Ok(())
}
