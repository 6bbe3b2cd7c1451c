//! OpenAI's route for embeddings.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use latimer::{EmbedOptions, Embedding, Encoder};
use serde::Serialize;
use serde_json::{Value, json};

use super::Shared;
use super::fields::{Fields, Input};
use crate::refusal::{Cause, Refusal};
use crate::service::{Served, Service};

const MAX_INPUTS: usize = 2048;

#[derive(Serialize)]
pub(super) struct Reply {
    object: &'static str,
    model: String,
    data: Vec<Item>,
    usage: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Item {
    object: &'static str,
    index: usize,
    embedding: Vector,
    /// Latimer's addition.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Vector {
    Numbers(Vec<f32>),
    Packed(String),
}

pub(super) async fn embed(
    State(service): Shared,
    request: Request,
) -> Result<Json<Reply>, Refusal> {
    let name = model(&service)?.name.clone();
    let fields = Fields::read(request).await?;
    let inputs = fields.inputs("input", MAX_INPUTS)?;
    let mut options = EmbedOptions::default().grouped();
    if let Some(count) = fields.optional("dimensions")? {
        options = options.dimensions(count);
    }
    let packs = match fields.optional::<String>("encoding_format")?.as_deref() {
        None | Some("float") => false,
        Some("base64") => true,
        Some(_) => return Err(Cause::Invalid.because("encoding_format must be float or base64")),
    };

    let trusts_tokens = fields.optional("model_tokens")?.unwrap_or(false);
    drop(fields);

    let size = |input: &Input| match input {
        Input::Text(text) => text.len(),
        Input::Tokens(tokens) => size_of_val(&**tokens),
    };
    let (_ticket, encoder) = (service.admit()?, model(&service)?.model.get().await?);
    let (bytes, model) = (inputs.iter().map(size).sum(), Arc::clone(&encoder));
    let submit = move || {
        if !trusts_tokens {
            check_tokens(&model, &inputs)?;
        }
        let pending = inputs.iter().map(|input| match input {
            Input::Text(text) => model.submit(text, &options),
            Input::Tokens(tokens) => model.submit_tokens(tokens, &options),
        });
        Ok(pending.collect::<Result<Vec<_>, _>>()?)
    };
    let mut embeddings = Vec::new();
    for pending in service.prepare(bytes, submit).await? {
        embeddings.push(pending.await.map_err(Refusal::of_input)?);
    }

    let tokens: usize = embeddings.iter().map(|embedding| embedding.tokens).sum();
    let warnings = Vec::from_iter(embeddings.iter().enumerate().flat_map(|(index, embedding)| {
        embedding.warnings.iter().map(move |warning| format!("input {index}: {warning}"))
    }));
    let item = |(index, Embedding { vector, truncated, .. })| {
        let embedding = match packs {
            true => Vector::Packed(
                BASE64_STANDARD.encode(Vec::from_iter(vector.iter().flat_map(|x| x.to_le_bytes()))),
            ),
            false => Vector::Numbers(vector.to_vec()),
        };
        Item { object: "embedding", index, embedding, truncated }
    };
    let (data, usage) = (
        embeddings.into_iter().enumerate().map(item).collect(),
        json!({ "prompt_tokens": tokens, "total_tokens": tokens }),
    );
    Ok(Json(Reply { object: "list", model: name, data, usage, warnings }))
}

/// Clients written for OpenAI send the ids of its tokenizer, which mean something else here. The
/// model's own ids are known by the special tokens that its tokenizer puts around every text.
fn check_tokens(encoder: &Encoder, inputs: &[Input]) -> Result<(), Refusal> {
    let frame = encoder.tokenize("")?;
    let is_framed = |tokens: &[u32]| {
        let fits = |(before, after)| tokens.starts_with(before) && tokens.ends_with(after);
        !frame.is_empty() && (0..=frame.len()).any(|split| fits(frame.split_at(split)))
    };
    if inputs.iter().any(|input| matches!(input, Input::Tokens(tokens) if !is_framed(tokens))) {
        return Err(Cause::Invalid.because(
            "input holds token ids that do not look like this model's, so send text: in LangChain, \
             give OpenAIEmbeddings check_embedding_ctx_length=False. If the ids are this model's, \
             add \"model_tokens\": true",
        ));
    }
    Ok(())
}

fn model(service: &Service) -> Result<&Served<Encoder>, Refusal> {
    let reason = "this server does not embed text; start it with --embedding-model";
    service.encoder.as_ref().ok_or_else(|| Cause::NotFound.because(reason))
}
