//! Continuing text.

use std::path::Path;
use std::sync::Arc;

use futures_lite::future::block_on;
use latimer_engine_core::TokenId;
use latimer_models_transformer::generate::{self, LanguageModel};

use crate::device::{Replicas, describe_device};
use crate::load::loaders;
use crate::ndarray::Array2;
use crate::pending::wait_for_all;
use crate::{Completion, Error, GenerateOptions, LoadOptions, Message, Pending, Result, Step};

/// A loaded decoder-only model.
///
/// Clones share the model. Whatever is asked of it at the same time is batched, and no result
/// depends on its neighbours.
///
/// ```no_run
/// use latimer::{GenerateOptions, Generator, Message};
///
/// let generator = Generator::load("HuggingFaceTB/SmolLM2-135M-Instruct")?;
/// let question = [Message::user("What is a lighthouse for?")];
/// for step in generator.start_chat(&question, &GenerateOptions::default())? {
///     print!("{}", step?.text);
/// }
/// # Ok::<(), latimer::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Generator {
    models: Arc<Replicas<LanguageModel>>,
}

/// A generation under way, which yields a [`Step`] for each token.
///
/// With a single hypothesis, steps come as they are chosen, and otherwise at the end. It ends
/// after an error. The work goes on in the background, and dropping this stops it.
#[derive(Debug)]
#[must_use = "dropping this cancels the work"]
pub struct Generation(generate::Generation);

impl Generator {
    loaders!();

    fn open(model: &Path, options: &LoadOptions) -> Result<Self> {
        Ok(Self { models: options.locate_text(model)?.load(options, LanguageModel::load)? })
    }

    /// Continues `prompt`.
    pub fn generate(&self, prompt: &str, options: &GenerateOptions) -> Result<Completion> {
        self.start(prompt, options)?.wait()
    }

    /// Continues many prompts, which is much faster than one after another.
    pub fn generate_batch(
        &self,
        prompts: &[impl AsRef<str>],
        options: &GenerateOptions,
    ) -> Result<Vec<Completion>> {
        let options = options.clone().grouped();
        let started = (0..)
            .zip(prompts)
            .map(|(index, prompt)| self.start(prompt.as_ref(), &options.nth(index)));
        started.collect::<Result<Vec<_>>>()?.into_iter().map(Generation::wait).collect()
    }

    /// Writes the assistant's answer to `messages`, which the model's chat template lays out.
    pub fn chat(&self, messages: &[Message], options: &GenerateOptions) -> Result<Completion> {
        self.start_chat(messages, options)?.wait()
    }

    /// Starts to continue `prompt`. One that is longer than the [context](Self::context) is an error.
    pub fn start(&self, prompt: &str, options: &GenerateOptions) -> Result<Generation> {
        self.check(options)?;
        self.models.idlest().continue_text(prompt, options).map(Generation).map_err(Error::input)
    }

    /// Starts to answer `messages`.
    pub fn start_chat(
        &self,
        messages: &[Message],
        options: &GenerateOptions,
    ) -> Result<Generation> {
        self.check(options).and_then(|()| self.check_chat())?;
        self.models.idlest().answer(messages, options).map(Generation).map_err(Error::input)
    }

    /// Starts to continue `tokens`, to which nothing is added.
    pub fn start_tokens(&self, tokens: &[u32], options: &GenerateOptions) -> Result<Generation> {
        self.check(options)?;
        self.models.idlest().continue_tokens(tokens, options).map(Generation).map_err(Error::input)
    }

    /// For each text, the log-probability of each of its [tokens](Self::tokenize) but the first.
    pub fn score_batch(&self, texts: &[impl AsRef<str>]) -> Result<Vec<Vec<f32>>> {
        wait_for_all(
            texts.iter().map(|text| Pending::of(self.models.idlest().score_text(text.as_ref()))),
        )
    }

    /// Starts to find the log-probability of each of `tokens` but the first.
    pub fn submit_score(&self, tokens: &[u32]) -> Result<Pending<Vec<f32>>> {
        Pending::of(self.models.idlest().score(tokens))
    }

    /// Starts to compute the logits after each of `tokens`: a row with a column for each id.
    pub fn submit_logits(&self, tokens: &[u32]) -> Result<Pending<Array2<f32>>> {
        Pending::of(self.models.idlest().logits(tokens))
    }

    /// The tokens of `text`, with any that the model expects before it.
    pub fn tokenize(&self, text: &str) -> Result<Vec<u32>> {
        self.models.first().tokenizer().encode(text).map(numbers).map_err(Error::input)
    }

    /// The tokens that a chat with `messages` starts from.
    pub fn tokenize_chat(&self, messages: &[Message]) -> Result<Vec<u32>> {
        self.check_chat()?;
        self.models.first().chat_tokens(messages).map(numbers).map_err(Error::input)
    }

    /// The text of `tokens`, without the special ones.
    pub fn detokenize(&self, tokens: &[u32]) -> Result<String> {
        let ids = Vec::from_iter(tokens.iter().copied().map(TokenId));
        self.models.first().tokenizer().decode(&ids).map_err(Error::input)
    }

    /// The bytes that `token` adds to a text, which may be part of a character. A special token gives
    /// its name.
    pub fn token_bytes(&self, token: u32) -> Result<Vec<u8>> {
        self.models.first().tokenizer().token_bytes(TokenId(token)).map_err(Error::input)
    }

    /// Each id's token, as the model's files spell it.
    pub fn vocabulary(&self) -> Result<&[String]> {
        Ok(self.models.first().tokenizer().vocabulary()?.tokens())
    }

    /// The most tokens that the model attends to.
    pub fn context(&self) -> usize {
        self.models.first().context()
    }

    /// Checks that the model can generate with `options`, as generating does.
    pub fn check(&self, options: &GenerateOptions) -> Result<()> {
        self.models.first().check(options).map_err(Error::from)
    }

    /// Checks that the model has a chat template, as chatting does.
    pub fn check_chat(&self) -> Result<()> {
        self.models.first().check_chat().map_err(Error::from)
    }

    describe_device!();
}

impl Generation {
    /// Starts another generation from the same prompt, which is not tokenized or stored again. With
    /// [`cache_prompt`](GenerateOptions::cache_prompt), it is not computed again either.
    pub fn fork(&self, options: &GenerateOptions) -> Result<Self> {
        self.0.fork(options).map(Self).map_err(Error::input)
    }

    /// Blocks until it has ended. The result includes the steps that have been yielded.
    pub fn wait(self) -> Result<Completion> {
        self.0.wait().map_err(Error::input)
    }

    /// [`wait`](Self::wait) for async code.
    pub async fn finish(self) -> Result<Completion> {
        self.0.finish().await.map_err(Error::input)
    }

    /// The iterator's `next` for async code. A call that is dropped loses nothing.
    pub async fn next_step(&mut self) -> Result<Option<Step>> {
        self.0.next().await.map_err(Error::input)
    }
}

impl Iterator for Generation {
    type Item = Result<Step>;

    fn next(&mut self) -> Option<Result<Step>> {
        block_on(self.next_step()).transpose()
    }
}

pub(crate) fn numbers(ids: Vec<TokenId>) -> Vec<u32> {
    ids.into_iter().map(|id| id.0).collect()
}
