//! Transcriptions as jobs, whose segments a connection awaits.

use std::sync::Arc;

use latimer::{Audio, Segment, TranscribeOptions, Whisper};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::refusal::{Cause, Refusal};
use crate::resident::Resident;
use crate::service::{Lane, Service};
use crate::{Named, Recognition};

pub(crate) struct Speech {
    pub name: String,
    pub model: Resident<Whisper>,
    pub languages: Vec<String>,
    pub options: TranscribeOptions,
    hotwords: String,
}

/// A transcription that is waiting or running. Dropping it cancels the work.
pub(crate) struct Job {
    updates: UnboundedReceiver<Result<Update, Refusal>>,
    /// What has come so far.
    pub heard: Heard,
    _interest: DropGuard,
}

#[derive(Default)]
pub(crate) struct Heard {
    pub segments: Vec<Segment>,
    /// These are known at the end.
    pub language: String,
    pub seconds: f64,
    pub warnings: Vec<String>,
}

enum Update {
    Segment(Box<Segment>),
    End { language: String, seconds: f64, warnings: Vec<String> },
}

impl Speech {
    /// Also runs the model once, so that the first request finds its memory and kernels ready.
    pub(crate) fn load(
        Recognition { model: Named { name, load }, options, hotwords }: Recognition,
        announce: &dyn Fn(&str),
    ) -> latimer::Result<Self> {
        let model = Resident::new(load);
        let whisper = model.get()?;
        whisper.check(&options)?;
        let brief = options.clone().vad(false).temperatures([0.0]).max_new_tokens(4);
        // Silence would not be decoded otherwise.
        let brief = brief.no_speech_threshold(None);
        whisper.transcribe(Audio::samples([0.0; 16_000], 16_000), &brief)?;
        announce(&format!(
            "{name} runs on {} in {}",
            whisper.device_name(),
            whisper.compute_type()
        ));
        let languages = whisper.languages().into_iter().map(str::to_owned).collect();
        Ok(Self { name, model, languages, options: options.favour_short(true), hotwords })
    }

    /// The operator's hotwords, and then a client's. The end of a long list is what gets cut.
    pub(crate) fn hotwords_with<'a>(&'a self, more: impl Iterator<Item = &'a str>) -> String {
        let lists = [&*self.hotwords].into_iter().chain(more).map(str::trim);
        Vec::from_iter(lists.filter(|list| !list.is_empty())).join(", ")
    }

    /// The operator's options in a client's language, which may be a name or have a region.
    pub(crate) fn options_in(&self, language: &str) -> Result<TranscribeOptions, Refusal> {
        let codes = Vec::from_iter(self.languages.iter().map(String::as_str));
        match (&*language.trim().to_lowercase(), latimer::find_language(language, &codes)) {
            ("" | "auto", _) => Ok(self.options.clone()),
            (_, Some(code)) => Ok(self.options.clone().language(code)),
            _ => Err(Cause::Invalid.because(format!(
                "the model does not know the language {language:.40}; choose from {}",
                self.languages.join(", ")
            ))),
        }
    }
}

impl Job {
    /// `keep` is dropped when the recording has been read for the last time.
    pub(crate) fn start(
        service: &Arc<Service>,
        lane: Lane,
        (audio, keep): (Audio, impl Send + 'static),
        options: TranscribeOptions,
    ) -> Result<Self, Refusal> {
        let ((sender, updates), cancelled) = (unbounded_channel(), CancellationToken::new());
        let seen = cancelled.clone();
        let options = options.cancel_when(move || seen.is_cancelled());
        let audio = audio.max_duration(service.settings.limits.duration.as_secs_f64());
        service.submit(lane, cancelled.clone(), move |service| {
            // A send fails only once the job is cancelled.
            let transcribe = || {
                let whisper = service.speech()?.model.get()?;
                let mut transcription = whisper.start(audio, &options)?;
                for segment in &mut transcription {
                    let _ = sender.send(Ok(Update::Segment(Box::new(segment?))));
                }
                let seconds = transcription.duration().unwrap_or_default();
                service.metrics.audio_seconds.inc_by(seconds);
                let language = transcription.language().into();
                Ok(Update::End { language, seconds, warnings: transcription.warnings() })
            };
            let end = transcribe();
            drop(keep);
            let _ = sender.send(end);
        })?;
        Ok(Self { updates, heard: Heard::default(), _interest: cancelled.drop_guard() })
    }

    /// The next segment, or nothing at the end. A call that is dropped loses nothing.
    pub(crate) async fn next(&mut self) -> Result<Option<&Segment>, Refusal> {
        if !self.heard.language.is_empty() {
            return Ok(None);
        }
        let lost = || Cause::Internal.because("the transcription ended early");
        match self.updates.recv().await.ok_or_else(lost)?? {
            Update::Segment(segment) => {
                self.heard.segments.push(*segment);
                Ok(self.heard.segments.last())
            }
            Update::End { language, seconds, warnings } => {
                self.heard.warnings = warnings;
                (self.heard.language, self.heard.seconds) = (language, seconds);
                Ok(None)
            }
        }
    }
}

impl Heard {
    pub(crate) fn text(&self) -> String {
        String::from_iter(self.segments.iter().map(|segment| &*segment.text)).trim().to_owned()
    }
}
