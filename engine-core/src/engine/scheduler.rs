//! What an engine's thread does.
//!
//! Each round it takes in what has been asked, runs one bounded batch of sources, and then one
//! decoding step. Prompts share that step with the running searches, a bounded number of tokens at a
//! time. So a request waits a bounded time for its next token, and a place that one request leaves
//! is filled in the next round. Where the backend asks for it, a large batch takes turns in halves.
//!
//! A run that finds no room on the device is tried again at half the size. A request that does not
//! fit by itself is tried once the device's other models have given back their working memory, and
//! only then fails.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::task::{Wake, Waker};
use std::time::Duration;

use super::decoder::Decoder;
use super::encoder::{Encoder, Recipient, no_decoder};
use super::limits::Limits;
use super::pending::Reply;
use super::profile::{Profile, Timed};
use super::{Decode, Decoded, Encoding, Model, Source};
use crate::Result;
use crate::backend::{Backend, Demand, StateId};

/// The most messages between two rounds, so that a flood of them cannot stop the work.
const MESSAGES_PER_ROUND: usize = 1 << 16;
/// The rounds after which lowered limits are raised again, since memory may have come free.
const RELAX_ROUNDS: u64 = 1024;
/// The idle time after which working memory is given back. Steady use never pays for mapping it again.
const TRIM_AFTER: Duration = Duration::from_secs(4);

pub(super) enum Message {
    Encode(Source, Recipient),
    Read(Encoding, Reply<Vec<f32>>),
    Decode(Box<Decode>, Reply<Decoded>),
    Profile(Reply<Profile>),
    /// Requests that no round comes between.
    Together(Vec<Message>),
    /// An encoding has been dropped.
    Release {
        state: StateId,
        is_urgent: bool,
    },
    /// Another model waits for this one's working memory.
    MemoryWanted,
    /// No more requests will come.
    Close,
}

struct MemoryWaker(Sender<Message>);

impl Wake for MemoryWaker {
    fn wake(self: Arc<Self>) {
        _ = self.0.send(Message::MemoryWanted);
    }
}

pub(super) struct Scheduler {
    backend: Box<dyn Backend>,
    limits: Limits,
    rounds: u64,
    /// Whether it has given back its working memory, and has had no work since.
    is_trimmed: bool,
    is_closed: bool,
    profile: Profile,
    encoder: Encoder,
    decoder: Option<Decoder>,
}

impl Scheduler {
    /// `sender` leads to the messages that it will serve.
    pub(super) fn new(
        mut backend: Box<dyn Backend>,
        Model { forward, encoder, decoder, exposing_decoder, variants, batch_scale }: Model,
        sender: Sender<Message>,
    ) -> Result<Self> {
        backend.on_memory_wanted(Waker::from(Arc::new(MemoryWaker(sender.clone()))));
        let encoder = Encoder::new(&mut *backend, forward, encoder, batch_scale, sender.into())?;
        let decoder =
            decoder.map(|graph| Decoder::new(&mut *backend, graph, exposing_decoder, variants));
        Ok(Self {
            decoder: decoder.transpose()?,
            encoder,
            limits: Limits::new(&backend.capabilities()),
            backend,
            rounds: 0,
            is_trimmed: true,
            is_closed: false,
            profile: Profile::default(),
        })
    }

    /// Works until it is closed and every request is answered.
    pub(super) fn serve(&mut self, messages: &Receiver<Message>) {
        while !(self.is_closed && self.is_idle()) {
            let first = self.wait(messages);
            for message in first.into_iter().chain(messages.try_iter()).take(MESSAGES_PER_ROUND) {
                self.accept(message);
            }
            self.encoder.drop_cancelled();
            if !self.is_idle() {
                let drains = self.take_memory();
                self.run(drains);
            }
            self.review_stuck_request();
        }
    }

    /// Waits for a message if there is nothing to run. An idle wait may end in a trim instead.
    fn wait(&mut self, messages: &Receiver<Message>) -> Option<Message> {
        if !self.is_idle() {
            let is_decoding = self.decoder_is(|decoder| !decoder.is_idle());
            return messages.recv_timeout(self.encoder.held_for().filter(|_| !is_decoding)?).ok();
        }
        (self.limits, self.rounds) = (Limits::new(&self.backend.capabilities()), 0);
        if self.is_trimmed {
            return messages.recv().ok();
        }
        let is_wanted = self.backend.is_memory_wanted();
        let message = messages.recv_timeout(if is_wanted { Duration::ZERO } else { TRIM_AFTER });
        message.inspect_err(|_| self.trim(!is_wanted)).ok()
    }

    fn accept(&mut self, message: Message) {
        match message {
            Message::Encode(source, recipient) => self.encoder.accept(source, recipient),
            Message::Read(encoding, reply) => {
                let owned = self.encoder.check_owner(&encoding);
                reply.send(owned.and_then(|()| self.backend.read(encoding.state())));
            }
            Message::Decode(request, reply) => {
                let owned = request.encoding.iter().try_for_each(|it| self.encoder.check_owner(it));
                match owned.and_then(|()| self.decoder.as_mut().ok_or_else(no_decoder)) {
                    Ok(decoder) => decoder.accept(*request, reply),
                    Err(error) => reply.send(Err(error)),
                }
            }
            Message::Profile(reply) => reply.send(Ok(self.profile.with_ops(&*self.backend))),
            Message::Together(messages) => messages.into_iter().for_each(|each| self.accept(each)),
            Message::Release { state, is_urgent } => {
                self.encoder.release(&mut *self.backend, state, is_urgent);
                // So that the backend's spare buffer is freed in its turn.
                self.is_trimmed &= !self.is_idle();
            }
            Message::MemoryWanted => {}
            Message::Close => self.is_closed = true,
        }
    }

    /// Takes a share of the device's memory. Returns whether another model needs all of it, so that
    /// the active jobs are only to be finished.
    fn take_memory(&mut self) -> bool {
        if self.backend.is_memory_wanted() {
            if self.decoder_is(Decoder::is_active) {
                return true;
            }
            self.trim(false);
        }
        self.is_trimmed = false;
        if !self.limits.is_exclusive {
            self.backend.set_demand(Demand::Shared);
        }
        false
    }

    fn run(&mut self, drains: bool) {
        self.rounds += 1;
        if self.rounds.is_multiple_of(RELAX_ROUNDS) && !self.limits.is_exclusive {
            self.limits.relax(&self.backend.capabilities());
        }
        let encodes = !drains && !self.decoder_is(|it| it.is_stuck() || it.is_behind());
        let device = &mut Timed { backend: &mut *self.backend, profile: &mut self.profile };
        if encodes {
            self.encoder.round(device, &mut self.limits, self.decoder.as_mut());
        }
        if let Some(decoder) = &mut self.decoder {
            decoder.round(device, &mut self.limits, drains);
        }
    }

    /// Has the device's memory to itself for as long as a request is stuck.
    fn review_stuck_request(&mut self) {
        let is_stuck = self.decoder_is(Decoder::is_stuck) || self.encoder.is_stuck();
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
        if let Some(decoder) = &mut self.decoder {
            decoder.trim(&mut *self.backend, keeps_prefixes);
        }
        self.backend.set_demand(Demand::Idle);
        self.is_trimmed = true;
    }

    fn is_idle(&self) -> bool {
        self.encoder.is_idle() && self.decoder.as_ref().is_none_or(Decoder::is_idle)
    }

    fn decoder_is(&self, condition: impl FnOnce(&Decoder) -> bool) -> bool {
        self.decoder.as_ref().is_some_and(condition)
    }
}
