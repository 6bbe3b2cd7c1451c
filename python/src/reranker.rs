//! Scores for pairs of texts.

use latimer::Relevance;
use pyo3::prelude::*;

use crate::error::exception;
use crate::load::model;
use crate::stream::{Producer, Stream};

model! {
    /// A loaded cross-encoder.
    Reranker {
        /// For each document: its score, its probability, and whether the pair was cut short.
        fn score(&self, py: Python<'_>, query: String, documents: Vec<String>) -> PyResult<Stream> {
            let reranker = self.0.get()?;
            let score = py.detach(|| reranker.submitter(&query)).map_err(exception)?;
            let submit = move |_, document: String, _: &Producer| score(&document);
            Stream::of_pending(documents, submit, |Relevance { score, probability, truncated, .. }| {
                (score, probability, truncated)
            })
        }
    }
}
