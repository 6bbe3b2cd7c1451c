//! What the events of speech recognition hold.

use latimer::SampleFormat;
use serde::Deserialize;
use serde_json::{Value, json};

use super::frame::Event;
use crate::refusal::{Cause, Refusal};
use crate::service::Service;
use crate::speech::Speech;

/// What a client asks for the next utterance.
#[derive(Deserialize)]
pub(super) struct Transcribe {
    /// That of a model.
    pub name: Option<String>,
    pub language: Option<String>,
    pub context: Option<Value>,
    transcript_names: Option<Vec<String>>,
    transcript_terms: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Format {
    rate: u32,
    width: u8,
    channels: u16,
}

impl Transcribe {
    pub(super) fn of(event: &Event) -> Result<Self, Refusal> {
        data(event)
    }

    /// Names come first, since the end of a long list is cut.
    pub(super) fn hotwords(&self) -> impl Iterator<Item = &str> {
        let lists = [&self.transcript_names, &self.transcript_terms];
        lists.into_iter().flatten().flatten().map(String::as_str)
    }
}

/// The rate, the channels and the sample format of an `audio-chunk`.
pub(super) fn layout(event: &Event) -> Result<(u32, u16, SampleFormat), Refusal> {
    let Format { rate, width, channels } = data(event)?;
    let format = match width {
        1 => "u8",
        2 => "s16le",
        3 => "s24le",
        4 => "s32le",
        _ => return Err(Cause::Invalid.because(format!("a width of {width} is not from 1 to 4"))),
    };
    Ok((rate, channels, format.parse()?))
}

fn data<'a, T: Deserialize<'a>>(event: &'a Event) -> Result<T, Refusal> {
    T::deserialize(&event.data).map_err(|error| {
        Cause::Invalid.because(format!("{} is malformed: {:.200}", event.kind, error.to_string()))
    })
}

pub(super) fn info(service: &Service) -> Event {
    let version = env!("CARGO_PKG_VERSION");
    let attribution = json!({ "name": "Latimer", "url": "" });
    let model = |speech: &Speech| {
        // Home Assistant offers a model only for the languages that it lists.
        let languages = match (&speech.languages[..], speech.options.spoken_languages()) {
            ([], []) => &["en".to_owned()][..],
            ([], given) => given,
            (own, _) => own,
        };
        json!({
            "name": speech.served.name,
            "description": speech.served.name,
            "attribution": attribution,
            "installed": true,
            "version": version,
            "languages": languages,
        })
    };
    let program = json!({
        "name": "latimer",
        "description": "Speech to text, run by Latimer",
        "attribution": attribution,
        "installed": true,
        "version": version,
        "models": Vec::from_iter(service.speech.iter().map(model)),
        "supports_transcript_streaming": true,
        "requires_external_vad": service.settings.endpointing.is_none(),
    });
    Event::new("info", json!({ "asr": [program] }))
}

pub(super) fn error(refusal: &Refusal) -> Event {
    Event::new("error", json!({ "text": refusal.message, "code": refusal.cause.codes().1 }))
}
