//! The thread that reads one track, and has its passages decoded.

use std::collections::VecDeque;
use std::sync::Arc;

use latimer_engine_core::Result;

use super::crew::{Job, Worker, cancelled};
use super::reports::{Agenda, Report, Slot};
use super::series::{Baton, spawn};
use crate::Samples;
use crate::heard::Heard;
use crate::language::{Language, Votes, opening_language, switches};
use crate::mel::SAMPLE_RATE;
use crate::passage::{Backlog, Clips, Cutter, LazyPassage, Passage, Passages, Progress};
use crate::span::Span;
use crate::walk::Walk;

/// How far the sequential algorithm reads ahead: ten minutes. Whisper's features depend on the
/// loudest moment of the whole recording, and this stands in for that.
const LOOKAHEAD_FRAMES: usize = 60_000;

pub(super) struct Driver {
    pub job: Job,
    pub agenda: Agenda,
    /// Is let go once the track needs no more places in the crew.
    pub baton: Option<Arc<Baton>>,
}

impl Driver {
    pub(super) fn run(mut self, samples: Samples) {
        let job = self.job.clone();
        let clips = Clips::new(samples, &job.crew.options.clips);
        let result = if job.crew.options.is_sequential() {
            self.sequential(clips)
        } else if job.crew.options.live {
            Cutter::new(job.clone(), clips)
                .and_then(|cutter| Backlog::start(job, cutter))
                .and_then(|live| self.at_pauses(live))
        } else {
            Cutter::new(job, clips).and_then(|cutter| self.at_pauses(cutter))
        };
        // Passages simply end once they are not wanted, which must not pass for the recording's end.
        let end = |progress| self.job.is_wanted().then_some(Report::End(progress));
        self.agenda.slot().send(result.and_then(|progress| end(progress).ok_or_else(cancelled)));
    }

    /// Each clip is one passage, whose features are computed a little ahead of its windows.
    fn sequential(&self, mut clips: Clips) -> Result<Progress> {
        let (crew, mut walk) = (&self.job.crew, None::<Walk>);
        while let Some(start) = clips.next_clip() {
            let mut passage = Passage::unscored(start as f64 / SAMPLE_RATE, crew);
            let (mut seek, mut ended) = (0, false);
            walk.iter_mut().for_each(Walk::start_passage);
            loop {
                passage.spectrogram.forget(seek);
                while !ended && passage.spectrogram.frames() < seek + LOOKAHEAD_FRAMES {
                    let samples = clips.read()?;
                    ended = samples.is_none();
                    match samples {
                        Some(samples) => passage.spectrogram.push(&samples),
                        None => passage.spectrogram.finish(),
                    }
                }
                if seek >= passage.spectrogram.frames() {
                    break;
                }
                let (worker, mut heard) = (self.job.hire()?, None);
                let walk = match &mut walk {
                    Some(walk) => walk,
                    None => {
                        let mut votes = Votes::new(&crew.options);
                        let mut starts =
                            (0..passage.spectrogram.frames()).step_by(crew.window_frames);
                        while let Some(seek) = starts.next().filter(|_| !votes.suffice()) {
                            let window = vote(&worker, &passage, seek, &mut votes)?;
                            heard = heard.or(window);
                        }
                        walk.insert(Walk::new(&self.announce(&votes), true))
                    }
                };
                self.agenda.slot().send_segments(walk.step(&worker, &passage, heard)?);
                seek = walk.seek();
            }
        }
        if walk.is_none() {
            self.announce(&Votes::new(&crew.options));
        }
        Ok(clips.progress())
    }

    /// Each passage gets a thread, unless it needs the text of the one before, or is live.
    fn at_pauses(&mut self, mut passages: impl Passages) -> Result<Progress> {
        let job = self.job.clone();
        let options = &job.crew.options;
        let in_order = options.is_conditioned() || options.live;
        // The first speech decides the language, and takes the prefix.
        let (mut votes, mut ahead, mut heard) = (Votes::new(options), VecDeque::new(), None);
        let is_heard_first = !votes.suffice() || !options.prefix.is_empty();
        let mut hired = None;
        while ahead.is_empty() || !votes.suffice() {
            // Reading may take long, so no place is held meanwhile.
            drop(hired.take());
            let Some(passage) = passages.next()? else { break };
            let worker = hired.insert(job.hire()?);
            let is_short = ahead.is_empty() && passages.is_done();
            worker.urgent = is_short && options.favour_short;
            // So that the next recording need not wait for this one's language.
            self.baton.take_if(|_| !in_order && is_short);
            // A window of several languages may give any of them.
            if is_heard_first
                && options.multilingual
                && let Some(language) = opening_language(worker, &passage)?
            {
                votes.add(&language);
            } else if is_heard_first {
                let Some(window) = vote(worker, &passage, 0, &mut votes)? else { continue };
                heard.get_or_insert(window);
            }
            ahead.push_back(passage);
        }

        let language = self.announce(&votes);
        let mut walk = Walk::new(&language, true);
        let mut next = || -> Result<Option<LazyPassage>> {
            ahead.pop_front().map_or_else(|| passages.next(), |passage| Ok(Some(passage)))
        };
        while let Some(passage) = next()? {
            let worker = hired.take().map_or_else(|| job.hire(), Ok)?;
            let (slot, heard) = (self.agenda.slot(), heard.take());
            if in_order {
                walk_through(&mut walk, worker, &passage, heard, &slot)?;
            } else {
                let mut walk = std::mem::replace(&mut walk, Walk::new(&language, false));
                spawn(move || {
                    if let Err(error) = walk_through(&mut walk, worker, &passage, heard, &slot) {
                        slot.send(Err(error));
                    }
                })?;
            }
        }
        Ok(passages.progress())
    }

    fn announce(&self, votes: &Votes<'_>) -> Language {
        let language = votes.result();
        self.agenda.slot().send(Ok(Report::Language(language.clone())));
        language
    }
}

/// Hears the window at frame `seek`, and counts its language if it has speech.
fn vote(
    worker: &Worker,
    passage: &Passage,
    seek: usize,
    votes: &mut Votes<'_>,
) -> Result<Option<Heard>> {
    let heard = Heard::at(worker, passage, seek, Span::first(worker.options()), true)?;
    Ok(heard.inspect(|heard| votes.add(&heard.language)))
}

/// `heard` is the first window, if it has been encoded already.
fn walk_through(
    walk: &mut Walk,
    worker: Worker,
    passage: &Passage,
    mut heard: Option<Heard>,
    slot: &Slot,
) -> Result<()> {
    let mut send = |segments| slot.send_segments(segments);
    if worker.options().multilingual {
        // Its memory may be needed to hear the utterances.
        drop(heard.take());
        let switches = switches(&worker, passage)?;
        let mut parts = passage.parts(passage.time(), &switches, worker.crew());
        return parts.try_for_each(|part| walk.through(&worker, &part, None, &mut send));
    }
    walk.through(&worker, passage, heard, &mut send)
}
