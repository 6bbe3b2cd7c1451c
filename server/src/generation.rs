//! Generations as jobs, whose steps a connection awaits.

use std::sync::Arc;

use latimer::{Finish, GenerateOptions, Generation, Generator, Message};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::refusal::{Cause, Refusal};
use crate::service::{Lane, Served, Service};

pub(crate) enum Prompt {
    Text(String),
    Tokens(Vec<u32>),
    Chat(Vec<Message>),
}

/// Some continuations of each of some prompts. They are counted through all, and come in order.
pub(crate) struct Job {
    /// `None` marks the end.
    updates: UnboundedReceiver<Result<Option<Update>, Refusal>>,
    _interest: DropGuard,
}

pub(crate) struct Update {
    pub choice: usize,
    pub text: String,
    /// On a choice's last.
    pub end: Option<End>,
}

#[derive(Clone)]
pub(crate) struct End {
    pub finish: Finish,
    /// A prompt is counted with its first choice only.
    pub prompt_tokens: usize,
    pub tokens: usize,
    pub warnings: Vec<String>,
}

pub(crate) fn model(service: &Service) -> Result<&Served<Generator>, Refusal> {
    let reason = "this server does not generate text; start it with --generation-model";
    service.generator.as_ref().ok_or_else(|| Cause::NotFound.because(reason))
}

impl Job {
    /// Each prompt gets `count` choices.
    pub(crate) fn start(
        service: &Arc<Service>,
        prompts: Vec<Prompt>,
        count: usize,
        options: GenerateOptions,
    ) -> Result<Self, Refusal> {
        let ((sender, updates), cancelled) = (unbounded_channel(), CancellationToken::new());
        let seen = cancelled.clone();
        let mut options = options.cancel_when(move || seen.is_cancelled());
        if prompts.len() * count > 1 {
            options = options.grouped();
        }
        service.submit(Lane::Generation, cancelled.clone(), move |service| {
            // A send fails only once the job is cancelled.
            let send = |update| drop(sender.send(Ok(Some(update))));
            let generate = || {
                let generator = model(service)?.model.get()?;
                let started = start_all(&generator, prompts, count, &options)?;
                for (choice, generation) in started.into_iter().enumerate() {
                    follow(generation, choice, choice.is_multiple_of(count), send)?;
                }
                Ok(None)
            };
            let _ = sender.send(generate());
        })?;
        Ok(Self { updates, _interest: cancelled.drop_guard() })
    }

    /// The next update, or nothing at the end.
    pub(crate) async fn next(&mut self) -> Result<Option<Update>, Refusal> {
        self.updates
            .recv()
            .await
            .ok_or_else(|| Cause::Internal.because("the generation ended early"))?
    }
}

/// Each prompt is tokenized once, and its choices share the tokens.
fn start_all(
    generator: &Generator,
    prompts: Vec<Prompt>,
    count: usize,
    options: &GenerateOptions,
) -> latimer::Result<Vec<Generation>> {
    let mut started: Vec<Generation> = Vec::new();
    for prompt in prompts {
        let first = started.len();
        started.push(prompt.start(generator, &options.nth(first as u64))?);
        for choice in first + 1..first + count {
            started.push(started[first].fork(&options.nth(choice as u64))?);
        }
    }
    Ok(started)
}

/// Sends a choice's text as it comes, and then its end.
fn follow(
    mut generation: Generation,
    choice: usize,
    counts_prompt: bool,
    send: impl Fn(Update),
) -> Result<(), Refusal> {
    // An error is kept for the result.
    let texts = generation.by_ref().flatten().map(|step| step.text);
    texts.filter(|text| !text.is_empty()).for_each(|text| send(Update { choice, text, end: None }));
    let completion = generation.wait().map_err(Refusal::of_input)?;
    let prompt_tokens = if counts_prompt { completion.prompt_tokens } else { 0 };
    let end = End {
        finish: completion.finish,
        prompt_tokens,
        tokens: completion.tokens.len(),
        warnings: completion.warnings,
    };
    send(Update { choice, text: String::new(), end: Some(end) });
    Ok(())
}

impl Prompt {
    fn start(
        &self,
        generator: &Generator,
        options: &GenerateOptions,
    ) -> latimer::Result<Generation> {
        match self {
            Self::Text(text) => generator.start(text, options),
            Self::Tokens(tokens) => generator.start_tokens(tokens, options),
            Self::Chat(messages) => generator.start_chat(messages, options),
        }
    }
}
