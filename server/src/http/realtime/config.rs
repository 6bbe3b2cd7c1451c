//! What a client chooses for its session, in either version of the protocol.

use latimer::{SampleFormat, TranscribeOptions};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::refusal::{Cause, Refusal};
use crate::speech::Speech;

const LOGPROBS: &str = "item.input_audio_transcription.logprobs";
/// Latimer's addition, for provisional text and for segments with their words.
const SEGMENTS: &str = "latimer.segments";

/// Each format's name, its older name, its samples and its usual rate.
const FORMATS: [(&str, &str, &str, u32); 3] = [
    ("audio/pcm", "pcm16", "s16le", 24_000),
    ("audio/pcmu", "g711_ulaw", "mulaw", 8000),
    ("audio/pcma", "g711_alaw", "alaw", 8000),
];

#[derive(Clone, PartialEq)]
pub(super) struct Config {
    /// An index into [`FORMATS`].
    format: usize,
    pub rate: u32,
    pub model: Option<String>,
    language: Option<String>,
    languages: Vec<String>,
    prompt: String,
    keywords: Vec<String>,
    /// Whether a pause ends an item. Otherwise only a commit does.
    pub detects_turns: bool,
    threshold: Option<f32>,
    padding_ms: Option<u32>,
    silence_ms: Option<u32>,
    include: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        let (language, languages, prompt, keywords, include) = Default::default();
        let (threshold, padding_ms, silence_ms) = Default::default();
        Self {
            format: 0,
            rate: FORMATS[0].3,
            model: None,
            language,
            languages,
            prompt,
            keywords,
            detects_turns: true,
            threshold,
            padding_ms,
            silence_ms,
            include,
        }
    }
}

impl Config {
    /// This with the fields that `session` has. Those about replies and noise reduction are ignored.
    pub(super) fn updated(&self, session: &Value) -> Result<Self, Refusal> {
        let mut new = self.clone();
        let field =
            |name: &str, older: &str| session["audio"]["input"].get(name).or(session.get(older));
        if let Some(format) = field("format", "input_audio_format").filter(|it| !it.is_null()) {
            let name = format.get("type").unwrap_or(format).as_str().unwrap_or(FORMATS[0].0);
            let index = FORMATS.iter().position(|known| [known.0, known.1].contains(&name));
            new.format = index.ok_or_else(|| {
                Cause::Invalid.because("format must be audio/pcm, audio/pcmu or audio/pcma")
            })?;
            new.rate = FORMATS[new.format].3;
            read(format, "rate", &mut new.rate)?;
            if !(4000..=384_000).contains(&new.rate) {
                return Err(Cause::Invalid.because("rate must be from 4000 to 384000"));
            }
        }
        if let Some(fields) = field("transcription", "input_audio_transcription") {
            read(fields, "model", &mut new.model)?;
            read(fields, "language", &mut new.language)?;
            read(fields, "languages", &mut new.languages)?;
            read(fields, "prompt", &mut new.prompt)?;
            read(fields, "keywords", &mut new.keywords)?;
        }
        if let Some(fields) = field("turn_detection", "turn_detection") {
            new.detects_turns = !fields.is_null();
            read(fields, "threshold", &mut new.threshold)?;
            read(fields, "prefix_padding_ms", &mut new.padding_ms)?;
            read(fields, "silence_duration_ms", &mut new.silence_ms)?;
        }
        read(session, "include", &mut new.include)?;
        if new.include.iter().any(|name| ![LOGPROBS, SEGMENTS].contains(&name.as_str())) {
            return Err(
                Cause::Invalid.because(format!("include may hold {LOGPROBS} and {SEGMENTS}"))
            );
        }
        Ok(new)
    }

    pub(super) fn options(&self, speech: &Speech) -> Result<TranscribeOptions, Refusal> {
        let language = self.language.as_deref().or(match &self.languages[..] {
            [only] => Some(only),
            _ => None,
        });
        let keywords = self.keywords.iter().map(String::as_str);
        let mut options = speech.options_for(language.unwrap_or_default(), keywords)?;
        if language.is_none() && !self.languages.is_empty() {
            options = options.language("auto").allowed_languages(self.languages.clone());
        }
        if !self.prompt.is_empty() {
            options = options.initial_prompt(&self.prompt);
        }
        let seconds = |milliseconds: u32| f64::from(milliseconds) / 1e3;
        options.vad |= self.detects_turns;
        options.vad_threshold = self.threshold.unwrap_or(options.vad_threshold);
        options.vad_speech_pad = self.padding_ms.map_or(options.vad_speech_pad, seconds);
        options.vad_min_silence = self.silence_ms.map(seconds).or(options.vad_min_silence);
        Ok(options.live(true))
    }

    pub(super) fn sample_format(&self) -> SampleFormat {
        FORMATS[self.format].2.parse().expect("each is a format")
    }

    pub(super) fn bytes_per_second(&self) -> f64 {
        f64::from(self.rate) * if self.format == 0 { 2.0 } else { 1.0 }
    }

    pub(super) fn wants_logprobs(&self) -> bool {
        self.include.iter().any(|name| name == LOGPROBS)
    }

    pub(super) fn wants_segments(&self) -> bool {
        self.include.iter().any(|name| name == SEGMENTS)
    }

    /// The session as it is in effect, with `options` from [`Self::options`].
    pub(super) fn describe(
        &self,
        model: &str,
        options: &TranscribeOptions,
        is_beta: bool,
    ) -> Value {
        let milliseconds = |seconds: f64| (seconds * 1e3).round() as u64;
        let turn_detection = self.detects_turns.then(|| {
            json!({
                "type": "server_vad",
                "threshold": (f64::from(options.vad_threshold) * 1e4).round() / 1e4,
                "prefix_padding_ms": milliseconds(options.vad_speech_pad),
                "silence_duration_ms": milliseconds(options.min_silence()),
            })
        });
        let language = options.language.as_deref().filter(|&code| code != "auto");
        let transcription = json!({ "model": model, "language": language, "prompt": self.prompt });
        let (name, older_name, ..) = FORMATS[self.format];
        let mut session = match is_beta {
            true => json!({
                "input_audio_format": older_name,
                "input_audio_transcription": transcription,
                "turn_detection": turn_detection,
            }),
            false => json!({ "type": "transcription", "audio": { "input": {
                "format": { "type": name, "rate": self.rate },
                "transcription": transcription,
                "noise_reduction": null,
                "turn_detection": turn_detection,
            } } }),
        };
        session["object"] = "realtime.transcription_session".into();
        session["include"] = self.include.clone().into();
        session
    }
}

/// Sets `value` if `fields` has `key`. Null is its default.
fn read<T: DeserializeOwned + Default>(
    fields: &Value,
    key: &str,
    value: &mut T,
) -> Result<(), Refusal> {
    if let Some(given) = fields.get(key) {
        let parsed = <Option<T> as serde::Deserialize>::deserialize(given);
        let wrong = |error: serde_json::Error| {
            Cause::Invalid.because(format!("{key}: {:.200}", error.to_string()))
        };
        *value = parsed.map_err(wrong)?.unwrap_or_default();
    }
    Ok(())
}
