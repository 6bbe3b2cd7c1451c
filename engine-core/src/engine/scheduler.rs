//! What an engine's thread does.
//!
//! Each round it takes in what has been asked, runs one bounded batch of encodings, and then one
//! decoding step. Prompts share that step with the running searches, a bounded number of tokens at a
//! time. So a request waits a bounded time for its next token, and a place that one request leaves
//! is filled in the next round. Where the backend asks for it, a large batch takes turns in halves.
//!
//! A run that finds no room on the device is tried again at half the size. A request that does not
//! fit by itself is tried once the device's other models have given back their working memory, and
//! only then fails.

use std::sync::mpsc::Receiver;
use std::time::Duration;

use super::decoder::Decoder;
use super::encoder::{Encoder, Recipient};
use super::idle::{self, Wake};
use super::limits::Limits;
use super::profile::{Profile, Timed};
use super::reply::Reply;
use super::worker::QUEUE;
use super::{Decode, Decoded, Encoding, Model, Source};
use crate::backend::{Backend, Demand};
use crate::{Error, Result};

/// While this many requests wait for a place in the decoder, more encodings would only fill memory.
const BACKLOG: usize = 4;
/// How often an idle scheduler looks whether an encoding that holds a source up has been dropped.
const GLANCE: Duration = Duration::from_millis(1);
/// The rounds after which lowered limits are raised again, since memory may have come free.
const RELAX_ROUNDS: u64 = 1024;

pub(super) enum Request {
    Encode(Source, Recipient),
    Read(Encoding, Reply<Vec<f32>>),
    Decode(Box<Decode>, Reply<Decoded>),
    Profile(Reply<Profile>),
    /// Requests that no round comes between.
    Together(Vec<Request>),
}

pub(super) struct Scheduler {
    backend: Box<dyn Backend>,
    limits: Limits,
    rounds: u64,
    /// Whether it has given back its working memory, and has had no work since.
    is_trimmed: bool,
    profile: Profile,
    encoder: Option<Encoder>,
    decoder: Decoder,
}

impl Scheduler {
    pub(super) fn new(mut backend: Box<dyn Backend>, model: Model) -> Result<Self> {
        let encoder =
            model.encoder.map(|graphs| Encoder::new(&mut *backend, graphs)).transpose()?;
        let decoder =
            Decoder::new(&mut *backend, model.decoder, model.exposing_decoder, model.variants)?;
        let limits = Limits::new(&backend.capabilities());
        let profile = Profile::default();
        Ok(Self { backend, limits, rounds: 0, is_trimmed: true, profile, encoder, decoder })
    }

    /// Works until the queue is closed and every request is answered.
    pub(super) fn serve(mut self, requests: Receiver<Request>) {
        loop {
            if self.is_idle() {
                (self.limits, self.rounds) = (Limits::new(&self.backend.capabilities()), 0);
                let holds_memory =
                    !self.is_trimmed || self.encoder.as_ref().is_some_and(Encoder::has_memories);
                match idle::wait(&requests, &*self.backend, holds_memory) {
                    Wake::Request(request) => self.accept(request),
                    Wake::Trim => self.trim(!self.backend.is_memory_wanted()),
                    Wake::Closed => return,
                }
            } else if self.decoder.is_idle()
                && self.encoder.as_ref().is_some_and(Encoder::is_held)
                && let Ok(request) = requests.recv_timeout(GLANCE)
            {
                self.accept(request);
            }
            for request in requests.try_iter().take(QUEUE.saturating_sub(self.waiting())) {
                self.accept(request);
            }
            self.round();
        }
    }

    fn round(&mut self) {
        if let Some(encoder) = &mut self.encoder {
            encoder.sweep(&mut *self.backend);
        }
        if !self.is_idle() {
            let drains = self.take_memory();
            self.run(drains);
        }
        self.review_stuck_request();
    }

    /// Takes a share of the device's memory. Returns whether another model needs all of it, so that
    /// the active jobs are only to be finished.
    fn take_memory(&mut self) -> bool {
        if self.backend.is_memory_wanted() {
            if self.decoder.is_active() {
                return true;
            }
            self.trim(false);
        }
        if std::mem::take(&mut self.is_trimmed) {
            self.backend.set_demand(Demand::Shared);
        }
        false
    }

    /// Has the device's memory to itself for as long as a request is stuck.
    fn review_stuck_request(&mut self) {
        let is_stuck =
            self.decoder.is_stuck() || self.encoder.as_ref().is_some_and(Encoder::is_stuck);
        if is_stuck && !self.limits.is_exclusive {
            self.trim(false);
            self.backend.set_demand(Demand::Exclusive);
            self.limits.relax(&self.backend.capabilities());
            self.is_trimmed = false;
        } else if !is_stuck && self.limits.is_exclusive {
            self.backend.set_demand(Demand::Shared);
        }
        self.limits.is_exclusive = is_stuck;
    }

    /// Gives back the working memory, while no job is active.
    fn trim(&mut self, keeps_prefixes: bool) {
        if let Some(encoder) = &mut self.encoder {
            encoder.sweep(&mut *self.backend);
        }
        self.decoder.trim(&mut *self.backend, keeps_prefixes);
        self.backend.set_demand(Demand::Idle);
        self.is_trimmed = true;
    }

    fn run(&mut self, drains: bool) {
        self.rounds += 1;
        if self.rounds.is_multiple_of(RELAX_ROUNDS) && !self.limits.is_exclusive {
            self.limits.relax(&self.backend.capabilities());
        }
        let device = &mut Timed { backend: &mut *self.backend, profile: &mut self.profile };
        let encodes = !drains && !self.decoder.is_stuck() && self.decoder.waiting() < BACKLOG;
        if let Some(encoder) = self.encoder.as_mut().filter(|_| encodes) {
            let decoding = !self.decoder.is_idle();
            for (encoding, recipient) in encoder.round(device, &mut self.limits, decoding) {
                match recipient {
                    Recipient::Caller(reply) | Recipient::Urgent(reply) => reply.send(Ok(encoding)),
                    Recipient::Decoder(request, reply) => {
                        self.decoder.accept(Decode { encoding: Some(encoding), ..*request }, reply)
                    }
                }
            }
        }
        self.decoder.round(device, &mut self.limits, drains);
    }

    fn is_idle(&self) -> bool {
        self.waiting() == 0 && self.decoder.is_idle()
    }

    fn waiting(&self) -> usize {
        self.encoder.as_ref().map_or(0, Encoder::waiting) + self.decoder.waiting()
    }

    fn accept(&mut self, request: Request) {
        match request {
            Request::Encode(source, recipient) => match self.encoder() {
                Ok(encoder) => encoder.accept(source, recipient),
                Err(error) => recipient.fail(error),
            },
            Request::Profile(reply) => reply.send(Ok(self.profile.with_ops(&*self.backend))),
            Request::Together(requests) => requests.into_iter().for_each(|each| self.accept(each)),
            Request::Read(encoding, reply) => {
                reply.send(
                    self.check_owner(&encoding).and_then(|()| self.backend.read(encoding.state())),
                );
            }
            Request::Decode(request, reply) => {
                match request.encoding.iter().try_for_each(|encoding| self.check_owner(encoding)) {
                    Ok(()) => self.decoder.accept(*request, reply),
                    Err(error) => reply.send(Err(error)),
                }
            }
        }
    }

    fn check_owner(&mut self, encoding: &Encoding) -> Result<()> {
        self.encoder()?.check_owner(encoding)
    }

    fn encoder(&mut self) -> Result<&mut Encoder> {
        self.encoder.as_mut().ok_or_else(|| Error::Request("the model has no encoder".into()))
    }
}
