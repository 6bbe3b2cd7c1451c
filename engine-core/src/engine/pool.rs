//! Which slots of the KV pool are in use.
//!
//! A sequence is a table of slots, one for each position. Forking a hypothesis copies its table and
//! counts one more user of each slot, so reordering a beam moves no keys or values.

use crate::backend::{Backend, StateId, StateSpec};
use crate::graph::KvShape;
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
    /// A table with a child stands for one of them, so most slots keep their count.
    pub(super) fn reorder(&mut self, tables: &mut Vec<Vec<u32>>, parents: &[usize]) {
        let mut children: Vec<Vec<u32>> = Vec::with_capacity(parents.len());
        for (index, &parent) in parents.iter().enumerate() {
            children.push(match parents[..index].iter().position(|&other| other == parent) {
                Some(elder) => self.fork(&children[elder]),
                None => std::mem::take(&mut tables[parent]),
            });
        }
        self.release(std::mem::replace(tables, children));
    }

    /// The copy has room to grow.
    pub(super) fn fork(&mut self, table: &[u32]) -> Vec<u32> {
        table.iter().for_each(|&slot| self.users[slot as usize] += 1);
        let mut copy = Vec::with_capacity((table.len() + 1).next_power_of_two());
        copy.extend_from_slice(table);
        copy
    }

    pub(super) fn release(&mut self, tables: Vec<Vec<u32>>) {
        for slot in tables.iter().flat_map(|table| table.iter().copied().rev()) {
            self.users[slot as usize] -= 1;
            if self.users[slot as usize] == 0 {
                self.free.push(slot);
            }
        }
        // Forgetting the high-water mark lets small requests run after growing has failed.
        if self.free.len() == self.users.len() {
            self.free.clear();
            self.users.clear();
        }
    }
}
