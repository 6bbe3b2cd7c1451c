//! Results that are on their way, and the scheduler's end of them.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use async_channel::Sender;
use futures_lite::future::{Boxed, block_on};

use super::group::{Group, GroupId};
use crate::{Error, Result};

/// The result of requests that an engine is already working on. Dropping it cancels them.
#[must_use = "dropping this cancels the work"]
pub struct Pending<T>(Boxed<Result<T>>);

impl<T: Send + 'static> Pending<T> {
    /// `finish` awaits the requests, and makes the result of their answers.
    pub fn new(finish: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        Self(Box::pin(finish))
    }

    /// A result that needs no request.
    pub fn ready(value: T) -> Self {
        Self::new(async { Ok(value) })
    }

    /// What `finish` makes of this result.
    pub fn map<U: Send + 'static>(
        self,
        finish: impl FnOnce(T) -> U + Send + 'static,
    ) -> Pending<U> {
        Pending::new(async { self.await.map(finish) })
    }
}

impl<T> Pending<T> {
    /// Blocks until the result is there.
    pub fn wait(self) -> Result<T> {
        block_on(self)
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        self.0.as_mut().poll(context)
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}

/// The scheduler's end of one request.
pub(super) struct Reply<T> {
    result: Sender<Result<T>>,
    pub id: GroupId,
    pub group: Group,
    /// Counts in the engine's backlog until the reply is sent.
    unanswered: Arc<()>,
}

/// `exit` will hold the reason if the scheduler ends without replying.
pub(super) fn channel<T: Send + 'static>(
    group: Group,
    exit: Arc<OnceLock<Error>>,
    unanswered: Arc<()>,
) -> (Reply<T>, Pending<T>) {
    let ((result, answer), cancellation) =
        (async_channel::bounded(1), group.cancellation().clone());
    let pending = Pending::new(async move {
        let answer = answer.recv().await;
        cancellation.check()?;
        answer.unwrap_or_else(|_| Err(exit.wait().clone()))
    });
    (Reply { result, id: group.id(), group, unanswered }, pending)
}

impl<T> Reply<T> {
    /// A cancelled request may be dropped without an answer.
    pub(super) fn is_cancelled(&self) -> bool {
        self.result.is_closed() || self.group.cancellation().is_cancelled()
    }

    pub(super) fn send(self, result: Result<T>) {
        drop(self.unanswered);
        // Failing only means that nobody waits any more.
        _ = self.result.try_send(result);
    }
}
