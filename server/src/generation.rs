//! Continues a client's prompts.

use std::collections::VecDeque;
use std::sync::Arc;

use latimer::{Completion, Finish, GenerateOptions, Generation, Generator, Message, Step};

use crate::refusal::{Cause, Refusal};
use crate::service::{Served, Service, Ticket};

pub(crate) enum Prompt {
    Text(String),
    Tokens(Vec<u32>),
    Chat(Vec<Message>),
}

/// Some continuations of each of some prompts. They are counted through all, and come in order.
pub(crate) struct Choices {
    /// Those that have not ended.
    left: VecDeque<Generation>,
    ended: usize,
    for_each_prompt: usize,
    /// Whether updates list their tokens.
    with_log_probs: bool,
    generator: Arc<Generator>,
    _ticket: Ticket,
}

pub(crate) struct Update {
    pub choice: usize,
    pub text: String,
    /// The tokens since the last update, if they are wanted. An end token is left out.
    pub tokens: Vec<Chosen>,
    /// On a choice's last.
    pub end: Option<End>,
}

/// A token that was generated, and the most probable ones in its place.
#[derive(Clone)]
pub(crate) struct Chosen {
    pub token: Scored,
    pub top: Vec<Scored>,
}

#[derive(Clone)]
pub(crate) struct Scored {
    pub bytes: Vec<u8>,
    pub log_prob: f32,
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

impl Choices {
    /// Each prompt gets `count` choices. Dropping the result cancels them.
    pub(crate) async fn start(
        service: &Service,
        prompts: Vec<Prompt>,
        count: usize,
        options: GenerateOptions,
        with_log_probs: bool,
    ) -> Result<Self, Refusal> {
        let (ticket, generator) = (service.admit()?, model(service)?.model.get().await?);
        let (bytes, model) = (prompts.iter().map(Prompt::bytes).sum(), Arc::clone(&generator));
        let start = move || Ok(start_all(&model, prompts, count, &options.grouped())?);
        let left = service.prepare(bytes, start).await?.into();
        Ok(Self {
            left,
            ended: 0,
            for_each_prompt: count,
            with_log_probs,
            generator,
            _ticket: ticket,
        })
    }

    /// The next update, or nothing at the end.
    pub(crate) async fn next(&mut self) -> Result<Option<Update>, Refusal> {
        let (Some(mut generation), choice) = (self.left.pop_front(), self.ended) else {
            return Ok(None);
        };
        let mut listed = Vec::new();
        while let Some(step) = generation.next_step().await.map_err(Refusal::of_input)? {
            if self.with_log_probs && step.finish != Some(Finish::End) {
                listed.push(self.chosen(&step)?);
            }
            if !step.text.is_empty() {
                self.left.push_front(generation);
                return Ok(Some(Update { choice, text: step.text, tokens: listed, end: None }));
            }
        }
        let Completion { finish, prompt_tokens, tokens, warnings, .. } =
            generation.finish().await?;
        let prompt_tokens =
            prompt_tokens * usize::from(choice.is_multiple_of(self.for_each_prompt));
        self.ended += 1;
        let end = End { finish, prompt_tokens, tokens: tokens.len(), warnings };
        Ok(Some(Update { choice, text: String::new(), tokens: listed, end: Some(end) }))
    }

    fn chosen(&self, step: &Step) -> latimer::Result<Chosen> {
        let scored = |&(token, log_prob): &(u32, f32)| {
            self.generator.token_bytes(token).map(|bytes| Scored { bytes, log_prob })
        };
        Ok(Chosen {
            token: scored(&(step.token, step.log_prob.unwrap_or(f32::NAN)))?,
            top: step.top_tokens.iter().map(scored).collect::<Result<_, _>>()?,
        })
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

impl Prompt {
    fn bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Tokens(tokens) => size_of_val(&**tokens),
            Self::Chat(messages) => {
                messages.iter().map(|it| size_of_val(it) + it.content.len()).sum()
            }
        }
    }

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
