//! What a request for a completion asks for. `model` is not read: there is one, whatever it is called.

use latimer::{GenerateOptions, Message};
use serde::Deserialize;

use crate::generation::Prompt;
use crate::http::fields::{Fields, Input};
use crate::refusal::{Cause, Refusal};

/// The most prompts times choices in a request.
const MAX_CHOICES: usize = 128;
/// The new tokens of a completion and of a chat, unless a request names a number.
const USUAL_TOKENS: [usize; 2] = [16, 4096];
const ROLES: [&str; 4] = ["assistant", "system", "tool", "user"];
/// Each would change the answer.
const UNSUPPORTED: [&str; 11] = [
    "audio",
    "echo",
    "frequency_penalty",
    "functions",
    "logit_bias",
    "logprobs",
    "presence_penalty",
    "response_format",
    "suffix",
    "tools",
    "top_logprobs",
];

pub(super) struct Order {
    pub prompts: Vec<Prompt>,
    /// The choices for each.
    pub count: usize,
    pub options: GenerateOptions,
    pub stream: bool,
    pub with_usage: bool,
}

#[derive(Deserialize)]
struct Turn {
    role: String,
    content: Content,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "a message's content must be a text, or a list of parts that are texts"
)]
enum Content {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Deserialize)]
struct Part {
    text: String,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "it is neither a text nor a list of texts")]
enum Stops {
    One(String),
    Many(Vec<String>),
}

#[derive(Deserialize)]
struct Streaming {
    include_usage: Option<bool>,
}

impl Order {
    pub(super) fn read(fields: &Fields, is_chat: bool) -> Result<Self, Refusal> {
        fields.refuse(&UNSUPPORTED)?;
        let prompts = if is_chat {
            let turns = fields.get::<Vec<Turn>>("messages")?.into_iter();
            vec![Prompt::Chat(turns.map(Turn::message).collect::<Result<_, _>>()?)]
        } else {
            let inputs = fields.inputs("prompt", MAX_CHOICES)?.into_iter();
            Vec::from_iter(inputs.map(|input| match input {
                Input::Text(text) => Prompt::Text(text),
                Input::Tokens(tokens) => Prompt::Tokens(tokens),
            }))
        };
        let (count, most) = (fields.optional("n")?.unwrap_or(1), MAX_CHOICES / prompts.len());
        if !(1..=most).contains(&count)
            || fields.optional("best_of")?.is_some_and(|drawn: usize| drawn > count)
        {
            return Err(Cause::Invalid
                .because(format!("n must be from 1 to {most}, and best_of no more than n")));
        }

        let tokens = fields.optional("max_completion_tokens")?.or(fields.optional("max_tokens")?);
        let stops = match fields.optional("stop")? {
            Some(Stops::One(stop)) => vec![stop],
            Some(Stops::Many(stops)) => stops,
            None => Vec::new(),
        };
        let options = GenerateOptions::default()
            .max_length(tokens.unwrap_or(USUAL_TOKENS[usize::from(is_chat)]))
            .min_length(fields.optional("min_tokens")?.unwrap_or(0))
            .stop_sequences(stops)
            .temperature(fields.optional("temperature")?.unwrap_or(1.0))
            .top_p(fields.optional("top_p")?.unwrap_or(1.0))
            .top_k(fields.optional::<isize>("top_k")?.unwrap_or(0).try_into().unwrap_or(0))
            .repetition_penalty(fields.optional("repetition_penalty")?.unwrap_or(1.0))
            .cache_prompt(true);
        let seed = fields.optional::<i64>("seed")?.map(i64::cast_unsigned);
        let streaming = fields.optional::<Streaming>("stream_options")?;
        Ok(Self {
            prompts,
            count,
            options: seed.into_iter().fold(options, GenerateOptions::seed),
            stream: fields.optional("stream")?.unwrap_or(false),
            with_usage: streaming.is_some_and(|streaming| streaming.include_usage == Some(true)),
        })
    }
}

impl Turn {
    fn message(self) -> Result<Message, Refusal> {
        let role = if self.role == "developer" { "system" } else { &self.role };
        if !ROLES.contains(&role) {
            return Err(
                Cause::Invalid.because(format!("a role must be one of {}", ROLES.join(", ")))
            );
        }
        Ok(Message::new(
            role,
            match self.content {
                Content::Text(text) => text,
                Content::Parts(parts) => {
                    Vec::from_iter(parts.into_iter().map(|part| part.text)).join("\n")
                }
            },
        ))
    }
}
