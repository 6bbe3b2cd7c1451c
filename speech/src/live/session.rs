//! The caller's end of a live session.

use std::sync::{Arc, OnceLock};

use async_channel::{Receiver, Sender};
use async_executor::Task;
use latimer_audio::Warnings;
use latimer_engine_core::Result;

use crate::audio::Progress;
use crate::pool::{ThreadPool, lost};
use crate::recognizer::Update;
use crate::{Language, LiveEvent, TranscribeOptions};

/// A live session's events. It ends with its audio, or after an error. Dropping it cancels the work.
#[derive(Debug)]
pub struct LiveSession {
    // Dropped in this order, so that the pool has no more work when it is stopped.
    /// Gone once it has ended.
    pub(crate) task: Option<Task<Result<Progress>>>,
    pub(crate) updates: Receiver<Update>,
    pub(crate) stopper: LiveStopper,
    pub(crate) options: Arc<TranscribeOptions>,
    pub(crate) language: Language,
    pub(crate) duration: Option<f64>,
    /// Those about the options, and those about the recording once it is open.
    pub(crate) warnings: (Vec<String>, Arc<OnceLock<Warnings>>),
    pub(crate) _pool: Arc<ThreadPool>,
}

/// Ends the recording that a live session reads, from any thread.
#[derive(Clone, Debug)]
pub struct LiveStopper(pub(crate) Sender<()>);

impl LiveStopper {
    /// The session reads no more, finishes the last words, and ends.
    pub fn stop(&self) {
        self.0.close();
    }
}

impl LiveSession {
    /// The next event, or nothing at the end. A call that is dropped loses nothing.
    pub async fn next(&mut self) -> Result<Option<LiveEvent>> {
        while let Some(task) = &mut self.task {
            match self.updates.recv().await {
                Ok(Update::Language(language)) => self.language = language,
                Ok(Update::Live(mut event)) => {
                    if let LiveEvent::Partial(text)
                    | LiveEvent::Final(text)
                    | LiveEvent::Segment(text) = &mut event
                        && self.options.word_timestamps == Some(false)
                    {
                        text.words.clear();
                    }
                    return Ok(Some(event));
                }
                Ok(Update::Ready(_) | Update::Pending(_)) => return Err(lost()),
                Err(_) => {
                    let outcome = task.await;
                    self.task = None;
                    self.duration = Some(outcome?.seconds);
                    self.options.cancellation.check()?;
                }
            }
        }
        Ok(None)
    }

    /// The language of the latest text.
    pub fn language(&self) -> &Language {
        &self.language
    }

    /// The length of its audio in seconds, once it has ended.
    pub fn duration(&self) -> Option<f64> {
        self.duration
    }

    /// The prompts that were cut, and what the recording has lost so far.
    pub fn warnings(&self) -> Vec<String> {
        let (of_options, of_recording) = &self.warnings;
        of_options
            .iter()
            .cloned()
            .chain(of_recording.get().into_iter().flat_map(Warnings::to_vec))
            .collect()
    }

    /// What ends its recording early. It has no effect on a [`LiveInput`](crate::LiveInput).
    pub fn stopper(&self) -> LiveStopper {
        self.stopper.clone()
    }
}
