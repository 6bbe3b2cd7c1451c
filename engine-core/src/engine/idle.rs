//! How a scheduler waits when it has no work, and when it gives its working memory back.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::backend::Backend;

/// Long enough that steady use never pays for mapping its memory again.
const TRIM_AFTER: Duration = Duration::from_secs(4);
/// How often it looks, until then, whether another model needs the memory.
const POLL: Duration = Duration::from_millis(20);

/// What ends a wait.
pub(super) enum Wake<R> {
    Request(R),
    /// It is time to give back the working memory.
    Trim,
    /// No more requests can come.
    Closed,
}

/// Waits for a request, or if the scheduler `holds_memory`, for the time to give that back.
pub(super) fn wait<R>(
    requests: &Receiver<R>,
    backend: &dyn Backend,
    holds_memory: bool,
) -> Wake<R> {
    if !holds_memory {
        return requests.recv().map_or(Wake::Closed, Wake::Request);
    }
    let start = Instant::now();
    while start.elapsed() < TRIM_AFTER && !backend.is_memory_wanted() {
        match requests.recv_timeout(POLL) {
            Ok(request) => return Wake::Request(request),
            Err(RecvTimeoutError::Disconnected) => return Wake::Closed,
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
    Wake::Trim
}
