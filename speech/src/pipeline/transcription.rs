//! The caller's end of a transcription: its tracks' segments, merged in order of time.

use std::collections::VecDeque;
use std::sync::Arc;

use async_channel::Receiver;
use async_executor::Task;
use latimer_audio::Warnings;
use latimer_engine_core::Result;

use crate::audio::Progress;
use crate::pool::{ThreadPool, lost};
use crate::recognizer::Update;
use crate::{Language, Segment, TranscribeOptions};

/// One recording's segments. It ends after an error. Dropping it cancels the work.
#[derive(Debug)]
pub struct Transcription {
    // Dropped in this order, so that the pool has no more work when it is stopped.
    recording: Started,
    _pool: Arc<ThreadPool>,
    language: Language,
    segments: usize,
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
    pub options: Arc<TranscribeOptions>,
    /// Those about the options, and those about the recording.
    pub warnings: (Vec<String>, Warnings),
}

/// The receiving end of one track.
#[derive(Debug)]
pub(super) struct TrackResults {
    channel: Option<usize>,
    language: String,
    updates: Receiver<Update>,
    /// Gone once it has ended.
    task: Option<Task<Result<Progress>>>,
    /// The window whose segments come next.
    window: Option<Task<Result<Vec<Segment>>>>,
    ready: VecDeque<Segment>,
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
        Ok(Self { recording, _pool: Arc::clone(pool), language, segments: 0 })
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
        let Started { tracks, duration, options, .. } = &mut self.recording;
        for track in tracks.iter_mut() {
            if let Some(Progress { seconds, ended }) = track.fill().await? {
                options.cancellation.check()?;
                *duration = duration.filter(|_| !ended).or(Some(seconds));
            }
        }
        let start = |track: &TrackResults| track.ready.front().map_or(f64::INFINITY, |it| it.start);
        let Some(track) = tracks.iter_mut().min_by(|a, b| start(a).total_cmp(&start(b))) else {
            return Ok(None);
        };
        let Some(mut segment) = track.ready.pop_front() else { return Ok(None) };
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

impl TrackResults {
    pub(super) fn new(
        channel: Option<usize>,
        updates: Receiver<Update>,
        task: Task<Result<Progress>>,
    ) -> Self {
        let (language, ready) = Default::default();
        Self { channel, language, updates, task: Some(task), window: None, ready }
    }

    async fn language(&mut self) -> Result<Language> {
        match self.updates.recv().await {
            Ok(Update::Language(language)) => {
                self.language.clone_from(&language.code);
                Ok(language)
            }
            Ok(_) => Err(lost()),
            Err(_) => self.task.take().ok_or_else(lost)?.await.and(Err(lost())),
        }
    }

    /// Waits until a segment is ready. If the track ends instead, it gives how much was read, once.
    async fn fill(&mut self) -> Result<Option<Progress>> {
        while self.ready.is_empty()
            && let Some(task) = &mut self.task
        {
            if let Some(window) = &mut self.window {
                self.ready = window.await?.into();
                self.window = None;
                continue;
            }
            match self.updates.recv().await {
                Ok(Update::Segments(segments)) => self.ready = segments.into(),
                Ok(Update::Pending(window)) => self.window = Some(window),
                Ok(Update::Language(_)) => return Err(lost()),
                Err(_) => {
                    let progress = task.await?;
                    self.task = None;
                    return Ok(Some(progress));
                }
            }
        }
        Ok(None)
    }
}
