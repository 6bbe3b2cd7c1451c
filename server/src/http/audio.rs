//! OpenAI's routes for audio: what a request asks for, and its answer.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures_util::{StreamExt, stream};
use latimer::{Audio, Speakers, Task, TranscribeOptions};

use super::Shared;
use super::replies::{self, ResponseFormat};
use super::upload::Upload;
use crate::refusal::{Cause, Refusal};
use crate::service::Service;
use crate::speech::{Speech, Transcribing};

pub(super) async fn transcriptions(State(service): Shared, request: Request) -> Response {
    answer(&service, request, Task::Transcribe).await.into_response()
}

pub(super) async fn translations(State(service): Shared, request: Request) -> Response {
    answer(&service, request, Task::Translate).await.into_response()
}

async fn answer(service: &Arc<Service>, request: Request, task: Task) -> Result<Response, Refusal> {
    service.speech()?;
    // A full queue refuses before the upload.
    drop(service.admit()?);
    service.wake();
    let mut upload = Upload::read(request, true).await?;
    let speech = service.speech_named(upload.one("model"))?;
    let shape = ResponseFormat::of(&upload, task)?;
    let options = options(speech, &upload)?.task(task).word_timestamps(shape.needs_words());
    let options = with_speakers(options, &upload, shape)?;
    let audio = recording(service, &mut upload)?;
    let mut running = Transcribing::new(service, speech, (audio, ()), options)?;

    let name = [(replies::MODEL, replies::header_value(&speech.served.name))];
    // Until there is a first result, a bad file can still get its status.
    let first = running.next().await?.map(|segment| shape.event(segment));
    if !shape.stream {
        while running.next().await?.is_some() {}
        service.log_transcript("http", &running.model, &running.transcript.text());
        return Ok((name, shape.whole(&running.transcript, &speech.served.name)).into_response());
    }
    let rest = stream::unfold(Some((running, Arc::clone(service))), move |state| async move {
        let (mut running, service) = state?;
        Some(match running.next().await {
            Ok(Some(segment)) => (shape.event(segment), Some((running, service))),
            Ok(None) => {
                service.log_transcript("http", &running.model, &running.transcript.text());
                (shape.done(&running.transcript), None)
            }
            Err(refusal) => (replies::error(&refusal), None),
        })
    });
    let events = stream::iter(first).chain(rest);
    let events = events.map(|data| Ok::<_, Infallible>(Event::default().data(data.to_string())));
    Ok((name, Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}

pub(super) fn recording(service: &Service, upload: &mut Upload) -> Result<Audio, Refusal> {
    let missing = || Cause::Invalid.because("the form has no field called file");
    let file = upload.file.take().ok_or_else(missing)?;
    let track = upload.one("track").unwrap_or("auto").trim().parse()?;
    Ok(Audio::opened(file, "the upload").track(track).ffmpeg(service.settings.ffmpeg))
}

/// `speakers` is Latimer's addition. As with OpenAI, they are called A, B and so on.
fn with_speakers(
    options: TranscribeOptions,
    upload: &Upload,
    shape: ResponseFormat,
) -> Result<TranscribeOptions, Refusal> {
    if upload.one("known_speaker_names").or(upload.one("known_speaker_references")).is_some() {
        return Err(Cause::Invalid
            .because("known speakers are not supported; speakers are called A, B and so on"));
    }
    let count = upload.one("speakers").map(str::parse::<Speakers>).transpose();
    let count = count.map_err(|error| Cause::Invalid.because(error.to_string()))?;
    Ok(match count.or(shape.needs_speakers().then_some(Speakers::AUTO)) {
        Some(count) => options.speakers(count).speaker_names('A'..='Z'),
        None => options,
    })
}

pub(super) fn options(speech: &Speech, upload: &Upload) -> Result<TranscribeOptions, Refusal> {
    let hotwords = upload.all("hotwords").chain(upload.all("keywords"));
    let mut options = speech.options_for(upload.one("language").unwrap_or_default(), hotwords)?;
    if let Some(prompt) = upload.one("prompt") {
        options = options.initial_prompt(prompt);
    }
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
