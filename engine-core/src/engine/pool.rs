//! Which slots of the KV pool are in use.
//!
//! A sequence is a table of slots, one for each position. Forking a hypothesis copies its table and
//! counts one more user of each slot, so reordering a beam moves no keys or values.

use crate::backend::{Backend, StateId, StateSpec};
use crate::graph::KvShape;
use crate::lineage::inherit;
use crate::{Error, Result};

/// Enough for a whole Whisper window with a beam of five, whose hypotheses share most slots.
const INITIAL_SLOTS: usize = 512;

pub(super) struct Pool {
    state: StateId,
    capacity: usize,
    /// The number of tables that hold each slot ever handed out.
    users: Vec<u32>,
    /// The slots with no user. The last is reused first, since it is likeliest to be cached.
    free: Vec<u32>,
}

impl Pool {
    pub(super) fn new(backend: &mut dyn Backend, kv: KvShape) -> Result<Self> {
        let state = backend.allocate(StateSpec::Pool { slots: INITIAL_SLOTS, kv })?;
        Ok(Self { state, capacity: INITIAL_SLOTS, users: Vec::new(), free: Vec::new() })
    }

    /// The backend's pool, enlarged if need be to hold every slot that has been handed out.
    pub(super) fn prepare(&mut self, backend: &mut dyn Backend) -> Result<StateId> {
        let needed = self.users.len();
        if needed > self.capacity {
            let mut grow = |slots| backend.grow(self.state, slots).map(|()| slots);
            self.capacity = match grow(needed.max(2 * self.capacity)) {
                Err(Error::OutOfMemory(_)) => grow(needed + needed / 8),
                doubled => doubled,
            }?;
        }
        Ok(self.state)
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
        // Forgetting the high-water mark lets small requests run after growing has failed.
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
