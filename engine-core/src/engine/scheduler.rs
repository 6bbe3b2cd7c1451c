//! What an engine's thread does.
//!
//! Each round it takes in what has been asked, runs one bounded batch of encodings, and then one
//! decoding step. Prompts share that step with the running searches, a bounded number of tokens at a
//! time. So a request waits a bounded time for its next token, and a place that one request leaves
//! is filled in the next round. Where the backend asks for it, a large batch takes turns in halves.
//!
//! A run that finds no room on the device is tried again at half the size, and the smaller limit
//! holds until the scheduler is next idle. Only a request that does not fit alone fails.

use std::sync::mpsc::Receiver;
use std::time::Duration;

use super::decoder::Decoder;
use super::encoder::{Encoder, Recipient};
use super::limits::Limits;
use super::profile::{Profile, Timed};
use super::reply::Reply;
use super::worker::QUEUE;
use super::{Decode, Decoded, Encoding, Model, Source};
use crate::backend::Backend;
use crate::{Error, Result};

/// While this many requests wait for a place in the decoder, more encodings would only fill memory.
const BACKLOG: usize = 4;
/// How often an idle scheduler looks whether an urgent encoding has been dropped.
const GLANCE: Duration = Duration::from_millis(1);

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
        Ok(Self { backend, limits, profile: Profile::default(), encoder, decoder })
    }

    /// Works until the queue is closed and every request is answered.
    pub(super) fn serve(mut self, requests: Receiver<Request>) {
        loop {
            if self.waiting() == 0 && self.decoder.is_idle() {
                self.limits = Limits::new(&self.backend.capabilities());
                let Ok(request) = requests.recv() else { return };
                self.accept(request);
            } else if self.decoder.is_idle()
                && self.encoder.as_ref().is_some_and(Encoder::is_giving_way)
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
        let device = &mut Timed { backend: &mut *self.backend, profile: &mut self.profile };
        if let Some(encoder) = &mut self.encoder {
            encoder.sweep(device.backend);
        }
        if let Some(encoder) = self.encoder.as_mut().filter(|_| self.decoder.waiting() < BACKLOG) {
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
        self.decoder.round(device, &mut self.limits);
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
