//! The threads on which a model's transcriptions read audio, detect voice and compute features.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use async_channel::Sender;
use async_executor::{Executor, Task};
use futures_lite::FutureExt;
use futures_lite::future::block_on;
use latimer_engine_core::{Error, Result};

/// Dropping it waits until the cancelled tasks have let go of the model, so that no device is
/// still being freed when the program ends.
#[derive(Debug)]
pub(crate) struct ThreadPool {
    pub spawner: Spawner,
    /// Closing it stops the threads.
    stop: Sender<()>,
    threads: Vec<JoinHandle<()>>,
}

/// Starts tasks on a pool, without keeping its threads alive.
#[derive(Clone, Debug)]
pub(crate) struct Spawner {
    executor: Arc<Executor<'static>>,
    pub threads: usize,
}

impl ThreadPool {
    pub(crate) fn new(threads: usize) -> Result<Self> {
        let (stop, stopped) = async_channel::bounded(1);
        let spawner = Spawner { executor: Arc::default(), threads };
        let mut pool = Self { spawner, stop, threads: Vec::new() };
        for _ in 0..threads {
            let (executor, stopped) = (Arc::clone(&pool.spawner.executor), stopped.clone());
            pool.threads.push(spawn_thread("latimer-speech", move || {
                _ = block_on(executor.run(stopped.recv()));
                while executor.try_tick() {}
            })?);
        }
        Ok(pool)
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.stop.close();
        // A caller's closure can own the model, and be dropped on one of these threads.
        let own = thread::current().id();
        for thread in self.threads.drain(..).filter(|thread| thread.thread().id() != own) {
            _ = thread.join();
        }
    }
}

impl Spawner {
    /// For `work` that ends by itself.
    pub(crate) fn detach(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.executor.spawn(AssertUnwindSafe(work).catch_unwind()).detach();
    }

    /// Dropping the result cancels `work`. A panic becomes an error.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Task<Result<T>> {
        let work = AssertUnwindSafe(work).catch_unwind();
        self.executor.spawn(async { work.await.unwrap_or_else(|_| Err(lost())) })
    }
}

pub(crate) fn spawn_thread(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> Result<JoinHandle<()>> {
    let thread = thread::Builder::new().name(name.into()).spawn(work);
    thread.map_err(|error| Error::Compute(format!("cannot start a thread: {error}")))
}

/// The error for a task that has panicked.
pub(crate) fn lost() -> Error {
    Error::Compute("a task of the transcription ended early".into())
}
