//! openai-whisper's JSON. The segments come first, so that each can be written at once.
//! Also JSON Lines, which has the same words.

use serde::Serialize;
use serde_json::json;

use crate::{Origin, Segment};

pub(super) const BEGINNING: &str = r#"{"segments":["#;
const LINES_VERSION: u32 = 1;

#[derive(Serialize)]
struct JsonSegment<'a> {
    id: usize,
    seek: usize,
    start: f64,
    end: f64,
    text: &'a str,
    tokens: &'a [u32],
    temperature: f32,
    avg_logprob: f32,
    compression_ratio: f32,
    no_speech_prob: f32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    words: Vec<JsonWord<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    language: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    channel: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    speaker: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spoken: Option<bool>,
}

#[derive(Serialize)]
struct JsonWord<'a> {
    word: &'a str,
    start: f64,
    end: f64,
    probability: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    speaker: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spoken: Option<bool>,
}

/// One object of JSON Lines.
#[derive(Serialize)]
struct Line<'a> {
    r#type: &'a str,
    start: f64,
    end: f64,
    text: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    words: Vec<JsonWord<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    language: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    channel: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    speaker: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spoken: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<&'a str>,
    version: u32,
}

fn words(segment: &Segment) -> Vec<JsonWord<'_>> {
    let words = segment.words.iter().map(|word| JsonWord {
        word: &word.text,
        start: word.start,
        end: word.end,
        probability: word.probability,
        speaker: segment.speaker.as_deref(),
        spoken: segment.unspoken.then_some(false),
    });
    words.collect()
}

pub(super) fn line(
    kind: &str,
    segment: &Segment,
    with_language: bool,
    origin: Option<&Origin>,
) -> String {
    let json = serde_json::to_string(&Line {
        r#type: kind,
        start: segment.start,
        end: segment.end,
        text: &segment.text,
        words: words(segment),
        language: with_language.then_some(&segment.language),
        channel: segment.channel,
        speaker: segment.speaker.as_deref(),
        spoken: segment.unspoken.then_some(false),
        source: origin.map(|origin| &*origin.source),
        version: LINES_VERSION,
    });
    // Python's `splitlines` and others end a line at these too.
    let json = json.expect("these fields are all JSON's");
    json.replace('\u{85}', "\\u0085").replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
        + "\n"
}

pub(super) fn segment(segment: &Segment, first: bool, with_language: bool) -> String {
    let json = serde_json::to_string(&JsonSegment {
        id: segment.id,
        seek: segment.seek,
        start: segment.start,
        end: segment.end,
        text: &segment.text,
        tokens: &segment.tokens,
        temperature: segment.temperature,
        avg_logprob: segment.avg_logprob,
        compression_ratio: segment.compression_ratio,
        no_speech_prob: segment.no_speech_prob,
        words: words(segment),
        language: with_language.then_some(&segment.language),
        channel: segment.channel,
        speaker: segment.speaker.as_deref(),
        spoken: segment.unspoken.then_some(false),
    });
    format!("{}{}", if first { "" } else { "," }, json.expect("these fields are all JSON's"))
}

pub(super) fn ending(
    text: &str,
    language: &str,
    warnings: &[String],
    origin: Option<&Origin>,
) -> String {
    let origin =
        origin.map(|origin| serde_json::to_string(origin).expect("these fields are all JSON's"));
    let origin =
        origin.map(|object| format!(",{}", &object[1..object.len() - 1])).unwrap_or_default();
    let warnings = match warnings {
        [] => String::new(),
        _ => format!(",\"warnings\":{}", json!(warnings)),
    };
    format!("],\"text\":{},\"language\":{}{origin}{warnings}}}\n", json!(text), json!(language))
}
