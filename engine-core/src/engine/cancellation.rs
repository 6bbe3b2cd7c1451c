//! A caller's way to stop its work from another thread.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

/// Says whether work is no longer wanted. By default it always is.
#[derive(Clone, Default)]
pub struct Cancellation(Option<Arc<Condition<dyn Fn() -> bool + Send + Sync>>>);

struct Condition<F: ?Sized> {
    has_held: AtomicBool,
    holds: F,
}

impl Cancellation {
    /// Cancels for good once `condition` holds or panics. A scheduler calls it in every round.
    pub fn when(condition: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(Condition { has_held: false.into(), holds: condition })))
    }

    /// Whether it has a condition.
    pub fn is_possible(&self) -> bool {
        self.0.is_some()
    }

    /// Whether the work is no longer wanted.
    pub fn is_cancelled(&self) -> bool {
        let Some(Condition { has_held, holds }) = self.0.as_deref() else { return false };
        if !has_held.load(Ordering::Acquire)
            && catch_unwind(AssertUnwindSafe(holds)).unwrap_or(true)
        {
            has_held.store(true, Ordering::Release);
        }
        has_held.load(Ordering::Acquire)
    }

    /// Fails if the work is no longer wanted.
    pub fn check(&self) -> Result<()> {
        match self.is_cancelled() {
            true => Err(Error::Compute("the request was cancelled".into())),
            false => Ok(()),
        }
    }
}

impl fmt::Debug for Cancellation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.is_possible().fmt(f)
    }
}
