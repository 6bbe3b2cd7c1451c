//! Reranking, in the shape of Cohere's and Jina's APIs.

use axum::Json;
use axum::extract::{Request, State};
use latimer::Reranker;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Shared;
use super::fields::{Fields, is_text, parse};
use super::replies::add_warnings;
use crate::refusal::{Cause, Refusal};

const MAX_DOCUMENTS: usize = 2048;

#[derive(Deserialize)]
#[serde(expecting = "a string, or an object with a text")]
struct Document {
    text: String,
}

pub(super) async fn rerank(
    State(service): Shared,
    request: Request,
) -> Result<Json<Value>, Refusal> {
    let reason = "this server does not rerank; start it with --reranking-model";
    let served = service.reranker.as_ref().ok_or_else(|| Cause::NotFound.because(reason))?;
    let fields = Fields::read(request).await?;
    let (query, documents): (String, Vec<&RawValue>) =
        (fields.get("query")?, fields.get("documents")?);
    if documents.len() > MAX_DOCUMENTS {
        return Err(Cause::Invalid.because(format!("documents may hold {MAX_DOCUMENTS} items")));
    }
    let text = |item| match is_text(item) {
        true => parse("documents", item),
        false => parse("documents", item).map(|Document { text }| text),
    };
    let documents = documents.into_iter().map(text).collect::<Result<Vec<String>, _>>()?;
    let top = fields.optional("top_n")?.unwrap_or(usize::MAX);
    let returns_documents = fields.optional("return_documents")?.unwrap_or(true);
    drop(fields);

    let (_ticket, reranker) = (service.admit()?, served.model.get().await?);
    let (bytes, model) =
        (query.len() + documents.iter().map(String::len).sum::<usize>(), reranker.clone());
    let submit = move || {
        let score = model.submitter(&query)?;
        Ok((documents.iter().map(|text| score(text)).collect::<Result<Vec<_>, _>>()?, documents))
    };
    let ((pending, documents), mut scores) = (service.prepare(bytes, submit).await?, Vec::new());
    for pending in pending {
        scores.push(pending.await.map_err(Refusal::of_input)?);
    }

    let tokens: usize = scores.iter().map(|relevance| relevance.tokens).sum();
    let cut = scores.iter().enumerate().filter(|(_, relevance)| relevance.truncated);
    let warnings = Vec::from_iter(cut.map(|(index, relevance)| {
        format!("document {index}: the pair was truncated to {} tokens", relevance.tokens)
    }));
    let results = Reranker::order(scores).into_iter().take(top).map(|(index, relevance)| {
        let mut result = json!({ "index": index, "relevance_score": relevance.probability });
        if returns_documents {
            result["document"] = json!({ "text": documents[index] });
        }
        result
    });
    let mut reply = json!({
        "id": format!("{:032x}", fastrand::u128(..)),
        "model": served.name,
        "results": Vec::from_iter(results),
        "usage": { "prompt_tokens": tokens, "total_tokens": tokens },
    });
    add_warnings(&mut reply, &warnings);
    Ok(Json(reply))
}
