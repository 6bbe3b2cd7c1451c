//! The memory that the models on the CPU may take, all together.
//!
//! Weights, KV caches and arenas each hold a [`Reservation`], and one that would exceed the budget
//! is refused with [`Error::OutOfMemory`]. So the engine runs smaller batches, where the system
//! would have killed the process.

mod allocator;
mod member;
mod system;

use std::fmt;
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError, Weak};
use std::task::Waker;
use std::time::{Duration, Instant};

use latimer_engine_core::{Error, Result};

pub use allocator::{prepare_process, trim_heap};
pub(crate) use member::Member;
use system::{Ceiling, Ceilings};

/// How long a measurement of the system is trusted to allow an allocation.
const MEASUREMENT_LIFE: Duration = Duration::from_millis(250);

/// An account of memory that backends share. Clones are the same account.
#[derive(Clone)]
pub struct Budget(Arc<Shared>);

struct Shared {
    /// In place of the system's limits.
    limit: Option<Box<dyn Fn() -> usize + Send + Sync>>,
    account: Mutex<Account>,
    /// Is signalled when `working` or `is_claimed` falls.
    vacated: Condvar,
}

#[derive(Default)]
struct Account {
    held: usize,
    /// The limit of each member that was given one.
    chosen: Vec<usize>,
    measured: Option<(Instant, Ceilings)>,
    /// The members that are not idle.
    working: usize,
    /// Whether a member has the budget to itself, or waits for that.
    is_claimed: bool,
    wakers: Vec<Weak<Waker>>,
}

/// Some bytes of a budget, which go back when it is dropped.
#[derive(Debug)]
pub(crate) struct Reservation {
    budget: Budget,
    bytes: usize,
}

impl Budget {
    /// The process's own, which follows from the machine's memory and the process's limits.
    pub fn of_process() -> Self {
        static BUDGET: LazyLock<Budget> = LazyLock::new(|| Budget::new(None));
        BUDGET.clone()
    }

    /// A separate one, which asks `limit` for its bytes at each allocation.
    pub fn with_limit(limit: impl Fn() -> usize + Send + Sync + 'static) -> Self {
        Self::new(Some(Box::new(limit)))
    }

    /// The bytes that are in use.
    pub fn held(&self) -> usize {
        self.account().held
    }

    pub(crate) fn reserve(&self, bytes: usize) -> Result<Reservation> {
        let mut account = self.account();
        let (held, total) = (account.held, account.held.saturating_add(bytes));
        let ceiling = match &self.0.limit {
            Some(limit) => {
                Ceiling::chosen(account.chosen.iter().copied().fold(limit(), usize::min))
            }
            None => account.ceiling(total),
        };
        if total > ceiling.bytes {
            return Err(Error::OutOfMemory(format!(
                "the CPU is out of memory: {} MiB more did not fit beside the {} MiB in use, within \
                 {ceiling}",
                bytes.div_ceil(1 << 20),
                held >> 20,
            )));
        }
        account.held = total;
        Ok(Reservation { budget: self.clone(), bytes })
    }

    fn new(limit: Option<Box<dyn Fn() -> usize + Send + Sync>>) -> Self {
        Self(Arc::new(Shared { limit, account: Mutex::default(), vacated: Condvar::new() }))
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.0.account.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Account {
    /// What the system allows. It is measured again before it refuses a `total`.
    fn ceiling(&mut self, total: usize) -> Ceiling {
        let chosen = self.chosen.iter().copied().min();
        let recent = self.measured.filter(|(when, _)| when.elapsed() < MEASUREMENT_LIFE);
        let known = recent.map(|(_, ceilings)| ceilings.lowest(chosen));
        known.filter(|ceiling| total <= ceiling.bytes).unwrap_or_else(|| {
            let ceilings = Ceilings::measure(self.held);
            self.measured = Some((Instant::now(), ceilings));
            ceilings.lowest(chosen)
        })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.account().held -= self.bytes;
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Budget").field("held", &self.held()).finish_non_exhaustive()
    }
}
