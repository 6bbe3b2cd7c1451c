//! Bounds the windows that are being recognised, and so the memory that they take.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_lock::{Semaphore, SemaphoreGuardArc};
use futures_lite::FutureExt;

/// The room for the windows of all calls to one model.
///
/// Part of it is only for one window of each call, so that a few long recordings cannot fill it.
pub(super) struct SharedSlots {
    one_for_each: Arc<Semaphore>,
    for_any: Arc<Semaphore>,
    /// The size of `for_any`, which grows to the largest batch that a call has asked for.
    capacity: AtomicUsize,
}

/// The room for one call's windows.
pub(crate) struct Slots {
    batch: Arc<Semaphore>,
    first: Arc<Semaphore>,
    shared: Arc<SharedSlots>,
}

/// Room for one window, until it is dropped.
pub(crate) type Slot = ([SemaphoreGuardArc; 2], Option<SemaphoreGuardArc>);

impl SharedSlots {
    /// `batch_size` windows keep the model busy.
    pub(super) fn new(batch_size: usize) -> Self {
        let [one_for_each, for_any] = [2 * batch_size; 2].map(|size| Semaphore::new(size).into());
        Self { one_for_each, for_any, capacity: (2 * batch_size).into() }
    }
}

impl Slots {
    pub(super) fn new(batch_size: usize, shared: &Arc<SharedSlots>) -> Self {
        let before = shared.capacity.fetch_max(batch_size, Ordering::Relaxed);
        shared.for_any.add_permits(batch_size.saturating_sub(before));
        let [batch, first] = [batch_size, 1].map(|size| Semaphore::new(size).into());
        Self { batch, first, shared: Arc::clone(shared) }
    }

    pub(crate) async fn acquire(&self) -> Slot {
        let in_batch = self.batch.acquire_arc().await;
        let first = async {
            let own = self.first.acquire_arc().await;
            (self.shared.one_for_each.acquire_arc().await, Some(own))
        };
        let (room, own) = first.or(async { (self.shared.for_any.acquire_arc().await, None) }).await;
        ([in_batch, room], own)
    }
}
