//! The thread that owns a backend, and the queue that leads to it.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use super::reply::{self, Pending, Reply};
use crate::{Error, Result};

/// The requests that may wait in the queue, and again on the thread, before callers block.
pub(super) const QUEUE: usize = 256;

/// Dropping it finishes the requests that someone still waits for.
pub(super) struct Worker<R> {
    /// Every reply that has not been sent holds a clone.
    unanswered: Arc<()>,
    /// Why the thread ended, once it has.
    exit: Arc<OnceLock<Error>>,
    // Dropped in this order: closing the queue is what lets the thread end.
    queue: SyncSender<R>,
    _thread: Joined,
}

struct Joined(Option<JoinHandle<()>>);

impl<R: Send + 'static> Worker<R> {
    pub(super) fn start(serve: impl FnOnce(Receiver<R>) + Send + 'static) -> Result<Self> {
        let (queue, requests) = sync_channel(QUEUE);
        let exit = Arc::new(OnceLock::new());
        let report = Arc::clone(&exit);
        let serve = move || {
            let cause = catch_unwind(AssertUnwindSafe(|| serve(requests))).err();
            let message = cause.as_ref().and_then(|panic| {
                let text = panic.downcast_ref::<&str>().copied();
                text.or_else(|| Some(panic.downcast_ref::<String>()?))
            });
            let message = message.unwrap_or("cause unknown");
            report.get_or_init(|| Error::Compute(format!("the engine has stopped: {message}")));
        };
        let thread = std::thread::Builder::new().name("latimer-scheduler".into()).spawn(serve);
        let thread = thread
            .map_err(|error| Error::Unavailable(format!("cannot start a thread: {error}")))?;
        Ok(Self { unanswered: Arc::default(), exit, queue, _thread: Joined(Some(thread)) })
    }

    /// The number of requests that are waiting or running.
    pub(super) fn backlog(&self) -> usize {
        Arc::strong_count(&self.unanswered) - 1
    }

    pub(super) fn submit<T>(&self, request: impl FnOnce(Reply<T>) -> R) -> Pending<T> {
        let (request, pending) = self.prepare(request);
        self.send(request);
        pending
    }

    pub(super) fn prepare<T>(&self, request: impl FnOnce(Reply<T>) -> R) -> (R, Pending<T>) {
        let (reply, pending) = reply::channel(Arc::clone(&self.exit), Arc::clone(&self.unanswered));
        (request(reply), pending)
    }

    /// Blocks while the queue is full.
    pub(super) fn send(&self, request: R) {
        // If the thread is gone, the reply is dropped here, and waiting reports why.
        let _ = self.queue.send(request);
    }
}

impl<R> fmt::Debug for Worker<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("exit", &self.exit).finish_non_exhaustive()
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
