//! OpenAI's routes for completions and for chat.

mod logprobs;
mod reply;
mod request;
mod tools;

use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures_util::{StreamExt, stream};

use super::fields::Fields;
use super::{Shared, replies};
use crate::generation::{self, Choices};
use crate::refusal::Refusal;
use crate::service::Service;
use reply::Reply;
use request::CompletionRequest;

pub(super) async fn text(State(service): Shared, request: Request) -> Result<Response, Refusal> {
    answer(&service, request, false).await
}

pub(super) async fn chat(State(service): Shared, request: Request) -> Result<Response, Refusal> {
    answer(&service, request, true).await
}

async fn answer(
    service: &Arc<Service>,
    request: Request,
    is_chat: bool,
) -> Result<Response, Refusal> {
    let name = &generation::model(service)?.name;
    drop(service.admit()?);
    let CompletionRequest { prompts, count, options, stream, with_usage, with_log_probs, warnings } =
        CompletionRequest::read(&Fields::read(request).await?, is_chat)?;
    let (mut choices, mut reply) = (
        Choices::start(service, prompts, count, options, with_log_probs).await?,
        Reply::new(name, is_chat, with_log_probs, warnings),
    );

    // Until there is a first result, a bad prompt can still get its status.
    let mut next = choices.next().await?;
    if !stream {
        while let Some(update) = next {
            reply.add(&update);
            next = choices.next().await?;
        }
        return Ok(Json(reply.whole()).into_response());
    }
    let first = next.map(|update| reply.chunk(&update).to_string());
    let rest = stream::unfold(Some((choices, reply)), move |state| async move {
        let (mut choices, mut reply) = state?;
        Some(match choices.next().await {
            Ok(Some(update)) => (Some(reply.chunk(&update)), Some((choices, reply))),
            Ok(None) => (with_usage.then(|| reply.last_chunk()), None),
            Err(refusal) => (Some(replies::error(&refusal)), None),
        })
    });
    let rest = rest.flat_map(stream::iter).map(|data| data.to_string());
    let events = stream::iter(first).chain(rest).chain(stream::iter(["[DONE]".to_owned()]));
    let events = events.map(|data| Ok::<_, Infallible>(Event::default().data(data)));
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}
