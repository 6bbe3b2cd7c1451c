//! Orders documents by how well they answer a query.

use std::path::Path;
use std::sync::Arc;

use latimer_models_transformer::rerank::CrossEncoder;

use crate::device::{Replicas, describe_device};
use crate::load::loaders;
use crate::pending::wait_for_all;
use crate::{Error, LoadOptions, Pending, Relevance, Result};

/// A loaded cross-encoder.
///
/// Clones share the model. Whatever is asked of it at the same time is batched, and no result
/// depends on its neighbours.
#[derive(Clone, Debug)]
pub struct Reranker {
    models: Arc<Replicas<CrossEncoder>>,
}

impl Reranker {
    loaders!();

    fn open(model: &Path, options: &LoadOptions) -> Result<Self> {
        Ok(Self { models: options.locate_text(model)?.load(options, CrossEncoder::load)? })
    }

    /// The index and the relevance of each of `documents`, the best first.
    pub fn rank(
        &self,
        query: &str,
        documents: &[impl AsRef<str>],
    ) -> Result<Vec<(usize, Relevance)>> {
        Ok(Self::order(self.score(query, documents)?))
    }

    /// The relevance of each of `documents`, in their own order.
    pub fn score(&self, query: &str, documents: &[impl AsRef<str>]) -> Result<Vec<Relevance>> {
        let submit = self.submitter(query)?;
        wait_for_all(documents.iter().map(|document| submit(document.as_ref())))
    }

    /// A function that starts to score a document against `query`, and does not wait.
    pub fn submitter(
        &self,
        query: &str,
    ) -> Result<impl Fn(&str) -> Result<Pending<Relevance>> + Send + Sync + use<>> {
        let (models, query) =
            (Arc::clone(&self.models), self.models.first().query(query).map_err(Error::input)?);
        Ok(move |document: &str| Pending::of(models.idlest().score(&query, document)))
    }

    /// Each of `scores` with its index, the best first. Equal ones keep their order.
    pub fn order(scores: Vec<Relevance>) -> Vec<(usize, Relevance)> {
        let mut ranked = Vec::from_iter(scores.into_iter().enumerate());
        ranked.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
        ranked
    }

    describe_device!();
}
