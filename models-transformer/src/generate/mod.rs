//! Continuing text with a decoder-only model.
//!
//! A prompt becomes a `plan`, and that a [`Generation`], which detokenizes its tokens as they come.

mod chat;
mod defaults;
mod detokenizer;
mod generation;
mod markers;
mod options;
mod partial;
mod penalties;
mod plan;
mod results;
mod score;
mod template;

use std::path::Path;
use std::sync::Arc;

use latimer_engine_core::backend::Backend;
use latimer_engine_core::engine::{Engine, Source, Workload};
use latimer_engine_core::select::Rules;
use latimer_engine_core::{Error, Result, TokenId, ensure_request};

pub use chat::Message;
use defaults::Defaults;
pub use generation::Generation;
pub(crate) use markers::Markers;
pub use options::GenerateOptions;
pub use results::{Completion, Finish, Step};
use template::Template;

use crate::Transformer;
use crate::text::Tokenizer;

/// The context of a model that states none.
const USUAL_CONTEXT: usize = 131_072;

/// A decoder-only model, running on one device.
#[derive(Debug)]
pub struct LanguageModel {
    engine: Engine,
    tokenizer: Tokenizer,
    markers: Markers,
    /// An error is kept until somebody chats.
    template: Result<Template>,
    /// An error is kept until somebody generates with them.
    defaults: Result<Arc<Defaults>>,
    /// The width of a row of logits.
    logits: usize,
    context: usize,
    /// The length beyond which a sequence needs the other decoder.
    long_after: usize,
    /// Whether it has linear attention, and so can reuse only the whole of a cached prompt.
    is_recurrent: bool,
}

impl LanguageModel {
    /// Loads `transformer`, which was imported from `directory`, into `backend`.
    pub fn load(
        directory: &Path,
        transformer: &Transformer,
        mut backend: Box<dyn Backend>,
    ) -> Result<Self> {
        let model = transformer.build_generator(&mut *backend)?;
        let (tokenizer, logits) =
            (Tokenizer::new(directory, transformer)?, transformer.vocabulary_size()?);
        Ok(Self {
            engine: Engine::start(backend, model)?,
            markers: Markers::read(directory, transformer, &tokenizer)?,
            template: Template::read(directory, &tokenizer.settings),
            defaults: Defaults::read(directory, logits).map(Arc::new),
            tokenizer,
            logits,
            context: transformer.max_positions().1.unwrap_or(USUAL_CONTEXT),
            long_after: transformer.spec.decoder.rotation_changes().unwrap_or(usize::MAX),
            is_recurrent: transformer
                .spec
                .decoder
                .layer_attention
                .iter()
                .any(|it| it.linear.is_some()),
        })
    }

    /// The engine, for requests below the level of a generation.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Its tokenizer and its tokens.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// The most tokens that it can attend to.
    pub fn context(&self) -> usize {
        self.context
    }

    /// A prompt of one token.
    pub fn workload(&self) -> Workload {
        Workload {
            source: Source::Tokens(Vec::new()),
            prompt: vec![TokenId(0)],
            constraint: Arc::new(Rules::default()),
        }
    }

    /// Checks that `options` are in range, and that the model has what they need.
    pub fn check(&self, options: &GenerateOptions) -> Result<()> {
        options.check()?;
        self.defaults(options)?;
        let lists = [&options.end_tokens, &options.static_tokens]
            .into_iter()
            .chain(&options.suppress_sequences);
        lists.into_iter().try_for_each(|ids| self.tokenizer.check_ids(ids))?;
        if options.text { self.tokenizer.check() } else { Ok(()) }
    }

    /// Checks that the model has a chat template.
    pub fn check_chat(&self) -> Result<()> {
        self.template.as_ref().map(drop).map_err(Clone::clone)
    }

    /// The tokens of `text`, unless it is far too long for the context. It is then not read whole.
    fn tokenize(&self, text: impl Iterator<Item = char>, framed: bool) -> Result<Vec<TokenId>> {
        match self.tokenizer.tokenize_start(text, framed, self.context)? {
            (tokenized, true) => Ok(tokenized.ids),
            (_, false) => Err(self.overlong()),
        }
    }

    /// The error for a prompt whose tokens have not all been counted.
    fn overlong(&self) -> Error {
        let context = self.context;
        Error::Request(format!(
            "the prompt has over {context} tokens, and the model's context holds {context}; shorten it"
        ))
    }

    /// Those that `options` leave in force.
    fn defaults(&self, options: &GenerateOptions) -> Result<Arc<Defaults>> {
        if options.model_defaults { self.defaults.clone() } else { Ok(Arc::default()) }
    }

    fn check_prompt(&self, tokens: &[TokenId]) -> Result<()> {
        ensure_request!(!tokens.is_empty(), "the prompt is empty");
        self.check_length(tokens.len())?;
        self.tokenizer.check_ids(tokens)
    }

    fn check_length(&self, len: usize) -> Result<()> {
        let context = self.context;
        ensure_request!(
            len <= context,
            "the prompt has {len} tokens, and the model's context holds {context}; shorten it"
        );
        Ok(())
    }
}

fn ids(numbers: &[u32]) -> Vec<TokenId> {
    numbers.iter().copied().map(TokenId).collect()
}
