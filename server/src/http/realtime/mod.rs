//! OpenAI's Realtime transcription, over a WebSocket.
//!
//! The route only answers the handshake. The connection's own task then runs the `session`, so that
//! it stays under the limits on connections and on writes.

mod config;
mod items;
mod session;
mod wire;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::http::header::SEC_WEBSOCKET_PROTOCOL;
use axum::response::Response;
use percent_encoding::percent_decode_str;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use super::{Shared, guard};
use crate::listen::Socket;
use crate::refusal::{Cause, Refusal};
use crate::service::{Service, Ticket};

/// A browser can set no header on a WebSocket, so it sends these as subprotocols.
const PROTOCOL: &str = "realtime";
const KEY_PREFIX: &str = "openai-insecure-api-key.";
const BETA_PROTOCOL: &str = "openai-beta.realtime-v1";

/// Is among a request's extensions, and passes an accepted session to its connection.
#[derive(Clone, Default)]
pub(super) struct Handover(Arc<Mutex<Option<Accepted>>>);

struct Accepted {
    /// The model that the address names.
    model: Option<String>,
    /// Whether the client speaks the older version of the protocol.
    is_beta: bool,
    _ticket: (Ticket, Arc<()>),
}

pub(super) async fn handshake(
    State(service): Shared,
    request: Request,
) -> Result<Response, Refusal> {
    let (head, _) = request.into_parts();
    let offers =
        head.headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|list| list.to_str().ok());
    let offers = Vec::from_iter(offers.flat_map(|list| list.split(',')).map(str::trim));
    let offered = offers.iter().find_map(|offer| offer.strip_prefix(KEY_PREFIX));
    let decoded = offered.map(|key| percent_decode_str(key).decode_utf8_lossy());
    guard::check_key(&service, guard::bearer(&head.headers).or(offered))
        .or_else(|_| guard::check_key(&service, decoded.as_deref()))?;
    let is_beta = head.headers.contains_key("openai-beta") || offers.contains(&BETA_PROTOCOL);
    let protocol = offers.contains(&PROTOCOL).then_some(HeaderValue::from_static(PROTOCOL));

    let query: HashMap<String, String> =
        serde_urlencoded::from_str(head.uri.query().unwrap_or_default()).unwrap_or_default();
    let handover = head.extensions.get::<Handover>().cloned().unwrap_or_default();
    let mut response = create_response_with_body(&Request::from_parts(head, ()), Body::empty)
        .map_err(|_| Cause::Invalid.because("this route takes only WebSocket connections"))?;
    response.headers_mut().extend(protocol.map(|protocol| (SEC_WEBSOCKET_PROTOCOL, protocol)));
    service.speech()?;
    service.wake();
    let _ticket = (service.admit()?, Arc::clone(&service.sessions));
    let accepted = Accepted { model: query.get("model").cloned(), is_beta, _ticket };
    *handover.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(accepted);
    Ok(response)
}

impl Handover {
    /// Runs the session, if the connection's last request started one.
    pub(super) async fn converse(self, service: &Service, socket: &mut Socket) {
        let accepted = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(accepted) = accepted {
            session::run(service, &accepted, socket).await;
        }
    }
}
