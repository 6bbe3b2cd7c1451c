//! A model at work on a device: requests go into a queue, and one thread batches them.
//!
//! Encoding is a request of its own. Its result is a handle, which any number of decoding requests
//! can then attend to.

mod decoder;
mod drill;
mod encoder;
mod job;
mod limits;
mod pool;
mod profile;
mod reply;
mod request;
mod scheduler;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

pub use drill::{Drill, Specimen};
pub use encoder::Encoding;
use encoder::Recipient;
pub use profile::{Profile, Stage};
pub use reply::Pending;
use reply::Reply;
pub use request::{Decode, Decoded, Probe, Source};
use scheduler::{Request, Scheduler};

use crate::backend::{Backend, Capabilities};
use crate::graph::Graph;
use crate::{Error, Result};

/// The requests that may wait in the queue, and again inside the scheduler, before callers block.
const QUEUE: usize = 256;

/// The graphs of a model, built over the weights of one backend.
#[derive(Debug)]
pub struct Model {
    /// The encoder, if the model has one.
    pub encoder: Option<EncoderGraphs>,
    /// Embeds tokens, attends to the pool and to any memory, and selects.
    pub decoder: Graph,
    /// The same decoder with some heads exposed, for requests that want attention weights.
    pub exposing_decoder: Option<Graph>,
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

    /// Every reply that has not been sent holds a clone.
    unanswered: Arc<()>,
    /// Why the scheduler's thread ended, once it has.
    exit: Arc<OnceLock<Error>>,
    // Dropped in this order: closing the queue is what lets the thread end.
    queue: SyncSender<Request>,
    _thread: Joined,
}

#[derive(Debug)]
struct Joined(Option<JoinHandle<()>>);

impl Engine {
    /// Fuses and compiles the graphs of `model`, and starts its scheduler.
    pub fn start(backend: Box<dyn Backend>, model: Model) -> Result<Self> {
        let capabilities = backend.capabilities();
        let scheduler = Scheduler::new(backend, model)?;
        let (queue, requests) = sync_channel(QUEUE);
        let exit = Arc::new(OnceLock::new());
        let report = Arc::clone(&exit);
        let serve = move || {
            let cause = catch_unwind(AssertUnwindSafe(|| scheduler.serve(requests))).err();
            let message = cause.as_ref().and_then(|panic| {
                panic
                    .downcast_ref::<&str>()
                    .copied()
                    .or_else(|| Some(panic.downcast_ref::<String>()?))
            });
            report.get_or_init(|| {
                Error::Compute(format!(
                    "the engine has stopped: {}",
                    message.unwrap_or("cause unknown")
                ))
            });
        };
        let thread = std::thread::Builder::new().name("latimer-scheduler".into()).spawn(serve);
        let thread = thread
            .map_err(|error| Error::Unavailable(format!("cannot start a thread: {error}")))?;
        let unanswered = Arc::default();
        Ok(Self { capabilities, unanswered, exit, queue, _thread: Joined(Some(thread)) })
    }

    /// The backend's description of itself.
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// Encodes `source` into a memory on the device.
    pub fn encode(&self, source: Source) -> Pending<Encoding> {
        self.submit(|reply| Request::Encode(source, Recipient::Caller(reply)))
    }

    /// The same, ahead of other sources. Those also wait until the result is dropped, so that its
    /// decoding steps do not alternate with their encodings. None gives way more than eight times.
    pub fn encode_urgently(&self, source: Source) -> Pending<Encoding> {
        self.submit(|reply| Request::Encode(source, Recipient::Urgent(reply)))
    }

    /// Copies an encoder result to the host, row after row.
    pub fn read(&self, encoding: &Encoding) -> Pending<Vec<f32>> {
        self.submit(|reply| Request::Read(encoding.clone(), reply))
    }

    /// Feeds a prompt to the decoder, and continues it if the request has a search.
    pub fn decode(&self, request: Decode) -> Pending<Decoded> {
        self.submit(|reply| Request::Decode(Box::new(request), reply))
    }

    /// Encodes `source`, and then decodes with that as the request's encoding. The caller is not
    /// needed in between, so one thread can keep many such requests in flight.
    pub fn encode_and_decode(&self, source: Source, request: Decode) -> Pending<Decoded> {
        self.submit(|reply| Request::Encode(source, Recipient::Decoder(Box::new(request), reply)))
    }

    /// Where the device's time has gone so far.
    pub fn profile(&self) -> Pending<Profile> {
        self.submit(Request::Profile)
    }

    /// The number of requests that are waiting or running.
    pub fn backlog(&self) -> usize {
        Arc::strong_count(&self.unanswered) - 1
    }

    fn submit<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Pending<T> {
        let (request, pending) = self.prepare(request);
        self.send(request);
        pending
    }

    fn prepare<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> (Request, Pending<T>) {
        let (reply, pending) = reply::channel(Arc::clone(&self.exit), Arc::clone(&self.unanswered));
        (request(reply), pending)
    }

    /// Blocks while the queue is full.
    fn send(&self, request: Request) {
        // If the scheduler is gone, the reply is dropped here, and waiting reports why.
        let _ = self.queue.send(request);
    }
}

impl Drop for Joined {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            // The thread catches its own panics.
            let _ = thread.join();
        }
    }
}
