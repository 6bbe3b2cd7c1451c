//! A request in JSON, read field by field so that a refusal can name the field.
//!
//! Fields stay text until they are asked for. A tree of values, which serde's untagged enums also
//! build, can take eighty times the size of its text.

use std::collections::BTreeMap;

use axum::extract::Request;
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::refusal::{Cause, Refusal};

const MAX_BODY: usize = 8 << 20;
/// A longer value is taken to ask for something.
const LONGEST_DEFAULT: usize = 256;

pub(super) struct Fields(BTreeMap<String, Box<RawValue>>);

/// A text, or its tokens.
pub(super) enum Input {
    Text(String),
    Tokens(Vec<u32>),
}

impl Fields {
    /// Whatever its content type says, since `curl -d` calls it a form.
    pub(super) async fn read(request: Request) -> Result<Self, Refusal> {
        let (mut body, mut bytes) = (request.into_body().into_data_stream(), Vec::new());
        while let Some(chunk) = body.next().await {
            let chunk = chunk.map_err(|_| Cause::Invalid.because("the request broke off"))?;
            if bytes.len() + chunk.len() > MAX_BODY {
                let reason = format!("the request is over {} MiB", MAX_BODY >> 20);
                return Err(Cause::TooLarge.because(reason));
            }
            bytes.extend_from_slice(&chunk);
        }
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let malformed = |error: serde_json::Error| {
            Cause::Invalid
                .because(format!("the request is not a JSON object: {:.200}", error.to_string()))
        };
        serde_json::from_slice(text).map(Self).map_err(malformed)
    }

    /// Null is as good as absent.
    pub(super) fn optional<'a, T: Deserialize<'a>>(
        &'a self,
        key: &str,
    ) -> Result<Option<T>, Refusal> {
        self.0.get(key).map_or(Ok(None), |value| parse(key, value))
    }

    pub(super) fn get<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Result<T, Refusal> {
        self.optional(key)?.ok_or_else(|| Cause::Invalid.because(format!("{key} is missing")))
    }

    /// One input, or a list of from one to `most`.
    pub(super) fn inputs(&self, key: &str, most: usize) -> Result<Vec<Input>, Refusal> {
        let value: &RawValue = self.get(key)?;
        let is_list = value.get().strip_prefix('[').map(str::trim_start);
        let is_list = is_list.is_some_and(|items| items.starts_with(['"', '[', ']']));
        let items = if is_list { parse(key, value)? } else { vec![value] };
        if !(1..=most).contains(&items.len()) {
            return Err(Cause::Invalid.because(format!("{key} must hold from 1 to {most} items")));
        }
        let input = |item: &RawValue| match item.get().as_bytes() {
            [b'"', ..] => parse(key, item).map(Input::Text),
            [b'[', ..] => parse(key, item).map(Input::Tokens),
            _ => Err(Cause::Invalid
                .because(format!("{key} is neither a text, nor tokens, nor a list of those"))),
        };
        items.into_iter().map(input).collect()
    }

    /// Whether `key` asks for something: it is not zero, false, empty, `none` or plain text.
    pub(super) fn asks(&self, key: &str) -> bool {
        let is_idle = |value: Value| match &value {
            Value::Null => true,
            Value::Bool(on) => !on,
            Value::Number(number) => number.as_f64() == Some(0.0),
            Value::String(text) => ["", "none"].contains(&&**text),
            Value::Array(items) => items.is_empty(),
            Value::Object(fields) => fields.is_empty() || value["type"] == "text",
        };
        self.0.get(key).is_some_and(|value| {
            value.get().len() > LONGEST_DEFAULT || !parse(key, value).is_ok_and(is_idle)
        })
    }

    /// Refuses any of `keys` that [asks](Self::asks) for something.
    pub(super) fn refuse(&self, keys: &[&str]) -> Result<(), Refusal> {
        let asked = keys.iter().find(|key| self.asks(key));
        asked.map_or(Ok(()), |key| Err(Cause::Invalid.because(format!("{key} is not supported"))))
    }
}

pub(super) fn is_text(value: &RawValue) -> bool {
    value.get().starts_with('"')
}

/// A refusal calls the value `name`.
pub(super) fn parse<'a, T: Deserialize<'a>>(name: &str, value: &'a RawValue) -> Result<T, Refusal> {
    serde_json::from_str(value.get()).map_err(|error| {
        // The position is within the value, and would mislead.
        let error = error.to_string();
        let cause = error.rsplit_once(" at line ").map_or(&*error, |(cause, _)| cause);
        Cause::Invalid.because(format!("{name}: {cause:.200}"))
    })
}
