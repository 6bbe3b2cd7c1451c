//! Starts one recording after another, each as soon as the crew has room for its windows.

use std::fmt;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use latimer_engine_core::{Error, Result, ensure_request};

use super::crew::{Crew, Employer, Job};
use super::driver::Driver;
use super::reports::{agenda, lost};
use super::{Listener, Recording, Started, Transcription};
use crate::{TranscribeOptions, WhisperModel};

/// A device that takes more windows than these at once decodes faster than one file can be read.
const PLACES_OF_A_READER: usize = 4;

/// A transcription for each of some recordings, in their order. Work goes on in the background,
/// on later recordings too, until this and all that it has yielded are dropped.
pub struct Transcriptions {
    /// Nothing marks the end, so that a panic cannot pass for it.
    started: Option<Receiver<Option<Result<Started>>>>,
    employer: Arc<Employer>,
}

/// Held for a recording that is still taking places in the crew.
pub(super) struct Baton(Sender<()>);

impl Drop for Baton {
    fn drop(&mut self) {
        // After the last recording, nobody listens.
        let _ = self.0.send(());
    }
}

impl Transcriptions {
    /// Checks `options`, and starts. `models` are at least one copy of the same model, and each of
    /// `recordings` is opened only when its turn comes.
    pub fn start(
        models: Vec<Arc<WhisperModel>>,
        recordings: impl Iterator<Item = Result<Recording>> + Send + 'static,
        options: &TranscribeOptions,
    ) -> Result<Self> {
        let options = models[0].resolve(options)?;
        let crew = Arc::new(Crew::new(models, &options));
        let (employer, (sender, started)) = (Arc::new(Employer(Arc::clone(&crew))), channel());
        spawn(move || {
            dispatch(&crew, recordings, |started| sender.send(Some(started)).is_ok());
            let _ = sender.send(None);
        })?;
        Ok(Self { started: Some(started), employer })
    }
}

impl Iterator for Transcriptions {
    type Item = Result<Transcription>;

    /// Waits until the next recording's language is known.
    fn next(&mut self) -> Option<Self::Item> {
        let receiver = self.started.take()?;
        let Ok(started) = receiver.recv() else { return Some(Err(lost())) };
        let started = started?;
        self.started = Some(receiver);
        Some(started.and_then(|started| Transcription::new(started, Arc::clone(&self.employer))))
    }
}

impl fmt::Debug for Transcriptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transcriptions").finish_non_exhaustive()
    }
}

/// Goes on for as long as `deliver` says that someone listens.
fn dispatch(
    crew: &Arc<Crew>,
    recordings: impl Iterator<Item = Result<Recording>>,
    deliver: impl Fn(Result<Started>) -> bool,
) {
    // A recording that is decoded in order fills only one place.
    let at_once = if crew.options.is_conditioned() {
        crew.size
    } else {
        crew.size.div_ceil(PLACES_OF_A_READER)
    };
    let (sender, returned) = channel();
    for (index, recording) in recordings.enumerate() {
        let baton = Arc::new(Baton(sender.clone()));
        if !deliver(recording.and_then(|recording| start(crew, recording, baton))) {
            return;
        }
        if index + 1 >= at_once {
            returned.recv().expect("a sender is kept");
        }
    }
}

fn start(crew: &Arc<Crew>, recording: Recording, baton: Arc<Baton>) -> Result<Started> {
    ensure_request!(
        !crew.options.live || recording.tracks.len() == 1,
        "the channels of live audio cannot be kept apart, since a silent one would hold up the rest"
    );
    let Recording { tracks, duration, warnings } = recording;
    let mut started = Started { tracks: Vec::new(), duration, warnings, cancelled: Arc::default() };
    for track in tracks {
        let (agenda, reports) = agenda();
        let job = Job { crew: Arc::clone(crew), cancelled: Arc::clone(&started.cancelled) };
        let driver = Driver { job, agenda, baton: Some(Arc::clone(&baton)) };
        spawn(move || driver.run(track.samples))?;
        started.tracks.push(Listener {
            channel: track.channel,
            reports: Some(reports),
            next: None,
        });
    }
    Ok(started)
}

pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let thread = thread::Builder::new().name("latimer-whisper".into()).spawn(work);
    thread.map(drop).map_err(|error| Error::Compute(format!("cannot start a thread: {error}")))
}
