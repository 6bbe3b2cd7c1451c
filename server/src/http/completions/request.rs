//! What a request for a completion asks for. `model` is not read: there is one, whatever it is called.

use latimer::{GenerateOptions, Message};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::tools;
use crate::generation::Prompt;
use crate::http::fields::{Fields, Input, is_text, parse};
use crate::refusal::{Cause, Refusal};

/// The most prompts times choices in a request.
const MAX_CHOICES: usize = 128;
/// The new tokens of a completion and of a chat, unless a request names a number.
const USUAL_TOKENS: [usize; 2] = [16, 4096];
const MAX_STOPS: usize = 64;
const ROLES: [&str; 4] = ["assistant", "system", "tool", "user"];
/// Each would change the answer.
const UNSUPPORTED: [&str; 5] = ["audio", "echo", "logit_bias", "response_format", "suffix"];
/// The most log-probabilities in a reply, since it is held whole.
const MAX_LOG_PROBS: usize = 1 << 17;

pub(super) struct CompletionRequest {
    pub prompts: Vec<Prompt>,
    /// The choices for each.
    pub count: usize,
    pub options: GenerateOptions,
    pub stream: bool,
    pub with_usage: bool,
    pub with_log_probs: bool,
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
struct Turn<'a> {
    role: String,
    /// A text or its parts. An answer that only called tools, or that failed, has none.
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Part {
    text: String,
}

#[derive(Deserialize)]
struct Streaming {
    include_usage: Option<bool>,
}

impl CompletionRequest {
    pub(super) fn read(fields: &Fields, is_chat: bool) -> Result<Self, Refusal> {
        fields.refuse(&UNSUPPORTED)?;
        let warnings = Vec::from_iter(tools::pass_over(fields)?);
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
        // As in llama.cpp and Ollama, a negative number sets no limit of its own.
        let tokens = tokens.and_then(|tokens: i64| usize::try_from(tokens).ok());
        let mut stops: Vec<String> = match fields.optional("stop")? {
            Some(stop) if is_text(stop) => vec![parse("stop", stop)?],
            Some(stops) => parse("stop", stops)?,
            None => Vec::new(),
        };
        // Open WebUI sends an empty one when its field is blank.
        stops.retain(|stop| !stop.is_empty());
        if stops.len() > MAX_STOPS {
            return Err(Cause::Invalid.because(format!("there may be {MAX_STOPS} stop sequences")));
        }
        let (top_p, top_k) = match fields.optional("top_p")?.unwrap_or(1.0) {
            // The smallest share there can be is the best token alone.
            0.0 => (1.0, 1),
            top_p => {
                (top_p, fields.optional::<isize>("top_k")?.unwrap_or(0).try_into().unwrap_or(0))
            }
        };
        let tokens = tokens.unwrap_or(USUAL_TOKENS[usize::from(is_chat)]);
        let top_tokens = top_tokens(fields, is_chat)?;
        let listed = top_tokens.map_or(0, |top| top.saturating_add(1).saturating_mul(tokens));
        if listed > MAX_LOG_PROBS / (prompts.len() * count) {
            return Err(Cause::Invalid.because(format!(
                "a reply may have {MAX_LOG_PROBS} logprobs; lower max_tokens, n or the top logprobs"
            )));
        }
        let mut options = GenerateOptions::default()
            .max_length(tokens)
            .top_tokens(top_tokens.unwrap_or(0))
            .frequency_penalty(fields.optional("frequency_penalty")?.unwrap_or(0.0))
            .presence_penalty(fields.optional("presence_penalty")?.unwrap_or(0.0))
            .temperature(fields.optional("temperature")?.unwrap_or(1.0))
            .top_p(top_p)
            .top_k(top_k)
            .stop_sequences(stops)
            .cache_prompt(true);
        // Where a request is silent on these, the model's generation_config.json decides.
        if let Some(tokens) = fields.optional("min_tokens")? {
            options = options.min_length(tokens);
        }
        if let Some(factor) = fields.optional("repetition_penalty")? {
            options = options.repetition_penalty(factor);
        }
        if let Some(seed) = fields.optional::<i64>("seed")?.map(i64::cast_unsigned) {
            options = options.seed(seed);
        }
        let streaming = fields.optional::<Streaming>("stream_options")?;
        Ok(Self {
            prompts,
            count,
            options,
            stream: fields.optional("stream")?.unwrap_or(false),
            with_usage: streaming.is_some_and(|streaming| streaming.include_usage == Some(true)),
            with_log_probs: top_tokens.is_some(),
            warnings,
        })
    }
}

/// How many top tokens go with each token's log-probability, if that is wanted.
fn top_tokens(fields: &Fields, is_chat: bool) -> Result<Option<usize>, Refusal> {
    match fields.optional::<&RawValue>("logprobs")? {
        Some(count) if !is_chat && count.get() != "false" => parse("logprobs", count).map(Some),
        Some(wanted) if parse("logprobs", wanted)? => {
            Ok(fields.optional("top_logprobs")?.or(Some(0)))
        }
        _ if fields.asks("top_logprobs") => {
            Err(Cause::Invalid.because("top_logprobs needs logprobs"))
        }
        _ => Ok(None),
    }
}

impl Turn<'_> {
    fn message(self) -> Result<Message, Refusal> {
        let role = if self.role == "developer" { "system" } else { &self.role };
        if !ROLES.contains(&role) {
            return Err(
                Cause::Invalid.because(format!("a role must be one of {}", ROLES.join(", ")))
            );
        }
        let content = match self.content {
            None => String::new(),
            Some(text) if is_text(text) => parse("content", text)?,
            Some(parts) => {
                let reason =
                    "a message's content must be a text, or a list of parts that are texts";
                let parts: Vec<Part> =
                    parse("content", parts).map_err(|_| Cause::Invalid.because(reason))?;
                Vec::from_iter(parts.into_iter().map(|part| part.text)).join("\n")
            }
        };
        Ok(Message::new(role, content))
    }
}
