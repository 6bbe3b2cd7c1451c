//! The paged KV cache's slots, and which of them are in use.
//!
//! A sequence is a table of slots, one for each position. Forking a hypothesis copies its table and
//! counts one more user of each slot, so reordering a beam moves no keys or values.

use std::collections::HashMap;

use crate::backend::{Backend, StateId, StateSpec};
use crate::graph::KvShape;
use crate::lineage::inherit;
use crate::{Error, Result};

/// Enough for a whole Whisper window with a beam of five, whose hypotheses share most slots.
const INITIAL_SLOTS: usize = 512;

pub(super) struct KvCache {
    /// Absent after it was freed and found no room again.
    state: Option<StateId>,
    kv: KvShape,
    capacity: usize,
    /// The number of tables that hold each slot ever handed out.
    users: Vec<u32>,
    /// The slots with no user. The last is reused first, since it is likeliest to be cached.
    free: Vec<u32>,
}

impl KvCache {
    pub(super) fn new(backend: &mut dyn Backend, kv: KvShape) -> Result<Self> {
        let mut kv_cache =
            Self { state: None, kv, capacity: 0, users: Vec::new(), free: Vec::new() };
        kv_cache.resize(backend, INITIAL_SLOTS).map(|()| kv_cache)
    }

    /// The backend's KV cache, which has `capacity` slots.
    pub(super) fn state(&self) -> Option<StateId> {
        self.state
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(super) fn has_grown(&self) -> bool {
        self.capacity > INITIAL_SLOTS
    }

    /// The capacity that the slots which have been handed out need.
    pub(super) fn needed(&self) -> usize {
        self.users.len()
    }

    /// The slots that some table holds.
    pub(super) fn used(&self) -> usize {
        self.users.len() - self.free.len()
    }

    /// Whether just one table holds `slot`.
    pub(super) fn is_unshared(&self, slot: u32) -> bool {
        self.users[slot as usize] == 1
    }

    /// Enlarges the backend's KV cache, if need be, to at least `slots`.
    pub(super) fn reserve(&mut self, backend: &mut dyn Backend, slots: usize) -> Result<()> {
        if slots <= self.capacity {
            return Ok(());
        }
        match self.resize(backend, slots.max(2 * self.capacity).max(INITIAL_SLOTS)) {
            Err(Error::OutOfMemory(_)) => self.resize(backend, slots + slots / 8),
            doubled => doubled,
        }
    }

    /// Forgets the slots beyond the capacity, which were handed out for a step that could not run
    /// and have been given back. Otherwise every later step would ask for them too.
    pub(super) fn forget_excess(&mut self) {
        self.users.truncate(self.capacity);
        self.free.retain(|&slot| (slot as usize) < self.capacity);
    }

    /// Replaces the backend's KV cache, of which no slot is in use, by one with `slots` and as many of
    /// `spare` more as fit. Unlike growing, this never holds two KV caches at once.
    pub(super) fn replace(
        &mut self,
        backend: &mut dyn Backend,
        slots: usize,
        mut spare: usize,
    ) -> Result<()> {
        if let Some(state) = self.state.take() {
            backend.release(state);
        }
        (self.capacity, self.users, self.free) = (0, Vec::new(), Vec::new());
        loop {
            match self.resize(backend, slots + spare) {
                Err(Error::OutOfMemory(_)) if spare > 0 => spare /= 2,
                outcome => return outcome,
            }
        }
    }

    /// Shrinks the backend's KV cache to what `tables` hold, and returns them renumbered. Every other
    /// table is void, unless this fails.
    pub(super) fn compact(
        &mut self,
        backend: &mut dyn Backend,
        tables: &[&[u32]],
    ) -> Result<Vec<Vec<u32>>> {
        let (mut places, mut kept, mut users) = (HashMap::new(), Vec::new(), Vec::new());
        let mut renumber = |&slot: &u32| {
            let place = *places.entry(slot).or_insert_with(|| {
                kept.push(slot);
                users.push(0);
                kept.len() as u32 - 1
            });
            users[place as usize] += 1;
            place
        };
        let tables = tables.iter().map(|table| table.iter().map(&mut renumber).collect()).collect();
        match self.state.filter(|_| !kept.is_empty()) {
            Some(state) => {
                let slots = kept.len().max(INITIAL_SLOTS);
                backend.compact(state, &kept, slots)?;
                (self.capacity, self.users, self.free) = (slots, users, Vec::new());
            }
            // If there is no room for the new one now, the next step allocates it.
            None => drop(self.replace(backend, INITIAL_SLOTS, 0)),
        }
        Ok(tables)
    }

    fn resize(&mut self, backend: &mut dyn Backend, slots: usize) -> Result<()> {
        match self.state {
            Some(state) => backend.grow(state, slots)?,
            None => self.state = Some(backend.allocate(StateSpec::KvCache { slots, kv: self.kv })?),
        }
        self.capacity = slots;
        Ok(())
    }

    /// Appends `count` slots that are `table`'s alone.
    pub(super) fn extend(&mut self, table: &mut Vec<u32>, count: usize) {
        for _ in 0..count {
            let slot = self.free.pop().unwrap_or_else(|| {
                self.users.push(0);
                self.users.len() as u32 - 1
            });
            self.users[slot as usize] = 1;
            table.push(slot);
        }
    }

    /// Replaces `tables` by copies of those at `parents`.
    ///
    /// Tables that hold the same slot agree on all before it. So one becomes a copy of another by
    /// changing its last few, and most slots keep their count.
    pub(super) fn reorder(&mut self, tables: &mut Vec<Vec<u32>>, parents: &[usize]) {
        let unused = inherit(tables, parents, |table, parent| {
            let last_shared = table.iter().zip(parent).rposition(|(own, other)| own == other);
            let shared = last_shared.map_or(0, |index| index + 1);
            self.cut(table, shared);
            self.share(table, &parent[shared..]);
        });
        self.release(unused);
    }

    pub(super) fn fork(&mut self, table: &[u32]) -> Vec<u32> {
        let mut copy = Vec::new();
        self.share(&mut copy, table);
        copy
    }

    /// Gives back the slots of `table` from `len` on.
    pub(super) fn cut(&mut self, table: &mut Vec<u32>, len: usize) {
        for slot in table.drain(len..).rev() {
            self.users[slot as usize] -= 1;
            if self.users[slot as usize] == 0 {
                self.free.push(slot);
            }
        }
    }

    pub(super) fn release(&mut self, tables: impl IntoIterator<Item = Vec<u32>>) {
        tables.into_iter().for_each(|mut table| self.cut(&mut table, 0));
        // Slots are then handed out from the first again, which touches the fewest pages.
        if self.free.len() == self.users.len() {
            self.free.clear();
            self.users.clear();
        }
    }

    /// Appends `slots`, which others hold, to `table`.
    fn share(&mut self, table: &mut Vec<u32>, slots: &[u32]) {
        slots.iter().for_each(|&slot| self.users[slot as usize] += 1);
        table.extend_from_slice(slots);
    }
}
