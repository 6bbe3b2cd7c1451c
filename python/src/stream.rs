//! Work on a thread of its own, whose results Python takes one by one.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use latimer::Pending;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::error::exception;
use crate::log;

/// How often a waiting caller looks for signals.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// The threads of all streams.
static THREADS: AtomicUsize = AtomicUsize::new(0);
/// Counts calls of `shut_down`, each of which cancels the streams that began before it.
static SHUTDOWNS: AtomicUsize = AtomicUsize::new(0);

/// A value or an error, which the thread that takes it makes into an object.
type Item = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;

/// What a worker can send.
pub(crate) trait Sendable: for<'py> IntoPyObject<'py> + Send + 'static {}

impl<T: for<'py> IntoPyObject<'py> + Send + 'static> Sendable for T {}

/// An iterator that may go on after it has raised an error. Dropping it cancels the work.
#[pyclass(frozen, module = "latimer._native")]
pub(crate) struct Stream(Arc<Shared>);

/// The worker's end of a stream.
#[derive(Clone)]
pub(crate) struct Producer(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
    closed: AtomicBool,
    shutdowns: usize,
}

#[derive(Default)]
struct Queue {
    items: VecDeque<Item>,
    finished: bool,
}

impl Stream {
    /// Starts `work`. If that fails, its error is the last item.
    pub(crate) fn start(
        work: impl FnOnce(&Producer) -> latimer::Result<()> + Send + 'static,
    ) -> PyResult<Self> {
        let shutdowns = SHUTDOWNS.load(Ordering::Relaxed);
        let shared = Arc::new(Shared { shutdowns, ..Shared::default() });
        let producer = Producer(Arc::clone(&shared));
        THREADS.fetch_add(1, Ordering::Relaxed);
        let thread = thread::Builder::new().name("latimer-python".into()).spawn(move || {
            match catch_unwind(AssertUnwindSafe(|| work(&producer))) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => producer.raise(exception(error)),
                Err(_) => producer.raise(PyRuntimeError::new_err("Latimer's thread has panicked")),
            }
            producer.change(|queue| queue.finished = true);
            drop(producer);
            THREADS.fetch_sub(1, Ordering::Release);
        });
        thread.map(|_| Self(shared)).map_err(|error| {
            THREADS.fetch_sub(1, Ordering::Relaxed);
            PyRuntimeError::new_err(format!("cannot start a thread: {error}"))
        })
    }

    /// Submits each of `inputs` before it waits for any. `finish` sends what each request gives, and
    /// one that fails gives its error instead.
    pub(crate) fn of_requests<I: Send + 'static, R>(
        inputs: Vec<I>,
        submit: impl Fn(u64, I, &Producer) -> latimer::Result<R> + Send + 'static,
        finish: impl Fn(R, &Producer) -> latimer::Result<()> + Send + 'static,
    ) -> PyResult<Self> {
        Self::start(move |producer| {
            let wanted = (0..).zip(inputs).take_while(|_| !producer.is_closed());
            let requests: Vec<_> =
                wanted.map(|(index, input)| submit(index, input, producer)).collect();
            for request in requests.into_iter().take_while(|_| !producer.is_closed()) {
                if let Err(error) = request.and_then(|request| finish(request, producer)) {
                    producer.raise(exception(error));
                }
            }
            if producer.is_closed() {
                producer.raise(PyRuntimeError::new_err("the work was cancelled"));
            }
            Ok(())
        })
    }

    /// The same for requests that are only waited for, and then made into items by `present`.
    pub(crate) fn of_pending<I: Send + 'static, T: 'static, P: Sendable>(
        inputs: Vec<I>,
        submit: impl Fn(u64, I, &Producer) -> latimer::Result<Pending<T>> + Send + 'static,
        present: fn(T) -> P,
    ) -> PyResult<Self> {
        Self::of_requests(inputs, submit, move |pending, producer| {
            pending.wait().map(|result| producer.send(present(result)))
        })
    }
}

#[pymethods]
impl Stream {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    /// Lets other threads and signal handlers run while it waits.
    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Py<PyAny>>> {
        let is_pending = |queue: &mut Queue| queue.items.is_empty() && !queue.finished;
        loop {
            py.check_signals()?;
            let mut queue = self.0.queue();
            let (item, finished) = (queue.items.pop_front(), queue.finished);
            drop(queue);
            log::deliver(py)?;
            if item.is_some() || finished {
                return item.map(|item| item(py)).transpose();
            }
            py.detach(|| {
                drop(self.0.changed.wait_timeout_while(self.0.queue(), SIGNAL_INTERVAL, is_pending))
            });
        }
    }

    /// Cancels the work.
    fn close(&self) {
        self.0.closed.store(true, Ordering::Relaxed);
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.close();
    }
}

impl Producer {
    pub(crate) fn send(&self, value: impl Sendable) {
        self.change(|queue| queue.items.push_back(Box::new(|py| value.into_py_any(py))));
    }

    pub(crate) fn raise(&self, error: PyErr) {
        self.change(|queue| queue.items.push_back(Box::new(|_| Err(error))));
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.closed.load(Ordering::Relaxed)
            || self.0.shutdowns != SHUTDOWNS.load(Ordering::Relaxed)
    }

    /// For the crate's `cancel_when`.
    pub(crate) fn watch(&self) -> impl Fn() -> bool + use<> {
        let producer = self.clone();
        move || producer.is_closed()
    }

    fn change(&self, change: impl FnOnce(&mut Queue)) {
        change(&mut self.0.queue());
        self.0.changed.notify_all();
    }
}

impl Shared {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Cancels all work, and gives it some seconds to end, so that no device is busy when its driver
/// is unloaded.
#[pyfunction]
pub(crate) fn shut_down(py: Python<'_>) {
    SHUTDOWNS.fetch_add(1, Ordering::Relaxed);
    let deadline = Instant::now() + Duration::from_secs(3);
    py.detach(|| {
        while THREADS.load(Ordering::Acquire) > 0 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(2));
        }
    });
}
