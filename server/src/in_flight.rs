//! One bound on the bytes that all clients together make the server hold, in memory and in
//! temporary files.
//!
//! Bytes are counted as they arrive, since a declared length costs a client nothing. Two rules keep
//! ordinary requests going. Large ones may not use the last eighth of the room. And when room is
//! short, a client that has stalled is evicted for one that has not.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::Limits;
use crate::refusal::{Cause, Refusal};

/// Memory may take one part in this many of the bound.
const MEMORY_PARTS: usize = 5;
/// A request that holds more bytes is large.
const SMALL: usize = 1 << 20;
/// Text is copied as it is parsed, put into a template and tokenised, so a byte counts as this many.
const TEXT_COPIES: usize = 4;
/// A client that takes longer than `STALL` to move `STEP` bytes has stalled.
const STALL: Duration = Duration::from_secs(2);
const STEP: usize = 16 << 10;

/// Clones share the count.
#[derive(Clone)]
pub(crate) struct InFlight {
    bound: usize,
    /// The most large files. More could not join the queue when they were whole.
    files: usize,
    ledger: Arc<Mutex<Ledger>>,
}

/// The bytes of one request, reply or utterance. Dropping it frees their room.
pub(crate) struct Claim {
    pool: InFlight,
    id: u64,
}

#[derive(Default)]
struct Ledger {
    entries: HashMap<u64, Entry>,
    next_id: u64,
    has_grown: bool,
}

struct Entry {
    size: Size,
    /// When the client last completed a step. `None` once the server no longer waits for it.
    stepped: Option<Instant>,
    /// The bytes that it has moved since.
    moved: usize,
    evicted: CancellationToken,
}

#[derive(Clone, Copy, Default)]
struct Size {
    memory: usize,
    file: usize,
}

/// What an evicted client is told.
pub(crate) fn eviction() -> Refusal {
    Cause::Busy.because("the request stalled while the server was short of room; try again")
}

impl InFlight {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self { bound: limits.in_flight_bytes, files: limits.queue, ledger: Arc::default() }
    }

    /// Starts with no bytes. If `evicted` is cancelled, its holder must free them at once.
    pub(crate) fn claim(&self, evicted: CancellationToken) -> Claim {
        let ledger = &mut *self.ledger();
        ledger.next_id += 1;
        let entry =
            Entry { size: Size::default(), stepped: Some(Instant::now()), moved: 0, evicted };
        ledger.entries.insert(ledger.next_id, entry);
        Claim { pool: self.clone(), id: ledger.next_id }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.ledger().entries.values().map(|entry| entry.size.total()).sum()
    }

    /// Whether any bytes have arrived since the last call.
    pub(crate) fn take_activity(&self) -> bool {
        std::mem::take(&mut self.ledger().has_grown)
    }

    /// Evicts the clients that have stalled longest, until at most `most` stalled ones are left.
    pub(crate) fn limit_stalled(&self, most: usize) {
        let ledger = &mut *self.ledger();
        let mut stalled = Vec::from_iter(ledger.stalled().map(|(&id, entry)| (entry.stepped, id)));
        stalled.sort_unstable();
        stalled.iter().rev().skip(most).for_each(|&(_, id)| ledger.evict(id));
    }

    /// Evicts stalled clients until the claim `id` can have `size`.
    fn make_room(&self, ledger: &mut Ledger, id: u64, size: Size) -> Result<(), Refusal> {
        type Measure = fn(Size) -> usize;
        let room = |bound: usize, bytes| if bytes > SMALL { bound - bound / 8 } else { bound };
        let limits: [(Measure, usize); 3] = [
            (|size| size.memory, room(self.bound / MEMORY_PARTS, size.memory)),
            (Size::total, room(self.bound, size.total())),
            (|size| usize::from(size.file > SMALL), self.files),
        ];
        if limits.iter().any(|&(measure, most)| measure(size) > most) {
            let mib = self.bound >> 20;
            let reason = format!("the request needs more room than --max-in-flight {mib} leaves");
            return Err(Cause::TooLarge.because(reason));
        }
        for (measure, most) in limits {
            let others = ledger.entries.iter().filter(|&(&other, _)| other != id);
            let mut used = measure(size) + others.map(|(_, e)| measure(e.size)).sum::<usize>();
            while used > most {
                let stalled = ledger.stalled().map(|(&other, entry)| (measure(entry.size), other));
                let largest = stalled.filter(|&(held, other)| held > 0 && other != id).max();
                let reason = "the server holds too much of other requests; try again later";
                let (held, other) = largest.ok_or_else(|| Cause::Busy.because(reason))?;
                ledger.evict(other);
                used -= held;
            }
        }
        Ok(())
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Claim {
    /// Counts bytes that are held in memory as they are.
    pub(crate) fn add(&self, bytes: usize) -> Result<(), Refusal> {
        self.advance(bytes);
        self.resize(|size| size.memory += bytes)
    }

    /// Counts these bytes in memory, in place of those before.
    pub(crate) fn set(&self, bytes: usize) -> Result<(), Refusal> {
        self.resize(|size| size.memory = bytes)
    }

    /// Counts bytes of a request's body, which are text until they are [spilled](Self::spill).
    pub(crate) fn add_text(&self, bytes: usize) -> Result<(), Refusal> {
        self.advance(bytes);
        self.resize(|size| size.memory += bytes * TEXT_COPIES)
    }

    /// Notes that bytes which were counted as text go to a file.
    pub(crate) fn spill(&self, bytes: usize) -> Result<(), Refusal> {
        self.resize(|size| {
            size.memory = size.memory.saturating_sub(bytes * TEXT_COPIES);
            size.file += bytes;
        })
    }

    /// Notes that the client has sent or read some bytes.
    pub(crate) fn advance(&self, bytes: usize) {
        if let Some(entry) = self.pool.ledger().entries.get_mut(&self.id) {
            entry.moved += bytes;
            if entry.moved >= STEP {
                (entry.moved, entry.stepped) = (0, entry.stepped.map(|_| Instant::now()));
            }
        }
    }

    /// Notes that the client is waiting for the server.
    pub(crate) fn excuse(&self) {
        self.advance(STEP);
    }

    /// The client has sent everything, and so cannot stall.
    pub(crate) fn complete(&self) {
        if let Some(entry) = self.pool.ledger().entries.get_mut(&self.id) {
            entry.stepped = None;
        }
    }

    fn resize(&self, change: impl FnOnce(&mut Size)) -> Result<(), Refusal> {
        let ledger = &mut *self.pool.ledger();
        let mut size = ledger.entries.get(&self.id).ok_or_else(eviction)?.size;
        change(&mut size);
        self.pool.make_room(ledger, self.id, size)?;
        ledger.entries.entry(self.id).and_modify(|entry| entry.size = size);
        ledger.has_grown = true;
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.pool.ledger().entries.remove(&self.id);
    }
}

impl Ledger {
    fn stalled(&self) -> impl Iterator<Item = (&u64, &Entry)> {
        let now = Instant::now();
        let has_stalled = move |entry: &Entry| entry.stepped.is_some_and(|at| now - at >= STALL);
        self.entries.iter().filter(move |(_, entry)| has_stalled(entry))
    }

    fn evict(&mut self, id: u64) {
        if let Some(entry) = self.entries.remove(&id) {
            entry.evicted.cancel();
        }
    }
}

impl Size {
    fn total(self) -> usize {
        self.memory + self.file
    }
}
