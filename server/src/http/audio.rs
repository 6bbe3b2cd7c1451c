//! OpenAI's routes for audio: what a request asks for, and the job that answers it.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures_util::{StreamExt, stream};
use latimer::{Audio, Task, TranscribeOptions};

use super::Shared;
use super::replies::{self, Shape};
use super::upload::Upload;
use crate::refusal::{Cause, Refusal};
use crate::service::{Lane, Service};
use crate::speech::{Job, Speech};

/// A larger file is a long job. This is half a minute of 16 kHz WAV.
const SHORT_BYTES: usize = 1 << 20;

pub(super) async fn transcriptions(State(service): Shared, request: Request) -> Response {
    answer(&service, request, Task::Transcribe).await.into_response()
}

pub(super) async fn translations(State(service): Shared, request: Request) -> Response {
    answer(&service, request, Task::Translate).await.into_response()
}

async fn answer(service: &Arc<Service>, request: Request, task: Task) -> Result<Response, Refusal> {
    let speech = service.speech()?;
    service.check_room()?;
    service.wake();
    let mut upload = Upload::read(request, true).await?;
    let shape = Shape::of(&upload, task)?;
    let options = options(speech, &upload)?.task(task).word_timestamps(shape.words);
    let missing = || Cause::Invalid.because("the form has no field called file");
    let (file, size) = upload.file.take().ok_or_else(missing)?;
    let lane = if size <= SHORT_BYTES { Lane::Short } else { Lane::Long };
    let track = upload.one("track").unwrap_or("auto").trim().parse()?;
    let audio = Audio::opened(file, "the upload").track(track);
    let mut job = Job::start(service, lane, (audio, ()), options)?;

    // Until there is a first result, a bad file can still get its status.
    let first = job.next().await?.map(replies::delta);
    if !shape.stream {
        while job.next().await?.is_some() {}
        return Ok(shape.whole(&job.heard));
    }
    let rest = stream::unfold(Some(job), move |job| async move {
        let mut job = job?;
        Some(match job.next().await {
            Ok(Some(segment)) => (replies::delta(segment), Some(job)),
            Ok(None) => (shape.done(&job.heard), None),
            Err(refusal) => (replies::error(&refusal), None),
        })
    });
    let events = stream::iter(first).chain(rest);
    let events = events.map(|data| Ok::<_, Infallible>(Event::default().data(data.to_string())));
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

/// `model` is not among the fields that are read: there is one model, whatever a client calls it.
fn options(speech: &Speech, upload: &Upload) -> Result<TranscribeOptions, Refusal> {
    let mut options = speech.options_in(upload.one("language").unwrap_or_default())?;
    options = upload.one("prompt").into_iter().fold(options, TranscribeOptions::initial_prompt);
    let hotwords = upload.all("hotwords").chain(upload.all("keywords"));
    options = options.hotwords(speech.hotwords_with(hotwords));
    if upload.one("languages").is_some() {
        options = options.allowed_languages(upload.all("languages"));
    }
    match upload.one("temperature").map_or(Ok(0.0), |text| text.trim().parse()) {
        // As with OpenAI, zero rises by itself where the text looks wrong.
        Ok(0.0) => Ok(options),
        Ok(temperature @ 0.0..=1.0) => Ok(options.temperatures([temperature])),
        _ => Err(Cause::Invalid.because("temperature must be a number from 0 to 1")),
    }
}
