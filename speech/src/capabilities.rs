//! What a model can do, and whether options fit that.

use latimer_audio::find_language;
use latimer_engine_core::{Error, Result, ensure_request};

use crate::options::is_auto;
use crate::{Task, TranscribeOptions};

/// The groups of options, and the other options, that the pipeline supports for every model.
const OF_PIPELINE: [&str; 7] =
    ["Speakers", "Voice detection", "Windows", "language", "script", "task", "word_timestamps"];

/// A model's description of itself.
#[derive(Clone, Debug)]
pub struct Capabilities {
    /// The longest window in seconds.
    pub max_window: f64,
    /// The windows that keep one copy of the model busy.
    pub batch_size: usize,
    /// The codes of its languages. With none, any language is accepted as a label.
    pub languages: Vec<String>,
    /// The language that it was fine-tuned for, which is used unless the options say otherwise.
    pub default_language: Option<String>,
    /// The seconds to keep on each side of speech, if it needs more than is usual. Live audio cannot
    /// wait for them.
    pub speech_pad: Option<f64>,
    /// The most seconds of speech with final text that each pass of a live session takes as context.
    pub live_context: f64,
    /// Whether it can translate into English.
    pub translates: bool,
    /// The names of the options that it supports, beside those of the pipeline.
    pub options: Vec<&'static str>,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self {
            max_window: 30.0,
            batch_size: 2,
            languages: Vec::new(),
            default_language: None,
            speech_pad: None,
            live_context: 8.0,
            translates: false,
            options: Vec::new(),
        }
    }
}

impl Capabilities {
    /// Whether the option called `name` may be set for this model.
    pub fn supports(&self, name: &str) -> bool {
        let option = TranscribeOptions::ALL.iter().find(|option| option.name == name);
        self.options.contains(&name)
            || OF_PIPELINE.contains(&name)
            || option.is_some_and(|option| OF_PIPELINE.contains(&option.group))
    }

    /// Checks `options`, and returns them with the model's defaults and language codes.
    pub(crate) fn resolve(&self, options: &TranscribeOptions) -> Result<TranscribeOptions> {
        if let Some(name) = options.given().iter().find(|name| !self.supports(name)) {
            return Err(Error::Request(format!("this model does not support the option {name}")));
        }
        options.check_ranges(self.max_window)?;
        let detects = options.multilingual || !options.allowed_languages.is_empty();
        let language = match options.language.as_deref() {
            Some(name) if is_auto(name) => None,
            Some(name) => Some(self.language_code(name)?),
            None => self.default_language.clone().filter(|_| !detects),
        };
        ensure_request!(
            language.is_none() || !detects,
            "a language was given, so none is detected; leave out the language or the options for detection"
        );
        ensure_request!(
            options.task != Some(Task::Translate) || self.translates,
            "this model cannot translate; use a multilingual Whisper"
        );
        let allowed = options.allowed_languages.iter().map(|name| self.language_code(name));
        let mut resolved = options.clone();
        (resolved.language, resolved.allowed_languages) =
            (language, allowed.collect::<Result<_>>()?);
        resolved.chunk_length = options.chunk_length.min(self.max_window);
        if !options.live && !options.given().contains(&"vad_speech_pad") {
            resolved.vad_speech_pad = self.speech_pad.unwrap_or(options.vad_speech_pad);
        }
        Ok(resolved)
    }

    fn language_code(&self, name: &str) -> Result<String> {
        let codes = Vec::from_iter(self.languages.iter().map(String::as_str));
        let short = format!("{name:.40}");
        match (find_language(name, &codes), &codes[..]) {
            (Some(code), _) => Ok(code.into()),
            (None, []) => Ok(short),
            (None, ["en"]) => Err(Error::Request(format!(
                "this model knows only English, not {short:?}; use a multilingual one"
            ))),
            (None, _) => Err(Error::Request(format!(
                "unknown language {short:?} for this model, whose languages are {}",
                codes.join(" ")
            ))),
        }
    }
}
