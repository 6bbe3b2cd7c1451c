//! What the pipeline asks of a speech model.

use std::future::Ready;
use std::sync::Arc;

use async_channel::Sender;
use async_executor::Task;
use latimer_audio::Warnings;
use latimer_engine_core::Result;
use latimer_engine_core::engine::Group;

use crate::speakers::Phrase;
use crate::vad::Voiced;
use crate::{Capabilities, Clips, LiveEvent, Pass, Segment, TimedWord, TranscribeOptions, Window};

/// A speech model, which turns one window of speech into segments.
///
/// Its futures run on a small thread pool, many at once, and are dropped when nobody wants their
/// results. They may compute, but must await whatever they wait for.
pub trait Recognizer: Send + Sync + 'static {
    /// What it derives from the options, and what one window passes on to the next.
    type State: Clone + Send + Sync;

    /// What it can do.
    fn capabilities(&self) -> Capabilities;

    /// The state that a recording starts from. `options` are in range and supported, and name
    /// languages by the model's codes.
    fn prepare(
        &self,
        options: &TranscribeOptions,
        warnings: &mut Vec<String>,
    ) -> Result<Self::State>;

    /// The segments of `window`, on the recording's clock, as [`Window::segment`] makes them.
    ///
    /// If windows are decoded in order, `state` is what the one before left. Otherwise each has a
    /// copy of the prepared state.
    fn recognize(
        &self,
        window: &Window,
        request: &Request,
        state: &mut Self::State,
    ) -> impl Future<Output = Result<Vec<Segment>>> + Send;

    /// The words of a live session's `pass` that come after the known ones, on its window's clock.
    /// `state` is a copy of the prepared one, or what detecting this window's language left.
    ///
    /// By default the whole window is recognised, and the known words are taken off.
    fn recognize_live(
        &self,
        pass: Pass<'_>,
        request: &Request,
        state: &mut Self::State,
    ) -> impl Future<Output = Result<Vec<TimedWord>>> + Send {
        async move {
            let segments = self.recognize(pass.window, request, state).await?;
            Ok(pass.new_words(pass.words_of(&segments)))
        }
    }

    /// The language of one of a recording's first windows, or nothing if it has no speech. The
    /// first window with speech is then recognised with the `state` that this leaves.
    fn detect_language(
        &self,
        _window: &Window,
        request: &Request,
        _state: &mut Self::State,
    ) -> impl Future<Output = Result<Option<Language>>> + Send {
        async { Ok(Some(request.language.clone())) }
    }

    /// Transcribes `clips` by the model's published long-form algorithm, if it has one. That is used
    /// in place of windows when voice detection is off and the batch size is 1.
    fn sequential(
        &self,
        _clips: &mut Clips,
        _request: &Request,
        _state: Self::State,
        _output: &Output,
    ) -> Option<impl Future<Output = Result<()>> + Send> {
        None::<Ready<_>>
    }
}

/// A language, and how sure detection is of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Language {
    /// The model's code for it.
    pub code: String,
    /// From 0 to 1.
    pub probability: f32,
}

/// What is asked of a model for one window.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// As the model was prepared with.
    pub options: Arc<TranscribeOptions>,
    /// The recording's language. Until that is detected, it is the one to assume without speech.
    pub language: Language,
    /// Whether no window with speech comes before this one.
    pub is_first: bool,
    /// Whether a later pass of a live session will take the same speech again.
    pub(crate) is_provisional: bool,
    /// What the model's requests to its engine belong to, for fair turns and cancellation.
    pub group: Group,
    /// The recording's name and its warnings.
    pub(crate) recording: (Arc<str>, Warnings),
}

impl Request {
    /// Adds a warning to the recording's transcript, once however often it is given.
    pub fn warn(&self, warning: &str) {
        let (name, warnings) = &self.recording;
        if !self.is_provisional {
            warnings.add(format!("{name}: {warning}"));
        }
    }
}

/// Takes one track's results: first its language, and then its segments in order.
#[derive(Debug)]
pub struct Output(pub(crate) Sender<Update>);

#[derive(Debug)]
pub(crate) enum Update {
    Language(Language),
    Ready(Recognized),
    /// The segments of a window that is still being recognised.
    Pending(Task<Result<Recognized>>),
    Live(LiveEvent),
}

/// What came of a window.
#[derive(Debug, Default)]
pub(crate) struct Recognized {
    pub segments: Vec<Segment>,
    /// Those of their words, if speakers are wanted.
    pub phrases: Vec<Phrase>,
    /// It is empty unless there is a script.
    pub voiced: Voiced,
}

impl Output {
    /// Gives the language.
    pub fn language(&self, language: Language) {
        self.send(Update::Language(language));
    }

    /// Gives the next segments.
    pub fn segments(&self, segments: Vec<Segment>) {
        self.send(Update::Ready(Recognized { segments, ..Recognized::default() }));
    }

    /// The channel is unbounded, so this fails only while the transcription is being dropped.
    pub(crate) fn send(&self, update: Update) {
        let _ = self.0.try_send(update);
    }
}
