//! Transcriptions under way: a recording goes in as it is read, and segments come out in order.

mod crew;
mod driver;
mod reports;
mod series;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use latimer_engine_core::Result;

use crew::Employer;
pub(crate) use crew::{Crew, Job, Worker};
pub(crate) use reports::lost;
use reports::{Report, Reports};
pub use series::Transcriptions;
pub(crate) use series::spawn;

use crate::Segment;
use crate::language::Language;
use crate::passage::Progress;

/// Chunks of 16 kHz samples, of any size.
pub type Samples = Box<dyn Iterator<Item = Result<Vec<f32>>> + Send>;

/// Gives the warnings that have arisen so far.
pub type WarningSource = Box<dyn Fn() -> Vec<String> + Send>;

/// A recording that has been opened.
pub struct Recording {
    /// At least one. Each is read by a thread of its own.
    pub tracks: Vec<Track>,
    /// The length in seconds that it claims to have.
    pub duration: Option<f64>,
    /// What reading it has lost.
    pub warnings: WarningSource,
}

/// A recording's mix, or one of its channels.
pub struct Track {
    /// What its segments are labelled with.
    pub channel: Option<usize>,
    /// The audio.
    pub samples: Samples,
}

/// One recording's segments, by their starts. It ends after an error. Dropping it stops the work.
pub struct Transcription {
    started: Started,
    language: Language,
    segments: usize,
    employer: Arc<Employer>,
}

/// A recording whose threads are running.
struct Started {
    tracks: Vec<Listener>,
    duration: Option<f64>,
    warnings: WarningSource,
    cancelled: Arc<AtomicBool>,
}

/// The receiving end of one track.
struct Listener {
    channel: Option<usize>,
    /// Gone after the last.
    reports: Option<Reports>,
    next: Option<Segment>,
}

impl Transcription {
    fn new(mut started: Started, employer: Arc<Employer>) -> Result<Self> {
        let languages = started.tracks.iter_mut().map(|track| match track.report()? {
            Report::Language(language) => Ok(language),
            _ => Err(lost()),
        });
        let languages = languages.collect::<Result<Vec<_>>>()?.into_iter();
        let surest = languages.reduce(|a, b| if b.probability > a.probability { b } else { a });
        Ok(Self { started, language: surest.ok_or_else(lost)?, segments: 0, employer })
    }

    /// The code of the spoken language.
    pub fn language(&self) -> &str {
        &self.language.code
    }

    /// How sure detection was of that language: 1 if it was given, and 0 if there was no speech.
    pub fn language_probability(&self) -> f32 {
        self.language.probability
    }

    /// The recording's length in seconds. Until the last segment, it is only what the file claims.
    pub fn duration(&self) -> Option<f64> {
        self.started.duration
    }

    /// The prompts that were cut, and what reading the recording has lost so far.
    pub fn warnings(&self) -> Vec<String> {
        [self.employer.0.briefing.warnings.clone(), (self.started.warnings)()].concat()
    }

    fn advance(&mut self) -> Result<Option<Segment>> {
        let Started { tracks, duration, .. } = &mut self.started;
        for track in
            tracks.iter_mut().filter(|track| track.next.is_none() && track.reports.is_some())
        {
            match track.report()? {
                Report::Segment(segment) => {
                    track.next = Some(Segment { channel: track.channel, ..*segment })
                }
                Report::End(Progress { seconds, ended }) => {
                    *duration = duration.filter(|_| !ended).or(Some(seconds));
                    track.reports = None;
                }
                Report::Language(_) => return Err(lost()),
            }
        }
        let start = |track: &Listener| track.next.as_ref().map_or(f64::INFINITY, |next| next.start);
        let earliest = tracks.iter_mut().min_by(|a, b| start(a).total_cmp(&start(b)));
        let segment = earliest.and_then(|track| track.next.take());
        self.segments += usize::from(segment.is_some());
        Ok(segment.map(|segment| Segment { id: self.segments - 1, ..segment }))
    }
}

impl Iterator for Transcription {
    type Item = Result<Segment>;

    fn next(&mut self) -> Option<Result<Segment>> {
        self.advance().inspect_err(|_| self.started.cancel()).transpose()
    }
}

impl fmt::Debug for Transcription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transcription").field("language", &self.language).finish_non_exhaustive()
    }
}

impl Started {
    fn cancel(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
        self.tracks.clear();
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl Listener {
    fn report(&mut self) -> Result<Report> {
        self.reports.as_mut().and_then(Iterator::next).unwrap_or_else(|| Err(lost()))
    }
}
