//! Transcriptions that are under way.

use latimer_engine_core::engine::Cancellation;
use latimer_speech as speech;

use crate::pending::block_on_unless;
use crate::{Error, Result, Segment, Transcript};

/// A transcription under way, which yields each segment as soon as it is known.
///
/// It ends after an error. The work goes on in the background, and dropping this stops it.
#[derive(Debug)]
pub struct Transcription {
    inner: speech::Transcription,
    cancellation: Cancellation,
    has_failed: bool,
}

/// A [`Transcription`] for each of some recordings, in their order, or why it could not start.
#[derive(Debug)]
pub struct Transcriptions {
    /// Gone once it has been cancelled.
    inner: Option<speech::Transcriptions>,
    cancellation: Cancellation,
}

impl Transcription {
    pub(crate) fn new(inner: speech::Transcription, cancellation: Cancellation) -> Self {
        Self { inner, cancellation, has_failed: false }
    }

    /// The code of the spoken language.
    pub fn language(&self) -> &str {
        &self.inner.language().code
    }

    /// How sure detection was of that language: 1 if it was given, and 0 if there was no speech.
    pub fn language_probability(&self) -> f32 {
        self.inner.language().probability
    }

    /// The recording's length in seconds. Until the last segment, it is only what the file claims.
    pub fn duration(&self) -> Option<f64> {
        self.inner.duration()
    }

    /// The [warnings](Transcript::warnings) so far. Later ones are added at the end, and all are
    /// there once the iterator has ended.
    pub fn warnings(&self) -> Vec<String> {
        self.inner.warnings()
    }

    /// Has `listener` told the seconds of the recording that are done, perhaps on another thread.
    /// With speakers, that is long before there are segments. Only the first listener is kept.
    pub fn on_progress(&self, listener: impl Fn(f64) + Send + Sync + 'static) {
        self.inner.on_progress(listener);
    }

    /// The iterator's `next` for async code. A call that is dropped loses nothing.
    pub async fn next_segment(&mut self) -> Result<Option<Segment>> {
        self.inner.next().await.map_err(Error::input)
    }

    /// The transcript of the `segments` that it has yielded.
    pub fn transcript(&self, segments: Vec<Segment>) -> Transcript {
        let mut transcript = Transcript::default();
        (transcript.segments, transcript.warnings) = (segments, self.warnings());
        transcript.language = self.language().into();
        transcript.language_probability = self.language_probability();
        transcript.duration = self.duration().unwrap_or_default();
        transcript
    }
}

impl Iterator for Transcription {
    type Item = Result<Segment>;

    fn next(&mut self) -> Option<Result<Segment>> {
        if self.has_failed {
            return None;
        }
        let next = block_on_unless(&self.cancellation.clone(), self.next_segment());
        self.has_failed = next.is_err();
        next.transpose()
    }
}

impl Transcriptions {
    pub(crate) fn new(inner: speech::Transcriptions, cancellation: Cancellation) -> Self {
        Self { inner: Some(inner), cancellation }
    }
}

impl Iterator for Transcriptions {
    type Item = Result<Transcription>;

    fn next(&mut self) -> Option<Result<Transcription>> {
        let (inner, cancellation) = (self.inner.as_mut()?, &self.cancellation);
        let next = async { inner.next().await.transpose().map_err(Error::input) };
        let next = block_on_unless(cancellation, next);
        self.inner.take_if(|_| next.is_err() && cancellation.is_cancelled());
        Some(next.transpose()?.map(|next| Transcription::new(next, cancellation.clone())))
    }
}
