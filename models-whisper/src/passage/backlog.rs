//! Live audio that has arrived, and waits to be decoded.
//!
//! A thread of its own reads it, so that a recorder never finds its pipe full. Whatever has piled up
//! is decoded as one passage: a window costs nearly the same however little it holds, so a slow
//! model gives later text instead of falling ever further behind.

use std::sync::mpsc::{Receiver, sync_channel};

use latimer_engine_core::Result;

use super::voice::{Slice, slices_in};
use super::{Cutter, LazyPassage, Passage, Passages, Progress};
use crate::transcription::{Job, lost, spawn};

/// The cuts that may wait, which is up to six minutes of speech.
const CAPACITY: usize = 60;

enum Arrival {
    Speech(Vec<Slice>),
    End(Result<Progress>),
}

pub(crate) struct Backlog {
    job: Job,
    arrivals: Receiver<Arrival>,
    /// Taken from them, but left out of the last passage.
    held: Option<Arrival>,
    end: Option<Progress>,
}

impl Backlog {
    pub(crate) fn start(job: Job, mut cutter: Cutter) -> Result<Self> {
        let (sender, arrivals) = sync_channel(CAPACITY);
        spawn(move || {
            loop {
                let arrival = match cutter.next_cut() {
                    Ok(Some(slices)) => Arrival::Speech(slices),
                    end => Arrival::End(end.map(|_| cutter.progress())),
                };
                let last = matches!(arrival, Arrival::End(_));
                if sender.send(arrival).is_err() || last {
                    break;
                }
            }
        })?;
        Ok(Self { job, arrivals, held: None, end: None })
    }
}

impl Passages for Backlog {
    fn next(&mut self) -> Result<Option<LazyPassage>> {
        if self.is_done() {
            return Ok(None);
        }
        let first = self.held.take().or_else(|| self.arrivals.recv().ok());
        let mut slices = match first.ok_or_else(lost)? {
            Arrival::Speech(slices) => slices,
            Arrival::End(end) => {
                self.end = Some(end?);
                return Ok(None);
            }
        };
        let limit = slices_in(self.job.crew.window_frames);
        while self.held.is_none()
            && let Ok(arrival) = self.arrivals.try_recv()
        {
            match arrival {
                Arrival::Speech(more) if slices.len() + more.len() <= limit => slices.extend(more),
                other => self.held = Some(other),
            }
        }
        Ok(Some(Passage::lazily(slices, &self.job.crew)))
    }

    fn is_done(&self) -> bool {
        self.end.is_some()
    }

    fn progress(&self) -> Progress {
        self.end.unwrap_or_default()
    }
}
