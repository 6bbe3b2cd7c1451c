//! Holds the bodies of a request and of its reply to the limits on size and time.

use std::sync::{Arc, OnceLock};

use axum::body::{Body, BodyDataStream, Bytes, HttpBody, to_bytes};
use axum::extract::Request;
use axum::http::header::CONTENT_LENGTH;
use axum::middleware::Next;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::Limits;
use crate::in_flight::{Claim, eviction};
use crate::refusal::{Cause, Refusal};
use crate::service::Service;

/// A larger reply is counted until the client has read it, and is sent in pieces of this size.
const PIECE: usize = 64 << 10;

/// Is among a request's extensions. Cancelling it closes the connection.
#[derive(Clone, Default)]
pub(super) struct HangUp(pub CancellationToken);

/// A request's body, as it arrives.
struct Arrival {
    body: BodyDataStream,
    size: usize,
    limits: Limits,
    claim: Arc<Claim>,
    evicted: CancellationToken,
    /// A route sees only that its body broke off, and this keeps the reason.
    reason: Arc<OnceLock<Refusal>>,
}

/// Runs the route, which finds the request's [`Claim`] among its extensions.
pub(super) async fn bounded(
    service: &Service,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let limits = service.settings.limits;
    if request.body().size_hint().lower() > limits.upload_bytes as u64 {
        return Err(too_large(limits));
    }
    let hang_up = request.extensions_mut().remove::<HangUp>().unwrap_or_default();
    let (evicted, reason) = (CancellationToken::new(), Arc::new(OnceLock::new()));
    let claim = Arc::new(service.in_flight.claim(evicted.clone()));
    request.extensions_mut().insert(Arc::clone(&claim));
    let request = request.map(|body| {
        let (claim, reason) = (Arc::clone(&claim), Arc::clone(&reason));
        let arrival =
            Arrival { body: body.into_data_stream(), size: 0, limits, claim, evicted, reason };
        Body::from_stream(stream::try_unfold(arrival, Arrival::next))
    });
    let response = next.run(request).await;
    if let Some(refusal) = reason.get() {
        return Err(refusal.clone());
    }
    match response.body().size_hint().exact() {
        // The job behind a stream still holds the request's prompts or file.
        None => Ok(response.map(|body| {
            Body::from_stream(body.into_data_stream().inspect(move |_| claim.complete()))
        })),
        Some(size) if size > PIECE as u64 => {
            drop(claim);
            counted(response, service.in_flight.claim(hang_up.0)).await
        }
        Some(_) => Ok(response),
    }
}

/// The same reply, whose bytes are on `claim` until its last piece is sent.
async fn counted(response: Response, claim: Claim) -> Result<Response, Refusal> {
    let (mut head, body) = response.into_parts();
    let whole = to_bytes(body, usize::MAX).await.map_err(|error| Cause::Internal.because(error))?;
    claim.add(whole.len())?;
    head.headers.insert(CONTENT_LENGTH, whole.len().into());
    let pieces = (0..whole.len()).step_by(PIECE).map(move |start| {
        claim.advance(PIECE);
        Ok::<_, axum::Error>(whole.slice(start..whole.len().min(start + PIECE)))
    });
    Ok(Response::from_parts(head, Body::from_stream(stream::iter(pieces))))
}

fn too_large(limits: Limits) -> Refusal {
    let most = limits.upload_bytes >> 20;
    Cause::TooLarge.because(format!("the request is larger than the limit of {most} MiB"))
}

impl Arrival {
    async fn next(mut self) -> Result<Option<(Bytes, Self)>, axum::Error> {
        let next = timeout(self.limits.idle, self.body.next());
        let refusal = match self.evicted.run_until_cancelled(next).await {
            Some(Ok(None)) => return Ok(None),
            Some(Ok(Some(bytes))) => {
                let bytes = bytes?;
                match self.count(bytes.len()) {
                    Ok(()) => return Ok(Some((bytes, self))),
                    Err(refusal) => refusal,
                }
            }
            Some(Err(_)) => Cause::Stalled.because("the rest of the request did not come in time"),
            None => eviction(),
        };
        Err(axum::Error::new(self.reason.get_or_init(|| refusal).message.clone()))
    }

    fn count(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.size += bytes;
        if self.size > self.limits.upload_bytes {
            return Err(too_large(self.limits));
        }
        self.claim.add_text(bytes)
    }
}

impl Drop for Arrival {
    fn drop(&mut self) {
        self.claim.complete();
    }
}
