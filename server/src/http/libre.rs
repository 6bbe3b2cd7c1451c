//! LibreTranslate's routes.

use axum::extract::{FromRequest, Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use axum::response::{IntoResponse, Response};
use axum::{Form, Json};
use latimer::{Detection, language_name};
use serde::Deserialize;
use serde_json::{Value, json};

use super::upload::Upload;
use super::{Shared, guard, respond};
use crate::refusal::{Cause, Refusal};
use crate::service::Service;
use crate::text::{self, Answer, Text};

/// The most bytes in a request, and the most texts.
pub(super) const MAX_BODY: usize = 1 << 20;
const MAX_TEXTS: usize = 10_000;
/// The milliseconds that a client should wait after a keystroke before it asks for a translation.
const TYPING_PAUSE: u32 = 500;

/// A refusal in LibreTranslate's shape.
pub(super) struct Failure(pub Refusal);

#[derive(Default, Deserialize)]
struct Parameters {
    q: Option<Texts>,
    source: Option<String>,
    target: Option<String>,
    format: Option<String>,
    api_key: Option<String>,
    /// A number, or in a form its digits.
    alternatives: Option<Value>,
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
    let Parameters { q, source, target, format, alternatives, .. } =
        Parameters::admit(&service, request).await?;
    let is_html = match format.map(|format| format.to_lowercase()).as_deref() {
        None | Some("" | "text") => false,
        Some("html") => true,
        Some(_) => return Err(invalid("format must be text or html")),
    };
    let (is_batch, texts) = match q.ok_or_else(|| invalid("the parameter q is missing"))? {
        Texts::One(text) => (false, vec![text]),
        Texts::Many(texts) if texts.len() <= MAX_TEXTS => (true, texts),
        Texts::Many(_) => return Err(invalid(&format!("q may hold {MAX_TEXTS} texts"))),
    };
    let target = target.ok_or_else(|| invalid("the parameter target is missing"))?;
    let source = source.filter(|source| !source.is_empty() && !source.eq_ignore_ascii_case("auto"));
    let detects = source.is_none();

    let answers = model(&service)?
        .translate(&service, text::Request { texts, source, target, is_html })
        .await?;
    let each = |field: &dyn Fn(&Answer) -> Value| match is_batch {
        true => answers.iter().map(field).collect(),
        false => answers.first().map(field).unwrap_or_default(),
    };
    let mut reply = json!({ "translatedText": each(&|answer| answer.text.as_str().into()) });
    if detects {
        reply["detectedLanguage"] = each(&|answer| answer.detected.as_ref().map(described).into());
    }
    // Clients that ask for some read the list, and LibreTranslate's may be empty too.
    if alternatives.is_some_and(|count| count != 0 && count != "0") {
        reply["alternatives"] = each(&|_| json!([]));
    }
    let warnings = Vec::from_iter(answers.iter().enumerate().flat_map(|(index, answer)| {
        let place = if is_batch { format!("q[{index}]: ") } else { String::new() };
        answer.warnings.iter().map(move |warning| format!("{place}{warning}"))
    }));
    if !warnings.is_empty() {
        reply["warnings"] = warnings.into();
    }
    Ok(Json(reply))
}

pub(super) async fn detect(
    State(service): Shared,
    request: Request,
) -> Result<Json<Value>, Failure> {
    let text = match Parameters::admit(&service, request).await?.q {
        Some(Texts::One(text)) => text,
        Some(Texts::Many(texts)) => texts.join("\n"),
        None => return Err(invalid("the parameter q is missing")),
    };
    Ok(Json(json!([described(&model(&service)?.directions.detect(&text))])))
}

/// What a client asks before it shows its window.
pub(super) async fn settings(State(service): Shared) -> Result<Json<Value>, Failure> {
    let directions = model(&service)?.directions.targets();
    let pair = directions.get_key_value("en").or(directions.first_key_value());
    let (source, target) =
        pair.map(|(source, all)| (source, all.iter().find(|&own| own != source))).unzip();
    let language = |code: Option<&String>| json!({ "code": code, "name": code.map(|code| language_name(code)) });
    let has_key = service.settings.api_key.is_some();
    Ok(Json(json!({
        "apiKeys": has_key,
        "charLimit": -1,
        "filesTranslation": false,
        "frontendTimeout": TYPING_PAUSE,
        "keyRequired": has_key,
        "language": { "source": language(source), "target": language(target.flatten()) },
        "suggestions": false,
        "supportedFilesFormat": [],
    })))
}

pub(super) async fn languages(State(service): Shared) -> Result<Json<Value>, Failure> {
    let mut directions = model(&service)?.directions.targets().clone();
    // Clients look a target's name up in the same list.
    for target in Vec::from_iter(directions.values().flatten().cloned()) {
        directions.entry(target).or_default();
    }
    let entry = |(code, targets): (String, _)| json!({ "name": language_name(&code), "code": code, "targets": targets });
    Ok(Json(directions.into_iter().map(entry).collect()))
}

fn model(service: &Service) -> Result<&Text, Refusal> {
    let reason = "this server does not translate text; start it with --translation-model";
    service.text.as_ref().ok_or_else(|| Cause::NotFound.because(reason))
}

fn described(detection: &Detection) -> Value {
    json!({ "language": detection.language, "confidence": (detection.confidence * 100.0).round() as u8 })
}

fn invalid(reason: &str) -> Failure {
    Failure(Cause::Invalid.because(reason))
}

impl Parameters {
    /// Reads a request's body and its query, and checks its key.
    async fn admit(service: &Service, request: Request) -> Result<Self, Refusal> {
        model(service)?;
        let bearer = guard::bearer(request.headers()).map(str::to_owned);
        let query: Self = serde_urlencoded::from_str(request.uri().query().unwrap_or_default())
            .map_err(|error| {
                Cause::Invalid
                    .because(format!("the query is malformed: {:.200}", error.to_string()))
            })?;
        let has_body = [CONTENT_LENGTH, TRANSFER_ENCODING]
            .iter()
            .any(|name| request.headers().get(name).is_some_and(|value| value != "0"));
        let body = if has_body { Self::read(request).await? } else { Self::default() };
        let key = body.api_key.into_iter().chain(query.api_key).find(|key| !key.is_empty());
        guard::check_key(service, key.or(bearer).as_deref())?;
        Ok(Self {
            q: body.q.or(query.q),
            source: body.source.or(query.source),
            target: body.target.or(query.target),
            format: body.format.or(query.format),
            api_key: None,
            alternatives: body.alternatives.or(query.alternatives),
        })
    }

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
            let alternatives = form.one("alternatives").map(Into::into);
            Ok(Self { q, source, target, format, api_key, alternatives })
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
