//! Transcripts and errors in OpenAI's shapes.

use axum::Json;
use axum::http::HeaderName;
use axum::http::header::CONTENT_TYPE;
use axum::response::{AppendHeaders, IntoResponse, Response};
use latimer::{Format, FormatOptions, Formatter, Segment, Task, Transcript, language_name};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Value, json};

use super::upload::Upload;
use crate::refusal::{Cause, Refusal};

/// A reply that is not JSON has one of these for each warning.
pub(super) const WARNING: HeaderName = HeaderName::from_static("latimer-warning");
/// The name of the speech model that answered.
pub(super) const MODEL: HeaderName = HeaderName::from_static("latimer-model");
/// Beside all that is not ASCII. Clients join repeated headers with commas.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b',');

/// How a client wants its transcript.
#[derive(Clone, Copy)]
pub(super) struct ResponseFormat {
    pub stream: bool,
    words: bool,
    kind: Kind,
    task: Task,
    /// Whether a stream's last event has the subtitle files.
    subtitles: bool,
    /// Whether each of its events has its segment with the words, and the last has the language.
    segments: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Json,
    Verbose,
    Diarized,
    Text,
    Subtitles(Format),
}

impl ResponseFormat {
    pub(super) fn of(upload: &Upload, task: Task) -> Result<Self, Refusal> {
        let refuse = |reason: &str| Err(Cause::Invalid.because(reason));
        let kind = match upload.one("response_format").unwrap_or("json") {
            "json" => Kind::Json,
            "verbose_json" => Kind::Verbose,
            "diarized_json" => Kind::Diarized,
            "text" => Kind::Text,
            "srt" => Kind::Subtitles(Format::Srt),
            "vtt" => Kind::Subtitles(Format::Vtt),
            _ => {
                return refuse(
                    "response_format must be json, text, srt, vtt, verbose_json or diarized_json",
                );
            }
        };
        let stream = match &*upload.one("stream").unwrap_or("false").to_lowercase() {
            "true" | "1" => true,
            "false" | "0" => false,
            _ => return refuse("stream must be true or false"),
        };
        let granularities = Vec::from_iter(upload.all("timestamp_granularities"));
        if !granularities.iter().all(|each| ["word", "segment"].contains(each)) {
            return refuse("timestamp_granularities may hold word and segment");
        }
        let words = granularities.contains(&"word");
        if words && kind != Kind::Verbose {
            return refuse("the times of words need the response_format verbose_json");
        }
        let include = Vec::from_iter(upload.all("include"));
        if !include.iter().all(|each| ["subtitles", "segments"].contains(each)) {
            return refuse("include may hold only subtitles and segments");
        }
        let [subtitles, segments] = ["subtitles", "segments"].map(|name| include.contains(&name));
        if segments && !stream {
            return refuse("include may hold segments only in a stream; use verbose_json");
        }
        Ok(Self { stream, words, kind, task, subtitles, segments })
    }

    pub(super) fn needs_speakers(self) -> bool {
        self.kind == Kind::Diarized
    }

    /// A stream's event for `segment`.
    pub(super) fn event(self, segment: &Segment) -> Value {
        let mut event = if self.needs_speakers() { diarized(segment) } else { delta(segment) };
        if self.segments {
            event["segment"] = timed(segment);
        }
        event
    }

    /// Subtitles are broken and timed by their words.
    pub(super) fn needs_words(self) -> bool {
        self.words || self.subtitles || self.segments || matches!(self.kind, Kind::Subtitles(_))
    }

    pub(super) fn whole(self, transcript: &Transcript, model: &str) -> Response {
        let header = |text: &String| (WARNING, header_value(text));
        let warnings = AppendHeaders(transcript.warnings.iter().map(header));
        let text = |kind, body: String| ([(CONTENT_TYPE, kind)], warnings, body).into_response();
        match self.kind {
            Kind::Json | Kind::Verbose | Kind::Diarized => {
                let mut reply = self.json(transcript);
                reply["usage"] =
                    json!({ "type": "duration", "seconds": transcript.duration.ceil() as u64 });
                reply["model"] = model.into();
                Json(reply).into_response()
            }
            Kind::Text => text("text/plain; charset=utf-8", transcript.text() + "\n"),
            Kind::Subtitles(Format::Vtt) => {
                text("text/vtt; charset=utf-8", subtitles(transcript, Format::Vtt))
            }
            Kind::Subtitles(format) => {
                text("text/plain; charset=utf-8", subtitles(transcript, format))
            }
        }
    }

    /// The last event of a stream.
    pub(super) fn done(self, transcript: &Transcript) -> Value {
        let mut event = self.json(transcript);
        event["type"] = "transcript.text.done".into();
        if self.segments {
            event["languages"] = json!([{ "code": transcript.language }]);
        }
        event
    }

    fn json(self, transcript: &Transcript) -> Value {
        let mut reply = json!({ "text": transcript.text() });
        add_warnings(&mut reply, &transcript.warnings);
        for format in [Format::Srt, Format::Vtt] {
            if self.subtitles || self.kind == Kind::Subtitles(format) {
                reply[format.to_string()] = subtitles(transcript, format).into();
            }
        }
        if self.kind == Kind::Verbose {
            let language = if self.task == Task::Translate { "en" } else { &transcript.language };
            reply["task"] = self.task.to_string().into();
            reply["language"] = language_name(language).to_lowercase().into();
            reply["duration"] = transcript.duration.into();
            reply["segments"] = transcript.segments.iter().map(segment).collect();
        }
        if self.kind == Kind::Diarized {
            reply["task"] = self.task.to_string().into();
            reply["duration"] = transcript.duration.into();
            reply["segments"] = transcript.segments.iter().map(diarized).collect();
        }
        if self.words {
            let words = transcript.segments.iter().flat_map(|segment| &segment.words).map(|word| {
                json!({ "word": word.text.trim(), "start": time(word.start), "end": time(word.end) })
            });
            reply["words"] = words.collect();
        }
        reply
    }
}

pub(super) fn header_value(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// Deltas add up to the final text. Their times are Latimer's addition.
fn delta(segment: &Segment) -> Value {
    let text = if segment.id == 0 { segment.text.trim_start() } else { &segment.text };
    let (start, end) = (time(segment.start), time(segment.end));
    json!({ "type": "transcript.text.delta", "delta": text, "start": start, "end": end })
}

/// A segment with its words and any speaker, as in a JSON transcript.
pub(super) fn timed(segment: &Segment) -> Value {
    let words = segment.words.iter().map(|word| {
        json!({ "word": word.text, "start": time(word.start), "end": time(word.end), "probability": word.probability })
    });
    let (start, end, words) = (time(segment.start), time(segment.end), Vec::from_iter(words));
    let mut fields = json!({ "start": start, "end": end, "text": segment.text, "words": words });
    if let Some(speaker) = &segment.speaker {
        fields["speaker"] = speaker.as_str().into();
    }
    fields
}

fn diarized(segment: &Segment) -> Value {
    json!({
        "type": "transcript.text.segment",
        "id": format!("seg_{}", segment.id),
        "start": time(segment.start),
        "end": time(segment.end),
        "text": segment.text,
        "speaker": segment.speaker,
    })
}

/// The key is left out if there are none.
pub(super) fn add_warnings(reply: &mut Value, warnings: &[String]) {
    if !warnings.is_empty() {
        reply["warnings"] = warnings.into();
    }
}

pub(super) fn error(refusal: &Refusal) -> Value {
    let kind = match refusal.cause {
        Cause::Internal | Cause::Unavailable => "server_error",
        Cause::Busy => "rate_limit_error",
        _ => "invalid_request_error",
    };
    let code = refusal.cause.codes().1;
    json!({ "error": { "message": refusal.message, "type": kind, "param": null, "code": code } })
}

fn segment(segment: &Segment) -> Value {
    let mut fields = json!({
        "id": segment.id,
        "seek": segment.seek,
        "start": time(segment.start),
        "end": time(segment.end),
        "text": segment.text,
        "tokens": segment.tokens,
        "temperature": segment.temperature,
        "avg_logprob": segment.avg_logprob,
        "compression_ratio": segment.compression_ratio,
        "no_speech_prob": segment.no_speech_prob,
    });
    if let Some(speaker) = &segment.speaker {
        fields["speaker"] = speaker.as_str().into();
    }
    fields
}

fn subtitles(transcript: &Transcript, format: Format) -> String {
    file(transcript, format, &FormatOptions::default())
}

pub(super) fn file(transcript: &Transcript, format: Format, options: &FormatOptions) -> String {
    let mut formatter = Formatter::new(format, options);
    let cues =
        String::from_iter(transcript.segments.iter().map(|segment| formatter.segment(segment)));
    cues + &formatter.finish_with_warnings(&transcript.language, &transcript.warnings)
}

/// To the millisecond.
fn time(seconds: f64) -> f64 {
    (seconds * 1e3).round() / 1e3
}
