//! Queues of work, which runs as late as the rules allow: only when somebody waits for it.

use std::mem;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use super::{Claim, Handle, Outcome, Refusal, World, hip, require};
use crate::Event;

/// The name of a copy from the host.
pub(crate) const UPLOAD: &str = "upload";

/// One copy, launch or call of a library.
pub(crate) struct Work {
    /// For the journal.
    pub name: String,
    /// The memory and the module that must still be there when it runs.
    pub claims: Vec<Claim>,
    pub module: Option<Handle>,
    pub run: Box<dyn Fn() -> Result<(), String> + Send + Sync>,
}

impl Work {
    pub(crate) fn new(
        name: &str,
        claims: Vec<Claim>,
        run: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let run = Box::new(move || {
            run();
            Ok(())
        });
        Self { name: name.into(), claims, module: None, run }
    }
}

#[derive(Default)]
pub(crate) struct Stream {
    pub card: usize,
    pub capture: Option<Capture>,
    /// Whether a capture on it was spoiled, after which it never works again.
    pub is_broken: bool,
    queue: Vec<Arc<Work>>,
}

impl Stream {
    pub(crate) fn on(card: usize) -> Self {
        Self { card, ..Self::default() }
    }

    /// Moves the work that was queued last ahead of all the rest.
    pub(crate) fn run_last_first(&mut self) {
        let count = self.queue.len().min(1);
        self.queue.rotate_right(count);
    }

    pub(crate) fn run_uploads_last(&mut self) {
        self.queue.sort_by_key(|work| work.name == UPLOAD);
    }
}

/// `hipStreamCaptureMode`: whose calls can spoil a capture.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CaptureMode {
    Global,
    ThreadLocal,
    Relaxed,
}

pub(crate) struct Capture {
    pub mode: CaptureMode,
    pub thread: ThreadId,
    pub spoiled: bool,
    pub graph: Graph,
}

#[derive(Clone)]
pub(crate) struct Graph {
    pub card: usize,
    pub work: Vec<Arc<Work>>,
}

impl World {
    /// The card of `stream`, which has to be this thread's current one.
    pub(crate) fn card_of(&mut self, stream: Handle) -> Outcome<usize> {
        let (card, current) = (self.streams.get(stream)?.card, self.current_card()?);
        require!(card == current, hip::INVALID_DEVICE, "card {current} is current, and not {card}");
        Ok(card)
    }

    /// Whether `stream` is being captured, and another is too.
    pub(crate) fn is_one_of_several_captures(&mut self, stream: Handle) -> Outcome<bool> {
        let captures = self.streams.iter().filter(|(_, stream)| stream.capture.is_some()).count();
        Ok(captures > 1 && self.streams.get(stream)?.capture.is_some())
    }

    /// Queues `work`, or adds it to the graph during a capture.
    pub(crate) fn submit(&mut self, stream: Handle, work: impl Into<Arc<Work>>) -> Outcome {
        let stream = self.streams.get(stream)?;
        require!(!stream.is_broken, hip::CAPTURE_INVALIDATED, "a spoiled capture broke the stream");
        match &mut stream.capture {
            Some(Capture { spoiled: true, .. }) => {
                return Err(Refusal::blameless(hip::CAPTURE_INVALIDATED));
            }
            Some(capture) => capture.graph.work.push(work.into()),
            None => stream.queue.push(work.into()),
        }
        Ok(())
    }

    /// For calls that allocate, free or wait. They fail during a capture, and spoil it.
    pub(crate) fn forbid_capture(&mut self) -> Outcome {
        let mut allowed = true;
        for capture in self.streams.iter().filter_map(|(_, stream)| stream.capture.as_mut()) {
            let own = capture.thread == thread::current().id();
            if capture.mode == CaptureMode::Global || (own && capture.mode != CaptureMode::Relaxed)
            {
                (capture.spoiled, allowed) = (true, false);
            }
        }
        require!(allowed, hip::CAPTURE_UNSUPPORTED, "it is not allowed during a capture");
        Ok(())
    }

    /// Waits for all the work of `stream`.
    pub(crate) fn finish(&mut self, stream: Handle) -> Outcome {
        if let Some(capture) = &mut self.streams.get(stream)?.capture {
            capture.spoiled = true;
            return Err(Refusal::misuse(hip::CAPTURE_UNSUPPORTED, "the stream is being captured"));
        }
        self.drain(stream)
    }

    /// Runs the work of every stream. A failure is left for whoever next waits on that card.
    pub(crate) fn finish_all(&mut self) {
        for stream in Vec::from_iter(self.streams.iter().map(|(handle, _)| handle)) {
            let _ = self.drain(stream);
        }
    }

    /// Runs the work of `stream`. After one failure, a card does nothing more.
    pub(crate) fn drain(&mut self, stream: Handle) -> Outcome {
        let stream = self.streams.get(stream)?;
        let card = stream.card;
        for work in mem::take(&mut stream.queue) {
            if !self.failed_cards.contains(&card)
                && let Err(why) = self.run(&work, card)
            {
                Event::Misuse(format!("{}: {why}", work.name)).note();
                self.failed_cards.insert(card);
            }
        }
        let failed = self.failed_cards.contains(&card);
        if failed { Err(Refusal::blameless(hip::LAUNCH_FAILURE)) } else { Ok(()) }
    }

    fn run(&mut self, work: &Work, card: usize) -> Result<(), String> {
        if !work.claims.iter().all(|claim| self.memory.still_holds(claim)) {
            return Err("its memory was freed before it ran".into());
        }
        if work.module.is_some_and(|module| self.modules.get(module).is_err()) {
            return Err("its module was unloaded before it ran".into());
        }
        if self.has_run.insert((work.name.clone(), card)) {
            Event::Ran(work.name.clone(), card).note();
        }
        (work.run)()
    }
}
