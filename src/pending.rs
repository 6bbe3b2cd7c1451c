//! Results that a model is still working on.

use std::ops::ControlFlow;

use latimer_models_transformer::translate::Deferred;

use crate::{Error, Result, Token};

/// A result that is on its way. Dropping it cancels the work.
#[derive(Debug)]
#[must_use = "dropping this cancels the work"]
pub struct Pending<T>(pub(crate) Deferred<T>);

impl<T: 'static> Pending<T> {
    /// Blocks until the result is there.
    pub fn wait(self) -> Result<T> {
        self.0.wait().map_err(Error::input)
    }

    /// Calls `listener` with each token of the best translation, on this thread, and then
    /// gives the result. If `listener` breaks, the work is cancelled and there is none.
    ///
    /// With a beam of 1 and a single hypothesis, tokens come as they are chosen. A wider search
    /// knows its best hypothesis only at the end of each sentence.
    pub fn wait_with(
        self,
        mut listener: impl FnMut(Token<'_>) -> ControlFlow<()>,
    ) -> Result<Option<T>> {
        self.0.wait_with(&mut listener).map_err(Error::input)
    }
}

/// Submits everything before it waits for anything.
pub(crate) fn wait_for_all<T: 'static>(
    requests: impl Iterator<Item = Result<Pending<T>>>,
) -> Result<Vec<T>> {
    requests.collect::<Result<Vec<_>>>()?.into_iter().map(Pending::wait).collect()
}
