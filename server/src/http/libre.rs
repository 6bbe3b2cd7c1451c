//! LibreTranslate's routes.

use axum::extract::{FromRequest, Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::{Form, Json};
use serde::Deserialize;
use serde_json::{Value, json};

use super::upload::Upload;
use super::{Shared, guard, respond};
use crate::refusal::{Cause, Refusal};
use crate::service::Service;
use crate::text::{self, Text, name_of};

/// The most bytes in a request, and the most texts.
pub(super) const MAX_BODY: usize = 1 << 20;
const MAX_TEXTS: usize = 10_000;

/// A refusal in LibreTranslate's shape.
pub(super) struct Failure(pub Refusal);

#[derive(Deserialize)]
struct Order {
    q: Option<Texts>,
    source: Option<String>,
    target: Option<String>,
    format: Option<String>,
    api_key: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "q must be a string or a list of strings")]
enum Texts {
    One(String),
    Many(Vec<String>),
}

pub(super) async fn translate(
    State(service): Shared,
    request: Request,
) -> Result<Json<Value>, Failure> {
    let (text, bearer) = (model(&service)?, guard::bearer(request.headers()).map(str::to_owned));
    let Order { q, source, target, format, api_key } = Order::read(request).await?;
    guard::check_key(&service, api_key.filter(|key| !key.is_empty()).or(bearer).as_deref())?;
    let invalid = |reason: &str| Failure(Cause::Invalid.because(reason));
    if format.is_some_and(|format| !["", "text"].contains(&&*format)) {
        return Err(invalid("format must be text; markup is not kept"));
    }
    let (is_batch, texts) = match q.ok_or_else(|| invalid("the parameter q is missing"))? {
        Texts::One(text) => (false, vec![text]),
        Texts::Many(texts) if texts.len() <= MAX_TEXTS => (true, texts),
        Texts::Many(_) => return Err(invalid(&format!("q may hold {MAX_TEXTS} texts"))),
    };
    let target = target.ok_or_else(|| invalid("the parameter target is missing"))?;
    let source = source.filter(|source| !["", "auto"].contains(&&**source));
    let options = text.options(source.as_deref(), &target)?;

    let translations = text::translate(&service, texts, options).await?;
    let shaped = |mut each: Vec<Value>| if is_batch { each.into() } else { each.swap_remove(0) };
    let count = translations.len();
    let mut reply =
        json!({ "translatedText": shaped(translations.into_iter().map(Value::from).collect()) });
    if let (None, Some(language)) = (source, text.only_source()) {
        let only = json!({ "language": language, "confidence": 100 });
        reply["detectedLanguage"] = shaped(vec![only; count]);
    }
    Ok(Json(reply))
}

pub(super) async fn languages(State(service): Shared) -> Result<Json<Value>, Failure> {
    let mut directions = model(&service)?.directions.clone();
    // Clients look a target's name up in the same list.
    for target in Vec::from_iter(directions.values().flatten().cloned()) {
        directions.entry(target).or_default();
    }
    let entry = |(code, targets): (String, _)| json!({ "name": name_of(&code), "code": code, "targets": targets });
    Ok(Json(directions.into_iter().map(entry).collect()))
}

fn model(service: &Service) -> Result<&Text, Refusal> {
    let reason = "this server does not translate text; start it with --translation-model";
    service.text.as_ref().ok_or_else(|| Cause::NotFound.because(reason))
}

impl Order {
    /// From JSON, or either kind of form.
    async fn read(request: Request) -> Result<Self, Refusal> {
        let kind = request.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let kind = kind.unwrap_or_default().to_lowercase();
        let refuse = |status, reason| match status {
            StatusCode::PAYLOAD_TOO_LARGE => Cause::TooLarge.because("the request is over 1 MiB"),
            _ => Cause::Invalid.because(format!("{reason:.200}")),
        };
        if kind.starts_with("multipart/") {
            let form = Upload::read(request, false).await?;
            let [source, target, format, api_key] = ["source", "target", "format", "api_key"]
                .map(|name| form.one(name).map(Into::into));
            let q = form.all("q").last().map(|text| Texts::One(text.into()));
            Ok(Self { q, source, target, format, api_key })
        } else if kind.starts_with("application/json") {
            let json = Json::from_request(request, &()).await;
            Ok(json.map_err(|error| refuse(error.status(), error.body_text()))?.0)
        } else {
            let form = Form::from_request(request, &()).await;
            Ok(form.map_err(|error| refuse(error.status(), error.body_text()))?.0)
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        // LibreTranslate's clients know a bad key by 403.
        let cause =
            if self.0.cause == Cause::Unauthorised { Cause::Forbidden } else { self.0.cause };
        respond(&cause.because(&self.0.message), json!({ "error": self.0.message }))
    }
}
