//! Results that a model is still working on.

use std::fmt;
use std::ops::ControlFlow;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use async_channel::Receiver;
use futures_lite::future::{Boxed, block_on, poll_fn};
use latimer_engine_core::engine::{self, Cancellation};
use latimer_models_transformer::translate::{Listener, ReportedToken};

use crate::{Error, Result};

type EngineResult<T> = latimer_engine_core::Result<T>;

/// A result that is on its way. Dropping it cancels the work.
///
/// Call [`wait`](Self::wait), or await it: it is a future that needs no particular runtime.
#[must_use = "dropping this cancels the work"]
pub struct Pending<T> {
    result: Boxed<Result<T>>,
    /// A translation's.
    tokens: Option<Box<Receiver<ReportedToken>>>,
}

/// A token of the best hypothesis, as it is generated.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Token<'a> {
    /// The token, as the model's vocabulary spells it.
    pub token: &'a str,
    /// Its log-probability, if it is reported while the search still runs.
    pub log_prob: Option<f32>,
}

impl<T: Send + 'static> Pending<T> {
    pub(crate) fn of_future(result: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        Self { result: Box::pin(result), tokens: None }
    }

    pub(crate) fn new(result: engine::Pending<T>) -> Self {
        Self::of_future(async { result.await.map_err(Error::input) })
    }

    /// For a request whose options have been checked.
    pub(crate) fn of(submitted: EngineResult<engine::Pending<T>>) -> Result<Self> {
        submitted.map(Self::new).map_err(Error::input)
    }

    /// The same for one that reports its tokens.
    pub(crate) fn with_tokens(
        submit: impl FnOnce(Listener) -> EngineResult<engine::Pending<T>>,
    ) -> Result<Self> {
        let (listener, tokens) = Listener::channel();
        Ok(Self { tokens: Some(tokens.into()), ..Self::of(submit(listener))? })
    }
}

impl<T> Pending<T> {
    /// Blocks until the result is there.
    pub fn wait(self) -> Result<T> {
        block_on(self)
    }

    /// Calls `listener` with each token of the best translation, on this thread, and then
    /// gives the result. If `listener` breaks, the work is cancelled and there is none.
    ///
    /// With a beam of 1 and a single hypothesis, tokens come as they are chosen. A wider search
    /// knows its best hypothesis only at the end of each sentence.
    pub fn wait_with(
        mut self,
        mut listener: impl FnMut(Token<'_>) -> ControlFlow<()>,
    ) -> Result<Option<T>> {
        let tokens = self.tokens.take();
        block_on(poll_fn(|context| {
            // Tokens are reported only while the result is polled.
            let result = Pin::new(&mut self).poll(context);
            while let Some((token, log_prob)) = tokens.as_ref().and_then(|it| it.try_recv().ok()) {
                if listener(Token { token: &token, log_prob }).is_break() {
                    return Poll::Ready(Ok(None));
                }
            }
            result.map_ok(Some)
        }))
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        self.tokens = None;
        self.result.as_mut().poll(context)
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pending")
    }
}

/// Submits everything before it waits for anything.
pub(crate) fn wait_for_all<T>(
    requests: impl Iterator<Item = Result<Pending<T>>>,
) -> Result<Vec<T>> {
    requests.collect::<Result<Vec<_>>>()?.into_iter().map(Pending::wait).collect()
}

/// Blocks on `work`, which may be waiting for a pipe rather than for a scheduler.
///
/// A caller's `cancel_when` condition cannot wake a thread, so if there is one, it is called at
/// intervals.
pub(crate) fn block_on_unless<T>(
    cancellation: &Cancellation,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    if !cancellation.is_possible() {
        return block_on(work);
    }
    let (mut work, waker) = (pin!(work), Waker::from(Arc::new(Unpark(thread::current()))));
    loop {
        cancellation.check()?;
        match work.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(result) => return result,
            Poll::Pending => thread::park_timeout(Duration::from_millis(50)),
        }
    }
}
