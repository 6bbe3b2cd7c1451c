//! A request in JSON, read field by field so that a refusal can name the field.

use axum::body::to_bytes;
use axum::extract::Request;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::refusal::{Cause, Refusal};

const MAX_BODY: usize = 8 << 20;

pub(super) struct Fields(Map<String, Value>);

/// A text, or its tokens.
#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Input {
    Text(String),
    Tokens(Vec<u32>),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "it is neither a text, nor tokens, nor a list of those")]
enum Inputs {
    Many(Vec<Input>),
    One(Input),
}

impl Fields {
    /// Whatever its content type says, since `curl -d` calls it a form.
    pub(super) async fn read(request: Request) -> Result<Self, Refusal> {
        let large =
            |_| Cause::TooLarge.because(format!("the request is over {} MiB", MAX_BODY >> 20));
        let bytes = to_bytes(request.into_body(), MAX_BODY).await.map_err(large)?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let malformed = |error: serde_json::Error| {
            Cause::Invalid
                .because(format!("the request is not a JSON object: {:.200}", error.to_string()))
        };
        serde_json::from_slice(text).map(Self).map_err(malformed)
    }

    /// Null is as good as absent.
    pub(super) fn optional<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Refusal> {
        let value = self.0.get(key).filter(|value| !value.is_null());
        let malformed = |error: serde_json::Error| {
            Cause::Invalid.because(format!("{key}: {:.200}", error.to_string()))
        };
        value.map(T::deserialize).transpose().map_err(malformed)
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: &str) -> Result<T, Refusal> {
        self.optional(key)?.ok_or_else(|| Cause::Invalid.because(format!("{key} is missing")))
    }

    /// One input, or a list of from one to `most`.
    pub(super) fn inputs(&self, key: &str, most: usize) -> Result<Vec<Input>, Refusal> {
        match self.get(key)? {
            Inputs::One(input) => Ok(vec![input]),
            Inputs::Many(inputs) if (1..=most).contains(&inputs.len()) => Ok(inputs),
            Inputs::Many(_) => {
                Err(Cause::Invalid.because(format!("{key} must hold from 1 to {most} items")))
            }
        }
    }

    /// Refuses any of `keys` that asks for something: that is not zero, false, empty, `none` or plain text.
    pub(super) fn refuse(&self, keys: &[&str]) -> Result<(), Refusal> {
        let is_idle = |value: &Value| match value {
            Value::Null => true,
            Value::Bool(on) => !on,
            Value::Number(number) => number.as_f64() == Some(0.0),
            Value::String(text) => ["", "none"].contains(&&**text),
            Value::Array(items) => items.is_empty(),
            Value::Object(fields) => fields.is_empty() || value["type"] == "text",
        };
        let asked = keys.iter().find(|&&key| !self.0.get(key).is_none_or(is_idle));
        asked.map_or(Ok(()), |key| Err(Cause::Invalid.because(format!("{key} is not supported"))))
    }
}
