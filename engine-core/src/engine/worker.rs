//! The thread that owns a backend, and the channel that leads to it.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use super::Group;
use super::pending::{self, Pending, Reply};
use super::scheduler::{Message, Scheduler};
use crate::{Error, Result};

/// Dropping it finishes the requests that someone still waits for.
pub(super) struct Worker {
    /// Every reply that has not been sent holds a clone.
    unanswered: Arc<()>,
    /// Why the thread ended, once it has.
    exit: Arc<OnceLock<Error>>,
    sender: Sender<Message>,
    thread: Option<JoinHandle<()>>,
}

impl Worker {
    pub(super) fn start(
        scheduler: Scheduler,
        (sender, messages): (Sender<Message>, Receiver<Message>),
    ) -> Result<Self> {
        let exit = Arc::new(OnceLock::new());
        let report = Arc::clone(&exit);
        let serve = move || {
            let mut scheduler = scheduler;
            let cause = catch_unwind(AssertUnwindSafe(|| scheduler.serve(&messages))).err();
            let message = cause.as_ref().and_then(|panic| {
                let text = panic.downcast_ref::<&str>().copied();
                text.or_else(|| Some(panic.downcast_ref::<String>()?))
            });
            let message = message.unwrap_or("cause unknown");
            report.get_or_init(|| Error::Compute(format!("the engine has stopped: {message}")));
        };
        let thread = thread::Builder::new().name("latimer-scheduler".into()).spawn(serve);
        let thread = thread
            .map_err(|error| Error::Unavailable(format!("cannot start a thread: {error}")))?;
        Ok(Self { unanswered: Arc::default(), exit, sender, thread: Some(thread) })
    }

    /// The number of requests that are waiting or running.
    pub(super) fn backlog(&self) -> usize {
        Arc::strong_count(&self.unanswered) - 1
    }

    pub(super) fn submit<T: Send + 'static>(
        &self,
        group: Group,
        request: impl FnOnce(Reply<T>) -> Message,
    ) -> Pending<T> {
        let (reply, pending) = self.prepare(group);
        self.send(request(reply));
        pending
    }

    pub(super) fn prepare<T: Send + 'static>(&self, group: Group) -> (Reply<T>, Pending<T>) {
        pending::channel(group, Arc::clone(&self.exit), Arc::clone(&self.unanswered))
    }

    pub(super) fn send(&self, message: Message) {
        // If the thread is gone, the reply is dropped here, and waiting reports why.
        _ = self.sender.send(message);
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("exit", &self.exit).finish_non_exhaustive()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.send(Message::Close);
        // A caller's cancellation can own the model, and be dropped on the thread itself.
        let own = thread::current().id();
        if let Some(thread) = self.thread.take().filter(|thread| thread.thread().id() != own) {
            _ = thread.join();
        }
    }
}
