//! HTTP: the routes, and the connections that lead to them.

mod audio;
mod bodies;
mod completions;
mod embeddings;
mod fields;
mod guard;
mod libre;
mod page;
mod realtime;
mod replies;
mod rerank;
mod sites;
mod upload;

use std::io;
use std::pin::pin;
use std::sync::Arc;

use axum::extract::rejection::PathRejection;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::listen::{self, Protocol, Socket};
use crate::refusal::{Cause, Refusal};
use crate::service::Service;
use bodies::HangUp;
use realtime::Handover;
use sites::Sites;

/// The most bytes in a request's line and headers.
const MAX_HEAD: usize = 64 << 10;

type Shared = State<Arc<Service>>;

#[derive(Clone)]
struct Http {
    service: Arc<Service>,
    router: Router,
}

pub(crate) fn start(service: &Arc<Service>, listener: TcpListener) -> io::Result<()> {
    let sites = Arc::new(Sites::new(&service.settings, listener.local_addr()?.ip()));
    let keyed = Router::new()
        .route("/v1/audio/transcriptions", post(audio::transcriptions))
        .route("/v1/audio/translations", post(audio::translations))
        .route("/v1/audio/samples", post(page::samples))
        .route("/v1/audio/render", post(page::render))
        .route("/v1/completions", post(completions::text))
        .route("/v1/chat/completions", post(completions::chat))
        .route("/v1/embeddings", post(embeddings::embed))
        .route("/v1/rerank", post(rerank::rerank))
        .route("/v2/rerank", post(rerank::rerank))
        .route("/v1/models", get(models))
        .route("/v1/models/{*id}", get(model))
        .route("/metrics", get(metrics))
        .route_layer(from_fn_with_state(Arc::clone(service), guard::require_key))
        .layer(DefaultBodyLimit::disable());
    let mut router = page::files()
        .route("/v1/realtime", get(realtime::handshake))
        .route("/health", get(health))
        .route("/openapi.json", get(openapi))
        .route("/translate", post(libre::translate).layer(DefaultBodyLimit::max(libre::MAX_BODY)))
        .route("/languages", get(libre::languages).post(libre::languages))
        .route("/detect", post(libre::detect).layer(DefaultBodyLimit::max(libre::MAX_BODY)))
        .route("/frontend/settings", get(libre::settings))
        .merge(keyed)
        .fallback(async || Cause::NotFound.because("there is no such route"))
        .method_not_allowed_fallback(async || Cause::WrongMethod.because("use another method"))
        .layer(from_fn_with_state((Arc::clone(service), Arc::clone(&sites)), guard::oversee))
        .with_state(Arc::clone(service));
    if let Some(cors) = sites.cors() {
        router = router.layer(cors);
    }
    let protocol = Http { service: Arc::clone(service), router };
    listen::accept(service, listen::tcp_clients(listener), protocol);
    Ok(())
}

impl Protocol for Http {
    /// When the client leaves, its request's future is dropped, and that cancels the job.
    async fn converse(&self, socket: &mut Socket) {
        let handover = Handover::default();
        self.answer(socket, &handover).await;
        handover.converse(&self.service, socket).await;
    }

    fn farewell(refusal: Refusal) -> Vec<u8> {
        let (status, body) = (status(&refusal), replies::error(&refusal).to_string());
        let headers = "content-type: application/json\r\nconnection: close\r\nretry-after: 1";
        format!("HTTP/1.1 {status}\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
            .into_bytes()
    }
}

impl Http {
    /// Answers requests until the connection ends, or becomes a WebSocket.
    async fn answer(&self, socket: &mut Socket, handover: &Handover) {
        let mut builder = http1::Builder::new();
        builder.max_buf_size(MAX_HEAD).timer(TokioTimer::new());
        builder.header_read_timeout(self.service.settings.limits.idle);
        let (routes, hang_up) = (TowerToHyperService::new(self.router.clone()), HangUp::default());
        let routes = service_fn(|mut request: hyper::Request<Incoming>| {
            request.extensions_mut().insert(hang_up.clone());
            request.extensions_mut().insert(handover.clone());
            routes.call(request)
        });
        let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), routes));
        // Its errors are the client's, who has been told if that was possible.
        let serve = async {
            if self.service.stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        };
        hang_up.0.run_until_cancelled(serve).await;
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        respond(&self, replies::error(&self))
    }
}

fn respond(refusal: &Refusal, body: Value) -> Response {
    let advice = match refusal.cause {
        Cause::Busy => Some([("retry-after", "1")]),
        Cause::Unavailable => Some([("retry-after", "5")]),
        Cause::Unauthorised => Some([("www-authenticate", "Bearer")]),
        _ => None,
    };
    (status(refusal), advice, Extension(refusal.clone()), Json(body)).into_response()
}

fn status(refusal: &Refusal) -> StatusCode {
    StatusCode::from_u16(refusal.cause.codes().0).expect("each is a status")
}

fn model_cards(service: &Service) -> Vec<Value> {
    let card =
        |(id, _)| json!({ "id": id, "object": "model", "created": 0, "owned_by": "latimer" });
    let mut cards = Vec::from_iter(service.residents().map(card));
    // The speech models come first.
    cards
        .iter_mut()
        .zip(&service.speech)
        .for_each(|(card, speech)| card["speech"] = speech.describe());
    cards
}

async fn models(State(service): Shared) -> Json<Value> {
    Json(json!({ "object": "list", "data": model_cards(&service) }))
}

async fn model(
    State(service): Shared,
    id: Result<Path<String>, PathRejection>,
) -> Result<Json<Value>, Refusal> {
    let card =
        id.ok().and_then(|id| model_cards(&service).into_iter().find(|card| card["id"] == *id));
    card.map(Json).ok_or_else(|| Cause::NotFound.because("there is no such model; see /v1/models"))
}

async fn openapi() -> impl IntoResponse {
    let document = include_str!("openapi.json").replacen("VERSION", env!("CARGO_PKG_VERSION"), 1);
    ([(CONTENT_TYPE, "application/json")], document)
}

/// It needs no key, so the cause is only in the log.
async fn health(State(service): Shared) -> (StatusCode, Json<Value>) {
    match service.residents().any(|(_, model)| model.is_broken()) {
        false => (StatusCode::OK, Json(json!({ "status": "ok" }))),
        true => (StatusCode::SERVICE_UNAVAILABLE, Json(json!({ "status": "unavailable" }))),
    }
}

async fn metrics(State(service): Shared) -> impl IntoResponse {
    let is_loaded = service.speech().is_ok_and(|speech| speech.served.model.is_loaded());
    let report = service.metrics.report(service.jobs(), service.in_flight.bytes(), is_loaded);
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], report)
}
