//! A model at work on a device: requests go into a queue, and one thread batches them.
//!
//! Encoding is a request of its own. Its result is a handle, which any number of decoding requests
//! can then attend to. Every request returns at once, with a future.

mod benchmark;
mod cancellation;
mod decoder;
mod encoder;
mod encoding;
mod fair_queue;
mod group;
mod job;
mod kv_cache;
mod limits;
mod pending;
mod prefixes;
mod profile;
mod recurrent;
mod request;
mod scheduler;
mod worker;

use std::sync::mpsc::channel;

pub use benchmark::{Benchmark, Workload};
pub use cancellation::Cancellation;
use encoder::Recipient;
pub use encoding::Encoding;
pub use group::Group;
pub use pending::Pending;
pub use profile::{Profile, Stage};
pub use request::{Decode, Decoded, Probe, Source, TopTokens, Values};
use scheduler::{Message, Scheduler};
use worker::Worker;

use crate::Result;
use crate::backend::{Backend, Capabilities};
use crate::graph::Graph;

/// The graphs of a model, built over the weights of one backend.
#[derive(Debug, Default)]
pub struct Model {
    /// Graphs that keep nothing from run to run, and whose outputs go back to the caller.
    pub forward: Vec<Graph>,
    /// An encoder whose output the decoder attends to.
    pub encoder: Option<EncoderGraphs>,
    /// Embeds tokens, attends to the KV cache and to any encoder output, and selects.
    pub decoder: Option<Graph>,
    /// The same decoder with some heads exposed, for requests that want attention weights.
    pub exposing_decoder: Option<Graph>,
    /// Other decoders over the same KV cache, which a request may name.
    pub variants: Vec<Graph>,
    /// If above one: this many rows of a source count as one in a batch, since it is subsampled early.
    pub batch_scale: usize,
}

/// The two ways to make an [`Encoding`]. Both store the encoder's output, and fill the
/// cross-attention cache.
#[derive(Debug)]
pub struct EncoderGraphs {
    /// From tokens or features.
    pub encode: Graph,
    /// From an output that was read to the host earlier.
    pub restore: Graph,
}

/// A running model. Any number of threads may share it, and their requests are batched together.
///
/// Dropping it finishes the requests that someone still waits for, and then frees the device.
#[derive(Debug)]
pub struct Engine {
    capabilities: Capabilities,
    worker: Worker,
}

impl Engine {
    /// Fuses and compiles the graphs of `model`, and starts its scheduler.
    pub fn start(backend: Box<dyn Backend>, model: Model) -> Result<Self> {
        let (capabilities, channel) = (backend.capabilities(), channel());
        let scheduler = Scheduler::new(backend, model, channel.0.clone())?;
        Ok(Self { capabilities, worker: Worker::start(scheduler, channel)? })
    }

    /// The backend's description of itself.
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// Passes `source` through the [forward](Model::forward) graph with that index.
    pub fn forward(&self, graph: usize, source: Source, group: &Group) -> Pending<Values> {
        let request = |reply| Message::Encode(source, Recipient::Values(graph, reply));
        self.worker.submit(group.clone(), request)
    }

    /// Encodes `source`, and keeps the output on the device.
    pub fn encode(&self, source: Source, group: &Group) -> Pending<Encoding> {
        self.worker.submit(group.clone(), |reply| Message::Encode(source, Recipient::Caller(reply)))
    }

    /// Copies an encoder output to the host, row after row.
    pub fn read(&self, encoding: &Encoding) -> Pending<Vec<f32>> {
        self.worker.submit(Group::default(), |reply| Message::Read(encoding.clone(), reply))
    }

    /// Feeds a prompt to the decoder, and continues it if the request has a search.
    pub fn decode(&self, request: Decode) -> Pending<Decoded> {
        self.worker.submit(request.group.clone(), |reply| Message::Decode(request.into(), reply))
    }

    /// Encodes `source`, and then decodes with that as the request's encoding. The caller is not
    /// needed in between, so one thread can keep many such requests in flight.
    pub fn encode_and_decode(&self, source: Source, request: Decode) -> Pending<Decoded> {
        self.worker.submit(request.group.clone(), |reply| {
            Message::Encode(source, Recipient::Decoder(request.into(), reply))
        })
    }

    /// Where the device's time has gone so far.
    pub fn profile(&self) -> Pending<Profile> {
        self.worker.submit(Group::default(), Message::Profile)
    }

    /// The number of requests that are waiting or running.
    pub fn backlog(&self) -> usize {
        self.worker.backlog()
    }
}
