//! Text for audio that arrives as it is spoken.

use latimer_engine_core::engine::Cancellation;
use latimer_speech as speech;

use crate::pending::block_on_unless;
use crate::{Error, LiveEvent, LiveStopper, Result};

/// A live session, which yields provisional and final text while the speaker goes on.
///
/// It ends with its audio, or after an error. The work goes on in the background, and dropping this
/// stops it. Its memory does not grow, as long as its events are taken.
#[derive(Debug)]
pub struct LiveSession {
    inner: speech::LiveSession,
    cancellation: Cancellation,
    has_failed: bool,
}

impl LiveSession {
    pub(crate) fn new(inner: speech::LiveSession, cancellation: &Cancellation) -> Self {
        Self { inner, cancellation: cancellation.clone(), has_failed: false }
    }

    /// The iterator's `next` for async code. A call that is dropped loses nothing.
    pub async fn next_event(&mut self) -> Result<Option<LiveEvent>> {
        self.inner.next().await.map_err(Error::input)
    }

    /// The code of the spoken language. Unless it was given, it may change in the first seconds.
    pub fn language(&self) -> &str {
        &self.inner.language().code
    }

    /// The length of its audio in seconds, once it has ended.
    pub fn duration(&self) -> Option<f64> {
        self.inner.duration()
    }

    /// The [warnings](crate::Transcript::warnings) so far.
    pub fn warnings(&self) -> Vec<String> {
        self.inner.warnings()
    }

    /// What ends the recording that it reads, as at Ctrl-C. To end a
    /// [`LiveInput`](crate::LiveInput), drop that.
    pub fn stopper(&self) -> LiveStopper {
        self.inner.stopper()
    }
}

impl Iterator for LiveSession {
    type Item = Result<LiveEvent>;

    fn next(&mut self) -> Option<Result<LiveEvent>> {
        if self.has_failed {
            return None;
        }
        let next = block_on_unless(&self.cancellation.clone(), self.next_event());
        self.has_failed = next.is_err();
        next.transpose()
    }
}
