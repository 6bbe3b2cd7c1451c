//! A model at work on a device: requests go into a queue, and one thread batches them.
//!
//! Encoding is a request of its own. Its result is a handle, which any number of decoding requests
//! can then attend to.

mod decoder;
mod drill;
mod encoder;
mod forward;
mod idle;
mod job;
mod limits;
mod pool;
mod prefixes;
mod profile;
mod reply;
mod request;
mod scheduler;
mod worker;

pub use drill::{Drill, Specimen};
pub use encoder::Encoding;
use encoder::Recipient;
pub use forward::{ForwardEngine, Values};
pub use profile::{Profile, Stage};
pub use reply::Pending;
pub use request::{Decode, Decoded, Group, Probe, Source};
use scheduler::{Request, Scheduler};
use worker::Worker;

use crate::Result;
use crate::backend::{Backend, Capabilities};
use crate::graph::Graph;

/// The graphs of a model, built over the weights of one backend.
#[derive(Debug)]
pub struct Model {
    /// The encoder, if the model has one.
    pub encoder: Option<EncoderGraphs>,
    /// Embeds tokens, attends to the pool and to any memory, and selects.
    pub decoder: Graph,
    /// The same decoder with some heads exposed, for requests that want attention weights.
    pub exposing_decoder: Option<Graph>,
    /// Other decoders over the same pool, which a request may name.
    pub variants: Vec<Graph>,
}

/// The two ways to fill a memory. Both store the encoder's result, and write the keys and values
/// that the decoder's layers will attend to.
#[derive(Debug)]
pub struct EncoderGraphs {
    /// From tokens or features.
    pub encode: Graph,
    /// From a result that was read to the host earlier.
    pub restore: Graph,
}

/// A running model. Any number of threads may share it, and their requests are batched together.
///
/// Dropping it finishes the requests that someone still waits for, and then frees the device.
#[derive(Debug)]
pub struct Engine {
    capabilities: Capabilities,
    worker: Worker<Request>,
}

impl Engine {
    /// Fuses and compiles the graphs of `model`, and starts its scheduler.
    pub fn start(backend: Box<dyn Backend>, model: Model) -> Result<Self> {
        let capabilities = backend.capabilities();
        let scheduler = Scheduler::new(backend, model)?;
        Ok(Self { capabilities, worker: Worker::start(|requests| scheduler.serve(requests))? })
    }

    /// The backend's description of itself.
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// Encodes `source` into a memory on the device.
    pub fn encode(&self, source: Source) -> Pending<Encoding> {
        self.worker.submit(|reply| Request::Encode(source, Recipient::Caller(reply)))
    }

    /// The same, ahead of other sources. Those also wait until the result is dropped, so that its
    /// decoding steps do not alternate with their encodings. None gives way more than eight times.
    pub fn encode_urgently(&self, source: Source) -> Pending<Encoding> {
        self.worker.submit(|reply| Request::Encode(source, Recipient::Urgent(reply)))
    }

    /// Copies an encoder result to the host, row after row.
    pub fn read(&self, encoding: &Encoding) -> Pending<Vec<f32>> {
        self.worker.submit(|reply| Request::Read(encoding.clone(), reply))
    }

    /// Feeds a prompt to the decoder, and continues it if the request has a search.
    pub fn decode(&self, request: Decode) -> Pending<Decoded> {
        self.worker.submit(|reply| Request::Decode(Box::new(request), reply))
    }

    /// Encodes `source`, and then decodes with that as the request's encoding. The caller is not
    /// needed in between, so one thread can keep many such requests in flight.
    pub fn encode_and_decode(&self, source: Source, request: Decode) -> Pending<Decoded> {
        self.worker
            .submit(|reply| Request::Encode(source, Recipient::Decoder(Box::new(request), reply)))
    }

    /// Where the device's time has gone so far.
    pub fn profile(&self) -> Pending<Profile> {
        self.worker.submit(Request::Profile)
    }

    /// The number of requests that are waiting or running.
    pub fn backlog(&self) -> usize {
        self.worker.backlog()
    }
}
