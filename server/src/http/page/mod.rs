//! The web page: its files, and the routes that it needs beside OpenAI's.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures_util::stream;
use latimer::{Audio, Format, FormatOptions, Transcript};
use serde_json::value::RawValue;

use super::fields::Fields;
use super::upload::Upload;
use super::{Shared, audio, replies};
use crate::refusal::Refusal;
use crate::service::Service;

const POLICY: &str =
    "default-src 'self'; media-src blob:; img-src data:; base-uri 'none'; form-action 'none'";
/// The bytes of samples that are decoded at a time: eight seconds.
const PIECE: usize = 256_000;

macro_rules! scripts {
    ($($name:literal),+) => {
        [$((concat!("/page/", $name, ".js"), "text/javascript", include_str!(concat!($name, ".js")))),+]
    };
}

/// Each one's path, type and content.
const SCRIPTS: [(&str, &str, &str); 12] = scripts!(
    "api",
    "dom",
    "lines",
    "main",
    "microphone",
    "player",
    "queue",
    "saving",
    "search",
    "store",
    "words",
    "worklet"
);
const OTHERS: [(&str, &str, &str); 2] = [
    ("/", "text/html", include_str!("index.html")),
    ("/page/page.css", "text/css", include_str!("page.css")),
];

pub(super) fn files() -> Router<Arc<Service>> {
    SCRIPTS.into_iter().chain(OTHERS).fold(Router::new(), |router, (path, kind, content)| {
        let file = async move || {
            let kind = [(CONTENT_TYPE, format!("{kind}; charset=utf-8"))];
            (
                kind,
                [(CONTENT_SECURITY_POLICY, POLICY), (X_CONTENT_TYPE_OPTIONS, "nosniff")],
                content,
            )
        };
        router.route(path, get(file))
    })
}

pub(super) fn is_script(path: &str) -> bool {
    SCRIPTS.iter().any(|script| script.0 == path)
}

/// An upload as the model hears it, in 16-bit samples. Browsers play only some formats, and seek in
/// some of those by guess.
pub(super) async fn samples(State(service): Shared, request: Request) -> Result<Response, Refusal> {
    let speech = service.speech()?;
    drop(service.admit()?);
    let mut upload = Upload::read(request, true).await?;
    let options = audio::options(speech, &upload)?;
    let recording: Audio = audio::recording(&service, &mut upload)?
        .prefer_languages(speech.served.model.get().await?.resolve(&options)?.spoken_languages())
        .max_duration(service.settings.limits.duration.as_secs_f64());
    let ticket = service.admit()?;
    let chunks = service.prepare(usize::MAX, || Ok(recording.decode()?)).await?;
    // A recording that breaks off has its sound up to there, and its transcript tells why.
    let chunks = chunks.map_while(Result::ok).fuse();
    let pieces =
        stream::unfold((chunks, service, ticket), |(mut chunks, service, ticket)| async move {
            let decode = move || {
                let mut bytes = Vec::new();
                while bytes.len() < PIECE
                    && let Some(samples) = chunks.next()
                {
                    bytes.extend(
                        samples.into_iter().flat_map(|it| ((it * 32768.0) as i16).to_le_bytes()),
                    );
                }
                Ok((bytes, chunks))
            };
            let (bytes, chunks) = service.prepare(usize::MAX, decode).await.ok()?;
            (!bytes.is_empty()).then_some((Ok::<_, Infallible>(bytes), (chunks, service, ticket)))
        });
    Ok(([(CONTENT_TYPE, "application/octet-stream")], Body::from_stream(pieces)).into_response())
}

/// A JSON transcript in another format, as `latimer render` writes it.
pub(super) async fn render(State(service): Shared, request: Request) -> Result<Response, Refusal> {
    let fields = Fields::read(request).await?;
    let format: Format = fields.get::<String>("format")?.parse()?;
    let _ticket = service.admit()?;
    let write = move || {
        let mut transcript = Transcript::from_json(fields.get::<&RawValue>("transcript")?.get())?;
        transcript.segments.iter_mut().for_each(|segment| _ = segment.fit_words_to_text());
        let name = fields.optional::<String>("name")?.unwrap_or("upload".into());
        Ok(replies::file(
            &transcript,
            format,
            &FormatOptions::default().recording_name(format!("{name:.255}")),
        ))
    };
    let file = service.prepare(usize::MAX, write).await?;
    Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8"), (X_CONTENT_TYPE_OPTIONS, "nosniff")], file)
        .into_response())
}
