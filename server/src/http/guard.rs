//! What a request must pass on its way to a route.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use axum::body::{Body, HttpBody};
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, Method};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use subtle::ConstantTimeEq;
use tokio::time::timeout;

use super::{Shared, libre};
use crate::Limits;
use crate::refusal::{Cause, Refusal};
use crate::service::Service;

/// Holds every request to the limits, and counts it.
pub(super) async fn oversee(State(service): Shared, request: Request, next: Next) -> Response {
    let (start, route) = (Instant::now(), request.extensions().get::<MatchedPath>().cloned());
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    let response = match bounded(service.settings.limits, request, next).await {
        Ok(response) => response,
        Err(refusal) if route == "/translate" => libre::Failure(refusal).into_response(),
        Err(refusal) => refusal.into_response(),
    };
    service.metrics.record(route, response.status().as_u16(), start);
    response
}

async fn bounded(limits: Limits, request: Request, next: Next) -> Result<Response, Refusal> {
    // Any site may have a visitor's browser post a form to a server on their machine.
    let site = request.headers().get("sec-fetch-site");
    if request.method() == Method::POST && site.is_some_and(|site| site == "cross-site") {
        return Err(Cause::Forbidden.because("pages of other sites may not use this server"));
    }
    let too_large = move || {
        let most = limits.upload_bytes >> 20;
        Cause::TooLarge.because(format!("the request is larger than the limit of {most} MiB"))
    };
    if request.body().size_hint().lower() > limits.upload_bytes as u64 {
        return Err(too_large());
    }

    // A route sees only that its body broke off, and this keeps the reason.
    let reason = Arc::new(OnceLock::new());
    let request = request.map(|body| {
        let start = (body.into_data_stream(), 0, Arc::clone(&reason));
        Body::from_stream(stream::try_unfold(start, move |(mut body, size, reason)| async move {
            let refusal = match timeout(limits.idle, body.next()).await {
                Ok(None) => return Ok(None),
                Ok(Some(Err(error))) => return Err(error),
                Ok(Some(Ok(bytes))) if size + bytes.len() <= limits.upload_bytes => {
                    let size = size + bytes.len();
                    return Ok(Some((bytes, (body, size, reason))));
                }
                Ok(_) => too_large(),
                Err(_) => Cause::Stalled.because("the rest of the request did not come in time"),
            };
            Err(axum::Error::new(reason.get_or_init(|| refusal).message.clone()))
        }))
    });
    let response = next.run(request).await;
    reason.get().cloned().map_or(Ok(response), Err)
}

pub(super) async fn require_key(
    State(service): Shared,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    check_key(&service, bearer(request.headers()))?;
    Ok(next.run(request).await)
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, key) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(key.trim())
}

pub(super) fn check_key(service: &Service, given: Option<&str>) -> Result<(), Refusal> {
    let Some(key) = &service.settings.api_key else { return Ok(()) };
    match given.is_some_and(|given| given.as_bytes().ct_eq(key.as_bytes()).into()) {
        true => Ok(()),
        false => Err(Cause::Unauthorised.because("the API key is missing or wrong")),
    }
}
