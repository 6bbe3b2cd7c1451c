//! Takes the results of a recording's tracks, as they come or all at once.

use std::collections::VecDeque;

use async_channel::Receiver;
use async_executor::Task;
use latimer_engine_core::{Error, Result};

use crate::audio::Progress;
use crate::pool::lost;
use crate::recognizer::{Recognized, Update};
use crate::speakers::{self, Phrase};
use crate::vad::Voiced;
use crate::{Language, LiveEvent, Segment, TranscribeOptions, align};

/// The receiving end of one track.
#[derive(Debug)]
pub(super) struct TrackResults {
    pub channel: Option<usize>,
    pub language: String,
    updates: Receiver<Update>,
    /// Gone once it has ended.
    task: Option<Task<Result<Progress>>>,
    /// The window whose segments come next.
    window: Option<Task<Result<Recognized>>>,
    pub ready: VecDeque<Segment>,
    /// Those of all the segments so far.
    phrases: Vec<Phrase>,
    voiced: Voiced,
}

/// Tracks that have ended, with all their segments ready.
#[derive(Debug)]
pub(super) struct Whole {
    pub tracks: Vec<TrackResults>,
    /// How much was read, or why the rest was not.
    pub end: Result<Option<Progress>>,
    pub warnings: Vec<String>,
}

impl TrackResults {
    pub(super) fn new(
        channel: Option<usize>,
        updates: Receiver<Update>,
        task: Task<Result<Progress>>,
    ) -> Self {
        let (language, ready, phrases, voiced) = Default::default();
        Self { channel, language, updates, task: Some(task), window: None, ready, phrases, voiced }
    }

    pub(super) async fn language(&mut self) -> Result<Language> {
        loop {
            match self.updates.recv().await {
                Ok(Update::Language(language)) => {
                    self.language.clone_from(&language.code);
                    return Ok(language);
                }
                Ok(Update::Live(_)) => {}
                Ok(_) => return Err(lost()),
                Err(_) => return self.task.take().ok_or_else(lost)?.await.and(Err(lost())),
            }
        }
    }

    /// Waits until a segment is ready. If the track ends instead, it gives how much was read, once.
    pub(super) async fn fill(&mut self) -> Result<Option<Progress>> {
        self.fill_beyond(0).await
    }

    /// The same until more than `count` are.
    async fn fill_beyond(&mut self, count: usize) -> Result<Option<Progress>> {
        while self.ready.len() <= count
            && let Some(task) = &mut self.task
        {
            if let Some(window) = &mut self.window {
                let recognized = window.await?;
                self.window = None;
                self.add(recognized);
                continue;
            }
            match self.updates.recv().await {
                Ok(Update::Ready(recognized)) => self.add(recognized),
                Ok(Update::Pending(window)) => self.window = Some(window),
                Ok(Update::Live(LiveEvent::Segment(segment))) => self.ready.push_back(segment),
                Ok(Update::Live(_)) => {}
                Ok(Update::Language(language)) => self.language = language.code,
                Err(_) => {
                    let progress = task.await?;
                    self.task = None;
                    return Ok(Some(progress));
                }
            }
        }
        Ok(None)
    }

    fn add(&mut self, Recognized { segments, phrases, voiced }: Recognized) {
        self.ready.extend(segments);
        self.phrases.extend(phrases);
        self.voiced.extend(voiced.all());
    }

    fn reached(&self) -> f64 {
        self.ready.back().map_or(0.0, |last| last.end)
    }
}

/// Waits for the end of `tracks`, labels their speakers and aligns the script. What precedes a failure
/// is treated so too. `report` is told each time that is reached.
pub(super) async fn gather(
    mut tracks: Vec<TrackResults>,
    options: &TranscribeOptions,
    report: impl Fn(f64),
) -> Whole {
    let mut end = Ok::<_, Error>(None);
    while let Ok(progress) = end
        && let Some(track) = (tracks.iter_mut().filter(|track| track.task.is_some()))
            .min_by(|a, b| a.reached().total_cmp(&b.reached()))
    {
        report(track.reached());
        end = track.fill_beyond(track.ready.len()).await.map(|ended| ended.or(progress));
    }
    let mut phrases = Vec::new();
    for track in &mut tracks {
        (track.task, track.window) = (None, None);
        phrases.append(&mut track.phrases);
    }
    if let Some(speakers) = options.wanted_speakers() {
        let mut segments = Vec::from_iter(tracks.iter_mut().map(|track| &mut track.ready));
        speakers::label(&mut segments, &phrases, speakers, &options.speaker_names);
    }
    let mut warnings = Vec::new();
    if let Some(TrackResults { ready, voiced, .. }) =
        tracks.first_mut().filter(|_| !options.script.is_empty())
    {
        let aligned;
        (aligned, warnings) = align::align(&options.script, ready.make_contiguous(), voiced);
        *ready = aligned.into();
        if end.is_ok() && ready.iter().all(|segment| segment.unspoken) {
            (*ready, warnings) = Default::default();
            end = Err(Error::Request(
                "none of the text was heard; check that it is this recording's, in its language"
                    .into(),
            ));
        }
    }
    Whole { tracks, end, warnings }
}
