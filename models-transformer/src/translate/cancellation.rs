//! A caller's way to stop its work from another thread.

use std::fmt;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use latimer_engine_core::engine::Pending;
use latimer_engine_core::{Error, Result};

/// How often a wait looks whether it is still wanted.
const GLANCE: Duration = Duration::from_millis(50);

/// Says whether the caller has lost interest. By default it never does.
#[derive(Clone, Default)]
pub struct Cancellation(Option<Arc<dyn Fn() -> bool + Send + Sync>>);

impl Cancellation {
    /// One that comes when `condition` starts to hold.
    pub fn when(condition: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(condition)))
    }

    /// Whether the work is no longer wanted.
    pub fn has_come(&self) -> bool {
        self.0.as_ref().is_some_and(|condition| condition())
    }

    /// Waits for a result, unless this comes first.
    pub fn wait<T>(&self, pending: Pending<T>) -> Result<T> {
        pending.wait_unless(|| self.has_come())
    }

    /// Waits for the next of `items`. There is none after the last, or once this has come.
    pub(crate) fn receive<T>(&self, items: &Receiver<T>) -> Option<T> {
        while !self.has_come() {
            match items.recv_timeout(GLANCE) {
                Err(RecvTimeoutError::Timeout) => {}
                other => return other.ok(),
            }
        }
        None
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.has_come() {
            Err(Error::Compute("the request was cancelled".into()))
        } else {
            Ok(())
        }
    }
}

impl fmt::Debug for Cancellation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.is_some().fmt(f)
    }
}
