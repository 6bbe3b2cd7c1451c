//! Brings the results of threads that end in any order back into the recording's.

use std::sync::mpsc::{Receiver, Sender, channel};

use latimer_engine_core::{Error, Result};

use crate::Segment;
use crate::language::Language;
use crate::passage::Progress;

pub(super) enum Report {
    /// Comes first.
    Language(Language),
    Segment(Box<Segment>),
    /// Comes last.
    End(Progress),
}

/// Hands out places in the order of reports. Nothing that is sent ever waits: it is only text.
pub(super) struct Agenda(Sender<Receiver<Result<Report>>>);

/// One place, for any number of reports.
pub(super) struct Slot(Sender<Result<Report>>);

/// The reports of every slot, in turn.
pub(super) type Reports = std::iter::Flatten<std::sync::mpsc::IntoIter<Receiver<Result<Report>>>>;

pub(super) fn agenda() -> (Agenda, Reports) {
    let (sender, slots) = channel();
    (Agenda(sender), slots.into_iter().flatten())
}

impl Agenda {
    pub(super) fn slot(&self) -> Slot {
        let (sender, reports) = channel();
        // Failing means that nobody listens, which the threads learn from their job.
        let _ = self.0.send(reports);
        Slot(sender)
    }
}

impl Slot {
    pub(super) fn send(&self, report: Result<Report>) {
        let _ = self.0.send(report);
    }

    pub(super) fn send_segments(&self, segments: Vec<Segment>) {
        segments.into_iter().for_each(|segment| self.send(Ok(Report::Segment(Box::new(segment)))));
    }
}

impl Drop for Slot {
    /// A thread that panics must not pass for one that heard nothing.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.send(Err(lost()));
        }
    }
}

pub(crate) fn lost() -> Error {
    Error::Compute("a thread of the transcription ended early".into())
}
