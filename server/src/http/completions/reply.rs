//! Completions in OpenAI's shapes, whole and in chunks.

use std::time::UNIX_EPOCH;

use latimer::Finish;
use serde_json::{Value, json};

use super::logprobs;
use crate::generation::{Chosen, End, Update};
use crate::http::replies::add_warnings;

pub(super) struct Reply {
    /// The fields that every chunk repeats.
    head: Value,
    is_chat: bool,
    with_log_probs: bool,
    choices: Vec<Choice>,
    /// Each is here once, however many choices have it.
    warnings: Vec<String>,
    /// How many of those have been streamed.
    streamed: usize,
}

/// All that one choice has had so far.
#[derive(Default)]
struct Choice {
    text: String,
    tokens: Vec<Chosen>,
    /// Those of the tokens.
    characters: usize,
    end: Option<End>,
}

impl Reply {
    pub(super) fn new(
        model: &str,
        is_chat: bool,
        with_log_probs: bool,
        warnings: Vec<String>,
    ) -> Self {
        let id =
            format!("{}-{:032x}", if is_chat { "chatcmpl" } else { "cmpl" }, fastrand::u128(..));
        let created = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        Self {
            head: json!({ "id": id, "created": created, "model": model }),
            is_chat,
            with_log_probs,
            choices: Vec::new(),
            warnings,
            streamed: 0,
        }
    }

    pub(super) fn add(&mut self, update: &Update) {
        self.choices.resize_with(update.choice + 1, Choice::default);
        let choice = &mut self.choices[update.choice];
        choice.text.push_str(&update.text);
        choice.tokens.extend_from_slice(&update.tokens);
        choice.characters += update.tokens.iter().map(logprobs::characters).sum::<usize>();
        choice.end.clone_from(&update.end);
        for warning in update.end.iter().flat_map(|end| &end.warnings) {
            if !self.warnings.contains(warning) {
                self.warnings.push(warning.clone());
            }
        }
    }

    pub(super) fn whole(&self) -> Value {
        let choices = self.choices.iter().enumerate().map(|(index, choice)| {
            let message = json!({ "role": "assistant", "content": choice.text });
            self.choice(index, ("message", message), self.logprobs(&choice.tokens, 0))
        });
        let mut body = self.with_usage(self.body("chat.completion", choices.collect()));
        add_warnings(&mut body, &self.warnings);
        body
    }

    /// Adds `update`, and gives it as an event.
    pub(super) fn chunk(&mut self, update: &Update) -> Value {
        let mut delta = json!({ "content": update.text });
        if update.choice == self.choices.len() {
            delta["role"] = "assistant".into();
        }
        let offset = self.choices.get(update.choice).map_or(0, |choice| choice.characters);
        self.add(update);
        let choice =
            self.choice(update.choice, ("delta", delta), self.logprobs(&update.tokens, offset));
        let mut body = self.body("chat.completion.chunk", vec![choice]);
        let streamed = std::mem::replace(&mut self.streamed, self.warnings.len());
        add_warnings(&mut body, &self.warnings[streamed..]);
        body
    }

    pub(super) fn last_chunk(&self) -> Value {
        self.with_usage(self.body("chat.completion.chunk", Vec::new()))
    }

    /// A chat's has `message` under `key`, and a completion's only its content.
    fn choice(&self, index: usize, (key, mut message): (&str, Value), logprobs: Value) -> Value {
        let end = self.choices[index].end.as_ref();
        let reason = end.map(|end| if end.finish == Finish::Length { "length" } else { "stop" });
        let (key, said) =
            if self.is_chat { (key, message) } else { ("text", message["content"].take()) };
        json!({ "index": index, key: said, "logprobs": logprobs, "finish_reason": reason })
    }

    fn logprobs(&self, tokens: &[Chosen], offset: usize) -> Value {
        match (self.with_log_probs, self.is_chat) {
            (false, _) => Value::Null,
            (true, true) => logprobs::of_chat(tokens),
            (true, false) => logprobs::of_completion(tokens, offset),
        }
    }

    fn body(&self, object_of_chat: &str, choices: Vec<Value>) -> Value {
        let mut body = self.head.clone();
        body["object"] = if self.is_chat { object_of_chat } else { "text_completion" }.into();
        body["choices"] = choices.into();
        body
    }

    fn with_usage(&self, mut body: Value) -> Value {
        let ends = self.choices.iter().filter_map(|choice| choice.end.as_ref());
        let (read, written) =
            ends.fold((0, 0), |sums, end| (sums.0 + end.prompt_tokens, sums.1 + end.tokens));
        body["usage"] = json!({ "prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written });
        body
    }
}
