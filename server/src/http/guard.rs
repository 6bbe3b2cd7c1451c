//! What a request must pass on its way to a route.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::sites::Sites;
use super::{Shared, bodies, libre};
use crate::refusal::{Cause, Refusal};
use crate::service::Service;

/// Checks where every request comes from, holds it to the limits, and counts it.
pub(super) async fn oversee(
    State((service, sites)): State<(Arc<Service>, Arc<Sites>)>,
    request: Request,
    next: Next,
) -> Response {
    let (start, route) = (Instant::now(), request.extensions().get::<MatchedPath>().cloned());
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    // The query may hold a key or a text.
    let asked = format!("{} {:.200}", request.method(), request.uri().path());
    let outcome = match sites.check(&request) {
        Ok(()) => bodies::bounded(&service, request, next).await,
        Err(refusal) => Err(refusal),
    };
    let response = match outcome {
        Ok(response) => response,
        Err(refusal) if ["/translate", "/detect"].contains(&route) => {
            libre::Failure(refusal).into_response()
        }
        Err(refusal) => refusal.into_response(),
    };
    response.extensions().get::<Refusal>().inspect(|refusal| refusal.log(&asked));
    service.metrics.record(route, response.status().as_u16(), start);
    response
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
