//! What all the backends on one card share: its only stream, and the account of its memory.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Mutex, MutexGuard, PoisonError};

use latimer_engine_core::Result;

use crate::platform::Address;
use crate::platform::library::Handle;

/// The cards that are open, by ordinal.
static CARDS: Mutex<BTreeMap<c_int, OpenCard>> = Mutex::new(BTreeMap::new());

struct OpenCard {
    stream: Handle,
    users: usize,
    /// The bytes at each address.
    allocations: BTreeMap<u64, usize>,
    allocated: usize,
}

// SAFETY: the runtime's handles belong to no thread.
unsafe impl Send for OpenCard {}

fn cards() -> MutexGuard<'static, BTreeMap<c_int, OpenCard>> {
    CARDS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The card's stream, which `create` makes for its first user. A second stream would take a second
/// hardware queue, and with two some Radeons never idle.
pub(super) fn join(card: c_int, create: impl FnOnce() -> Result<Handle>) -> Result<Handle> {
    let mut cards = cards();
    if let Some(open) = cards.get_mut(&card) {
        open.users += 1;
        return Ok(open.stream);
    }
    let stream = create()?;
    cards.insert(card, OpenCard { stream, users: 1, allocations: BTreeMap::new(), allocated: 0 });
    Ok(stream)
}

/// Undoes one [`join`]. The last user has to `destroy` the stream.
pub(super) fn leave(card: c_int, destroy: impl FnOnce()) {
    let mut cards = cards();
    let Some(open) = cards.get_mut(&card) else { return };
    open.users -= 1;
    if open.users == 0 {
        cards.remove(&card);
        destroy();
    }
}

/// The bytes that all its users hold.
pub(super) fn allocated(card: c_int) -> usize {
    cards().get(&card).map_or(0, |open| open.allocated)
}

pub(super) fn note_allocation(card: c_int, address: Address, bytes: usize) {
    if let Some(open) = cards().get_mut(&card) {
        open.allocations.insert(address.0, bytes);
        open.allocated += bytes;
    }
}

pub(super) fn note_release(card: c_int, address: Address) {
    if let Some(open) = cards().get_mut(&card) {
        open.allocated -= open.allocations.remove(&address.0).unwrap_or(0);
    }
}
