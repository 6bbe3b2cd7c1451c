//! Embedding text with an encoder-only model.

mod modules;
mod pooling;
mod settings;

use std::path::Path;
use std::sync::Arc;

use latimer_engine_core::backend::Backend;
use latimer_engine_core::engine::{Engine, Group, Model, Pending, Source, Values};
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Result, TokenId, ensure_request, setters, within};
use ndarray::{Array1, Array2};

pub(crate) use modules::module_folders;
use modules::{Modules, normalise};
use pooling::Pooling;

use crate::Transformer;
use crate::build::EncoderGraph;
use crate::text::Tokenizer;

/// An encoder-only model, running on one device.
#[derive(Debug)]
pub struct TextEncoder {
    engine: Engine,
    tokenizer: Tokenizer,
    modules: Arc<Modules>,
    width: usize,
    positions: usize,
    /// The ids of tokens, and of their types. A model that has no types takes only zero.
    sizes: (usize, Option<usize>),
}

/// How to embed. The defaults are those of the model's sentence-transformers configuration.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EmbedOptions {
    prefix: Option<String>,
    dimensions: Option<usize>,
    normalise: bool,
    group: Group,
}

/// One text as a vector.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Embedding {
    /// The vector.
    pub vector: Array1<f32>,
    /// The tokens that the model saw.
    pub tokens: usize,
    /// Whether the text was too long, and its end was left out.
    pub truncated: bool,
    /// A sentence for each thing that was lost, such as that end.
    pub warnings: Vec<String>,
}

/// An encoder's own result for one sequence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HiddenStates {
    /// The last layer's row for each token.
    pub states: Array2<f32>,
    /// What BERT's pooler makes of the first, if the model has one.
    pub pooled: Option<Array1<f32>>,
}

impl EmbedOptions {
    setters! {
        /// Text to put before each text, such as E5's `query: `, in place of the model's default prompt.
        prefix(text: impl Into<String>) => prefix: Some(text.into());
        /// Keeps only the first so many numbers of each vector. One of unit length is scaled back to that.
        dimensions(count: usize) => dimensions: Some(count);
        /// Whether vectors are scaled to unit length even if the model does not say so.
        normalise(always: bool) => normalise: always;
    }

    /// Makes all that is started with these options, or with copies of them, take one turn in the
    /// scheduler, so that it does not hold up other callers. A batch always does.
    #[must_use]
    pub fn grouped(self) -> Self {
        Self { group: self.group.shared(), ..self }
    }
}

impl TextEncoder {
    /// Loads `transformer`, which was imported from `directory`, into `backend`.
    pub fn load(
        directory: &Path,
        transformer: &Transformer,
        mut backend: Box<dyn Backend>,
    ) -> Result<Self> {
        let graphs = transformer.build_encoder(&mut *backend)?;
        let (tokenizer, width) =
            (Tokenizer::new(directory, transformer)?, transformer.spec.encoder.width);
        let types = transformer.tensors.get("encoder/embeddings_1/weight").map(Tensor::rows);
        Ok(Self {
            modules: Arc::new(Modules::read(directory, &tokenizer.settings, width)?),
            engine: Engine::start(backend, Model { forward: graphs, ..Model::default() })?,
            tokenizer,
            width,
            positions: transformer.max_positions().0.unwrap_or(usize::MAX),
            sizes: (transformer.vocabulary_size()?, types),
        })
    }

    /// The engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Its tokenizer and its tokens.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// The numbers in a vector, unless options ask for another count.
    pub fn dimensions(&self) -> usize {
        self.modules.dimensions.min(self.modules.settings.kept_dimensions)
    }

    /// The tokens that a text is cut down to.
    pub fn max_tokens(&self) -> usize {
        self.modules.settings.max_tokens.min(self.positions)
    }

    /// Checks that `options` are in range.
    pub fn check(&self, options: &EmbedOptions) -> Result<()> {
        within("the dimensions", options.dimensions, 1..=self.modules.dimensions)
    }

    /// Starts to embed `text`.
    pub fn embed(&self, text: &str, options: &EmbedOptions) -> Result<Pending<Embedding>> {
        let (settings, most) = (&self.modules.settings, self.max_tokens());
        let prefix = options.prefix.as_ref().unwrap_or(&settings.prefix);
        let tokenize = |text: &str| {
            let text = prefix.chars().chain(text.chars());
            match settings.lowers_case {
                true => {
                    self.tokenizer.tokenize_start(text.flat_map(char::to_lowercase), true, most)
                }
                false => self.tokenizer.tokenize_start(text, true, most),
            }
        };
        let (mut tokenized, is_whole) = tokenize(text)?;
        let len = tokenized.ids.len();
        let truncated = len > most || !is_whole;
        ensure_request!(
            !(truncated && settings.keeps_the_end),
            "the text has over {most} tokens, and Latimer does not implement the tokenizer's \
             truncation_side, which is left; shorten it"
        );
        if len > most {
            let closing = tokenized.closing.min(most);
            tokenized.ids.drain(most - closing..len - closing);
        }
        let mut skipped = 0;
        if !self.modules.pools_prefix && !prefix.is_empty() {
            skipped = tokenize("").map(|(prefix, _)| prefix.ids.len() - prefix.closing)?;
        }
        self.start(tokenized.ids, skipped, truncated, options)
    }

    /// Starts to embed `tokens`, which include the special ones.
    pub fn embed_tokens(
        &self,
        tokens: &[u32],
        options: &EmbedOptions,
    ) -> Result<Pending<Embedding>> {
        self.start(tokens.iter().copied().map(TokenId).collect(), 0, false, options)
    }

    /// Starts to compute the states of `tokens`. There are no `types`, or one for each.
    pub fn states(&self, tokens: &[u32], types: &[u32]) -> Result<Pending<HiddenStates>> {
        let tokens = Vec::from_iter(tokens.iter().copied().map(TokenId));
        ensure_request!(
            types.is_empty() || types.len() == tokens.len(),
            "there must be one type for each token"
        );
        let pending = match self.sizes {
            (words, Some(count)) if types.iter().any(|&kind| kind > 0) => {
                self.check_tokens(&tokens)?;
                ensure_request!(
                    types.iter().all(|&kind| (kind as usize) < count),
                    "the model has {count} types of token"
                );
                let pairs = tokens
                    .iter()
                    .zip(types)
                    .flat_map(|(&id, &kind)| [id, TokenId(words as u32 + kind)]);
                let source = Source::Tokens(pairs.collect());
                self.engine.forward(EncoderGraph::TypedStates as usize, source, &Group::default())
            }
            _ => self.run(EncoderGraph::States, tokens, &Group::default())?,
        };
        let width = self.width;
        Ok(pending.map(move |values| {
            let mut values = values.into_iter();
            let states = rows(values.next().unwrap_or_default(), width);
            HiddenStates { states, pooled: values.next().map(Array1::from) }
        }))
    }

    /// The first `skipped` tokens are left out of the pooling.
    fn start(
        &self,
        ids: Vec<TokenId>,
        skipped: usize,
        truncated: bool,
        options: &EmbedOptions,
    ) -> Result<Pending<Embedding>> {
        self.check(options)?;
        // The usual poolings are done on the device, so that only a row comes back.
        let graph = match (&self.modules.poolings[..], skipped) {
            ([Pooling::Cls], 0) => EncoderGraph::First,
            ([Pooling::Mean], 0) => EncoderGraph::Mean,
            _ => EncoderGraph::States,
        };
        let (tokens, width, modules, options) =
            (ids.len(), self.width, Arc::clone(&self.modules), options.clone());
        let pending = self.run(graph, ids, &options.group)?;
        Ok(pending.map(move |mut values| {
            let states = rows(values.swap_remove(0), width);
            let skipped = skipped.min(states.nrows() - 1);
            let pooled = modules.poolings.iter().flat_map(|pooling| pooling.of(&states, skipped));
            let mut vector = modules.finish(pooled.collect());
            vector.truncate(options.dimensions.unwrap_or(modules.settings.kept_dimensions));
            if options.normalise || (modules.ends_normalised() && options.dimensions.is_some()) {
                normalise(&mut vector);
            }
            let cut = || format!("the text was truncated to its first {tokens} tokens");
            let warnings = Vec::from_iter(truncated.then(cut));
            Embedding { vector: vector.into(), tokens, truncated, warnings }
        }))
    }

    fn run(
        &self,
        graph: EncoderGraph,
        ids: Vec<TokenId>,
        group: &Group,
    ) -> Result<Pending<Values>> {
        self.check_tokens(&ids)
            .map(|()| self.engine.forward(graph as usize, Source::Tokens(ids), group))
    }

    fn check_tokens(&self, ids: &[TokenId]) -> Result<()> {
        let (len, most) = (ids.len(), self.positions);
        ensure_request!(
            (1..=most).contains(&len),
            "the model takes from 1 to {most} tokens, not {len}"
        );
        self.tokenizer.check_ids(ids)
    }
}

/// An output's values, as its rows of `width`.
pub(crate) fn rows(values: Vec<f32>, width: usize) -> Array2<f32> {
    Array2::from_shape_vec((values.len() / width, width), values).expect("an output has whole rows")
}
