//! A result that the engine is still working on.

use std::fmt;
use std::ops::ControlFlow;

use latimer_engine_core::Result;

/// A token of the best hypothesis, as it is generated.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Token<'a> {
    /// The token, as the model's vocabulary spells it.
    pub token: &'a str,
    /// Its log-probability, if it is reported while the search still runs.
    pub log_prob: Option<f32>,
}

pub(super) type Listener<'a> = dyn FnMut(Token<'_>) -> ControlFlow<()> + 'a;
type Finish<T> = dyn FnOnce(&mut Listener<'_>) -> Result<Option<T>> + Send;

/// Holds the requests behind a result, and the work that remains once they are answered. Dropping
/// it cancels them.
#[must_use = "dropping this cancels the work"]
pub struct Deferred<T>(Box<Finish<T>>);

impl<T: 'static> Deferred<T> {
    /// `finish` waits for the requests, tells its listener of any tokens, and makes the result.
    pub fn new(
        finish: impl FnOnce(&mut Listener<'_>) -> Result<Option<T>> + Send + 'static,
    ) -> Self {
        Self(Box::new(finish))
    }

    pub(crate) fn ready(value: T) -> Self
    where
        T: Send,
    {
        Self::new(|_| Ok(Some(value)))
    }

    /// Blocks until the result is there, or `listener` breaks, which cancels it and gives `None`.
    pub fn wait_with(
        self,
        listener: &mut dyn FnMut(Token<'_>) -> ControlFlow<()>,
    ) -> Result<Option<T>> {
        (self.0)(listener)
    }

    /// Blocks until the result is there.
    pub fn wait(self) -> Result<T> {
        Ok(self.wait_with(&mut |_| ControlFlow::Continue(()))?.expect("only a listener cancels"))
    }
}

impl<T> fmt::Debug for Deferred<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deferred").finish_non_exhaustive()
    }
}
