//! The caller's end of a transcription: its tracks' segments, merged in order of time.

use std::fmt;
use std::sync::{Arc, OnceLock};

use async_channel::Receiver;
use async_executor::Task;
use latimer_audio::Warnings;
use latimer_engine_core::{Error, Result};

use super::results::{TrackResults, Whole, gather};
use crate::audio::Progress;
use crate::pool::{ThreadPool, lost};
use crate::{Language, Segment, TranscribeOptions};

/// One recording's segments. It ends after an error. Dropping it cancels the work.
#[derive(Debug)]
pub struct Transcription {
    // Dropped in this order, so that the pool has no more work when it is stopped.
    recording: Started,
    /// It has the tracks until they have ended, if the options need that.
    gathering: Option<Task<Result<Whole>>>,
    _pool: Arc<ThreadPool>,
    /// What ended the gathered tracks early. It follows their segments.
    failure: Option<Error>,
    listener: Arc<Listener>,
    language: Language,
    segments: usize,
}

/// What is told how far a transcription has come.
#[derive(Default)]
struct Listener(OnceLock<Box<dyn Fn(f64) + Send + Sync>>);

impl Listener {
    fn report(&self, seconds: f64) {
        self.0.get().inspect(|listener| listener(seconds));
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Listener")
    }
}

/// A transcription for each of some recordings, in their order. Work goes on in the background, on
/// later recordings too.
#[derive(Debug)]
pub struct Transcriptions {
    // Dropped in this order, likewise.
    starter: Option<Task<Result<()>>>,
    started: Receiver<Result<Started>>,
    pool: Arc<ThreadPool>,
}

/// A recording whose tasks are running.
#[derive(Debug)]
pub(super) struct Started {
    pub tracks: Vec<TrackResults>,
    pub duration: Option<f64>,
    pub name: String,
    pub options: Arc<TranscribeOptions>,
    /// Those about the options, and those about the recording.
    pub warnings: (Vec<String>, Warnings),
}

impl Transcriptions {
    pub(super) fn new(
        started: Receiver<Result<Started>>,
        starter: Task<Result<()>>,
        pool: Arc<ThreadPool>,
    ) -> Self {
        Self { starter: Some(starter), started, pool }
    }

    /// Waits until the next recording's language is known.
    pub async fn next(&mut self) -> Option<Result<Transcription>> {
        match self.started.recv().await {
            Ok(Ok(recording)) => Some(Transcription::new(recording, &self.pool).await),
            Ok(Err(error)) => Some(Err(error)),
            Err(_) => self.starter.take()?.await.err().map(Err),
        }
    }
}

impl Transcription {
    async fn new(mut recording: Started, pool: &Arc<ThreadPool>) -> Result<Self> {
        let mut surest: Option<Language> = None;
        for track in &mut recording.tracks {
            let language = track.language().await?;
            if surest.as_ref().is_none_or(|other| language.probability > other.probability) {
                surest = Some(language);
            }
        }
        let language = surest.ok_or_else(lost)?;
        let listener = Arc::<Listener>::default();
        let gathering = recording.options.needs_whole_recording().then(|| {
            let (tracks, options) =
                (std::mem::take(&mut recording.tracks), recording.options.clone());
            let listener = Arc::clone(&listener);
            pool.spawner.spawn(async move {
                let report = |seconds| listener.report(seconds);
                Ok(gather(tracks, &options, report).await)
            })
        });
        let _pool = Arc::clone(pool);
        Ok(Self { recording, gathering, _pool, failure: None, listener, language, segments: 0 })
    }

    /// Has `listener` told the seconds of the recording that are done. Only the first is kept.
    pub fn on_progress(&self, listener: impl Fn(f64) + Send + Sync + 'static) {
        self.listener.0.get_or_init(|| Box::new(listener));
    }

    /// The spoken language.
    pub fn language(&self) -> &Language {
        &self.language
    }

    /// The recording's length in seconds. Until the last segment, it is only what the file claims.
    pub fn duration(&self) -> Option<f64> {
        self.recording.duration
    }

    /// The prompts that were cut, and what the recording has lost so far.
    pub fn warnings(&self) -> Vec<String> {
        let (of_options, of_recording) = &self.recording.warnings;
        of_options.iter().cloned().chain(of_recording.to_vec()).collect()
    }

    /// The next segment, or nothing at the end. A call that is dropped loses nothing.
    pub async fn next(&mut self) -> Result<Option<Segment>> {
        self.advance().await.inspect_err(|_| self.recording.tracks.clear())
    }

    async fn advance(&mut self) -> Result<Option<Segment>> {
        let Started { tracks, duration, name, options, warnings } = &mut self.recording;
        let mut note_end = |end: Option<Progress>| {
            let Some(Progress { seconds, ended }) = end else { return Ok(()) };
            *duration = duration.filter(|_| !ended).or(Some(seconds));
            options.cancellation.check()
        };
        if let Some(gathering) = &mut self.gathering {
            let whole = gathering.await;
            self.gathering = None;
            let whole = whole?;
            *tracks = whole.tracks;
            whole.warnings.iter().for_each(|warning| warnings.1.add(format!("{name}: {warning}")));
            self.failure = whole.end.and_then(&mut note_end).err();
        }
        for track in tracks.iter_mut() {
            note_end(track.fill().await?)?;
        }
        let start = |track: &TrackResults| track.ready.front().map_or(f64::INFINITY, |it| it.start);
        let Some(track) = tracks.iter_mut().min_by(|a, b| start(a).total_cmp(&start(b))) else {
            return Ok(None);
        };
        let Some(mut segment) = track.ready.pop_front() else {
            return self.failure.take().map_or(Ok(None), Err);
        };
        if !options.needs_whole_recording() {
            self.listener.report(segment.end);
        }
        (segment.id, segment.channel) = (self.segments, track.channel);
        self.segments += 1;
        if segment.language.is_empty() {
            segment.language.clone_from(&track.language);
        }
        if options.word_timestamps == Some(false) {
            segment.words.clear();
        }
        Ok(Some(segment))
    }
}
