//! The thread that reads one track, and has its passages decoded.

use std::collections::VecDeque;
use std::sync::Arc;

use latimer_engine_core::Result;

use super::crew::{Job, Worker, cancelled};
use super::reports::{Agenda, Report, Slot};
use super::series::{Baton, spawn};
use crate::language::{Heard, Language};
use crate::mel::SAMPLE_RATE;
use crate::passage::{Backlog, Clips, Cutter, Passage, Passages, Progress, Timeline};
use crate::walk::Walk;
use crate::{Samples, Spectrogram};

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
            let timeline = Timeline::starting_at(start as f64 / SAMPLE_RATE);
            let mut passage =
                Passage { spectrogram: Spectrogram::new(crew.mels), timeline, speech_end: None };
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
                        let starts = (0..passage.spectrogram.frames()).step_by(crew.window_frames);
                        let language;
                        (language, heard) =
                            self.announce(&worker, starts.map(|seek| (&passage, seek)))?;
                        walk.insert(Walk::new(&language, true))
                    }
                };
                self.agenda.slot().send_segments(walk.step(&worker, &passage, heard)?);
                seek = walk.seek();
            }
        }
        if walk.is_none() {
            self.announce_silence();
        }
        Ok(clips.progress())
    }

    /// Each passage gets a thread, unless it needs the text of the one before, or is live.
    fn at_pauses(&mut self, mut passages: impl Passages) -> Result<Progress> {
        let job = self.job.clone();
        let options = &job.crew.options;
        let mut ahead = VecDeque::new();
        while ahead.len() < options.language_detection_windows
            && let Some(passage) = passages.next()?
        {
            ahead.push_back(passage);
        }
        let Some(mut passage) = ahead.pop_front() else {
            self.announce_silence();
            return Ok(passages.progress());
        };

        let mut worker = job.hire()?;
        let in_order = options.is_conditioned() || options.live;
        let is_short = ahead.is_empty() && passages.is_done();
        worker.urgent = is_short && options.favour_short;
        // So that the next recording need not wait for this one's language.
        self.baton.take_if(|_| !in_order && is_short);
        let windows = [&passage].into_iter().chain(&ahead).map(|passage| (&**passage, 0));
        let (language, mut heard) = self.announce(&worker, windows)?;
        let mut walk = Walk::new(&language, true);
        loop {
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
            passage = match ahead.pop_front() {
                Some(passage) => passage,
                None => match passages.next()? {
                    Some(passage) => passage,
                    None => return Ok(passages.progress()),
                },
            };
            worker = job.hire()?;
        }
    }

    /// Reports the language, going by the first `windows`: each a passage and a frame in it.
    fn announce<'a>(
        &self,
        worker: &Worker,
        windows: impl Iterator<Item = (&'a Passage, usize)>,
    ) -> Result<(Language, Option<Heard>)> {
        let (language, heard) = Language::of_recording(worker, windows)?;
        self.agenda.slot().send(Ok(Report::Language(language.clone())));
        Ok((language, heard))
    }

    fn announce_silence(&self) {
        self.agenda.slot().send(Ok(Report::Language(Language::presumed(&self.job.crew.options))));
    }
}

/// `heard` is the first window, if it has been encoded already.
fn walk_through(
    walk: &mut Walk,
    worker: Worker,
    passage: &Passage,
    mut heard: Option<Heard>,
    slot: &Slot,
) -> Result<()> {
    walk.start_passage();
    while walk.seek() < passage.spectrogram.frames() {
        slot.send_segments(walk.step(&worker, passage, heard.take())?);
    }
    Ok(())
}
