//! Completions in OpenAI's shapes, whole and in chunks.

use std::time::UNIX_EPOCH;

use latimer::Finish;
use serde_json::{Value, json};

use crate::generation::{End, Update};
use crate::http::replies::add_warnings;

pub(super) struct Reply {
    /// The fields that every chunk repeats.
    head: Value,
    is_chat: bool,
    /// Each one's text so far.
    choices: Vec<(String, Option<End>)>,
    /// Each is here once, however many choices have it.
    warnings: Vec<String>,
    /// How many of those have been streamed.
    streamed: usize,
}

impl Reply {
    pub(super) fn new(model: &str, is_chat: bool, warnings: Vec<String>) -> Self {
        let id =
            format!("{}-{:032x}", if is_chat { "chatcmpl" } else { "cmpl" }, fastrand::u128(..));
        let created = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        Self {
            head: json!({ "id": id, "created": created, "model": model }),
            is_chat,
            choices: Vec::new(),
            warnings,
            streamed: 0,
        }
    }

    pub(super) fn add(&mut self, update: &Update) {
        self.choices.resize(update.choice + 1, Default::default());
        let (text, end) = &mut self.choices[update.choice];
        text.push_str(&update.text);
        end.clone_from(&update.end);
        for warning in update.end.iter().flat_map(|end| &end.warnings) {
            if !self.warnings.contains(warning) {
                self.warnings.push(warning.clone());
            }
        }
    }

    pub(super) fn whole(&self) -> Value {
        let choices = self.choices.iter().enumerate().map(|(index, (text, end))| {
            self.choice(
                index,
                ("message", json!({ "role": "assistant", "content": text })),
                end.as_ref(),
            )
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
        self.add(update);
        let choice = self.choice(update.choice, ("delta", delta), update.end.as_ref());
        let mut body = self.body("chat.completion.chunk", vec![choice]);
        let streamed = std::mem::replace(&mut self.streamed, self.warnings.len());
        add_warnings(&mut body, &self.warnings[streamed..]);
        body
    }

    pub(super) fn last_chunk(&self) -> Value {
        self.with_usage(self.body("chat.completion.chunk", Vec::new()))
    }

    /// A chat's has `message` under `key`, and a completion's only its content.
    fn choice(&self, index: usize, (key, mut message): (&str, Value), end: Option<&End>) -> Value {
        let reason = end.map(|end| if end.finish == Finish::Length { "length" } else { "stop" });
        let (key, said) =
            if self.is_chat { (key, message) } else { ("text", message["content"].take()) };
        json!({ "index": index, key: said, "logprobs": null, "finish_reason": reason })
    }

    fn body(&self, object_of_chat: &str, choices: Vec<Value>) -> Value {
        let mut body = self.head.clone();
        body["object"] = if self.is_chat { object_of_chat } else { "text_completion" }.into();
        body["choices"] = choices.into();
        body
    }

    fn with_usage(&self, mut body: Value) -> Value {
        let ends = self.choices.iter().filter_map(|(_, end)| end.as_ref());
        let (read, written) =
            ends.fold((0, 0), |sums, end| (sums.0 + end.prompt_tokens, sums.1 + end.tokens));
        body["usage"] = json!({ "prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written });
        body
    }
}
