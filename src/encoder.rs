//! Text to vectors.

use std::path::Path;
use std::sync::Arc;

use latimer_models_transformer::embed::TextEncoder;

use crate::device::{Replicas, describe_device};
use crate::generator::numbers;
use crate::load::loaders;
use crate::ndarray::{Array1, Array2};
use crate::pending::wait_for_all;
use crate::{EmbedOptions, Embedding, Error, HiddenStates, LoadOptions, Pending, Result};

/// A loaded encoder-only model.
///
/// Clones share the model. Whatever is asked of it at the same time is batched, and no result
/// depends on its neighbours.
///
/// ```no_run
/// let encoder = latimer::Encoder::load("sentence-transformers/all-MiniLM-L6-v2")?;
/// let vectors = encoder.embed_batch(&["A ferry leaves.", "A boat departs."], &Default::default())?;
/// println!("{}", vectors.row(0).dot(&vectors.row(1)));
/// # Ok::<(), latimer::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Encoder {
    models: Arc<Replicas<TextEncoder>>,
}

impl Encoder {
    loaders!();

    fn open(model: &Path, options: &LoadOptions) -> Result<Self> {
        Ok(Self { models: options.locate_text(model)?.load(options, TextEncoder::load)? })
    }

    /// The vector of `text`, of which only the first [`max_tokens`](Self::max_tokens) count.
    pub fn embed(&self, text: &str, options: &EmbedOptions) -> Result<Array1<f32>> {
        Ok(self.embed_batch(&[text], options)?.row(0).to_owned())
    }

    /// A row for each of `texts`. This is much faster than one after another. An array has no place
    /// for warnings, so they are logged; [`embeddings`](Self::embeddings) returns them.
    pub fn embed_batch(
        &self,
        texts: &[impl AsRef<str>],
        options: &EmbedOptions,
    ) -> Result<Array2<f32>> {
        let all = self.embeddings(texts, options)?;
        let (cut, most) = (all.iter().filter(|each| each.truncated).count(), self.max_tokens());
        if cut > 0 {
            tracing::warn!("{cut} of the texts were truncated to their first {most} tokens");
        }
        let width = all.first().map_or(self.dimensions(), |first| first.vector.len());
        Ok(Array2::from_shape_fn((all.len(), width), |(row, column)| all[row].vector[column]))
    }

    /// Each text's vector, with its number of tokens and its warnings.
    pub fn embeddings(
        &self,
        texts: &[impl AsRef<str>],
        options: &EmbedOptions,
    ) -> Result<Vec<Embedding>> {
        let options = &options.clone().grouped();
        wait_for_all(texts.iter().map(|text| self.submit(text.as_ref(), options)))
    }

    /// Starts to embed `text`.
    pub fn submit(&self, text: &str, options: &EmbedOptions) -> Result<Pending<Embedding>> {
        self.check(options)?;
        Pending::of(self.models.idlest().embed(text, options))
    }

    /// Starts to embed `tokens`, to which nothing is added.
    pub fn submit_tokens(
        &self,
        tokens: &[u32],
        options: &EmbedOptions,
    ) -> Result<Pending<Embedding>> {
        self.models.first().check(options)?;
        Pending::of(self.models.idlest().embed_tokens(tokens, options))
    }

    /// Starts to compute the state of each of `tokens`. There are no `types`, or one for each.
    pub fn submit_states(&self, tokens: &[u32], types: &[u32]) -> Result<Pending<HiddenStates>> {
        Pending::of(self.models.idlest().states(tokens, types))
    }

    /// All the tokens of `text`, with those that the model expects around it.
    pub fn tokenize(&self, text: &str) -> Result<Vec<u32>> {
        self.models.first().tokenizer().encode(text).map(numbers).map_err(Error::input)
    }

    /// Each id's token, as the model's files spell it.
    pub fn vocabulary(&self) -> Result<&[String]> {
        Ok(self.models.first().tokenizer().vocabulary()?.tokens())
    }

    /// The numbers in a vector, unless options ask for another count.
    pub fn dimensions(&self) -> usize {
        self.models.first().dimensions()
    }

    /// The tokens that a text is cut down to.
    pub fn max_tokens(&self) -> usize {
        self.models.first().max_tokens()
    }

    /// Checks that the model can embed text with `options`, as embedding does.
    pub fn check(&self, options: &EmbedOptions) -> Result<()> {
        let model = self.models.first();
        model.check(options).and_then(|()| model.tokenizer().check()).map_err(Error::from)
    }

    describe_device!();
}
