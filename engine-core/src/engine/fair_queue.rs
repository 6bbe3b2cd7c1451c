//! A round-robin queue: each group has one place in it, however many requests it has.

use std::collections::{HashMap, VecDeque};

use super::group::GroupId;

/// A queue is swept in every round if it has at most this many items, and less often if it has more.
const SWEPT_PER_ROUND: usize = 1024;

pub(super) struct FairQueue<T> {
    order: VecDeque<GroupId>,
    /// No entry is empty.
    items: HashMap<GroupId, VecDeque<T>>,
    /// The rounds that the next sweep waits for.
    sweeps_in: usize,
}

impl<T> FairQueue<T> {
    pub(super) fn new() -> Self {
        Self { order: VecDeque::new(), items: HashMap::new(), sweeps_in: 0 }
    }

    pub(super) fn groups(&self) -> usize {
        self.order.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    /// The items of `group`, if it has any.
    pub(super) fn of(&self, group: GroupId) -> Option<&VecDeque<T>> {
        self.items.get(&group)
    }

    /// The next item of the group at `place`.
    pub(super) fn get(&self, place: usize) -> Option<&T> {
        self.of(*self.order.get(place)?)?.front()
    }

    /// Removes that item, and sends its group to the back.
    pub(super) fn take(&mut self, place: usize) -> Option<T> {
        let group = self.order.remove(place)?;
        let items = self.items.get_mut(&group)?;
        let item = items.pop_front();
        if items.is_empty() {
            self.items.remove(&group);
        } else {
            self.order.push_back(group);
        }
        item
    }

    pub(super) fn push_back(&mut self, group: GroupId, item: T) {
        let items = self.items.entry(group).or_insert_with(|| {
            self.order.push_back(group);
            VecDeque::with_capacity(1)
        });
        items.push_back(item);
    }

    /// Makes `item` the next of all.
    pub(super) fn push_front(&mut self, group: GroupId, item: T) {
        if self.items.contains_key(&group) {
            self.order.retain(|&other| other != group);
        }
        self.order.push_front(group);
        self.items.entry(group).or_default().push_front(item);
    }

    /// Drops the items that are `cancelled`. It is called once a round.
    pub(super) fn sweep(&mut self, cancelled: impl Fn(&T) -> bool) {
        if let Some(left) = self.sweeps_in.checked_sub(1).filter(|_| !self.is_empty()) {
            self.sweeps_in = left;
            return;
        }
        let (groups, mut kept) = (self.items.len(), 0);
        self.items.retain(|_, items| {
            items.retain(|item| !cancelled(item));
            kept += items.len();
            !items.is_empty()
        });
        if self.items.len() < groups {
            self.order.retain(|group| self.items.contains_key(group));
        }
        self.items.shrink_to(4 * self.items.len() + SWEPT_PER_ROUND / 8);
        self.sweeps_in = kept / SWEPT_PER_ROUND;
    }
}
