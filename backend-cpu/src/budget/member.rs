//! One backend's membership of a budget: its limit, and its shared or exclusive use of the memory.
//!
//! Demands work as a readers-writer lock does. Any number are shared at a time, and an exclusive
//! one waits for those to end, and holds new ones back.

use std::sync::{Arc, MutexGuard, PoisonError};
use std::task::Waker;

use latimer_engine_core::backend::Demand;

use super::{Account, Budget};

pub(crate) struct Member {
    budget: Budget,
    limit: Option<usize>,
    demand: Demand,
    waker: Option<Arc<Waker>>,
}

impl Member {
    /// While it lives, all members together take at most `limit`.
    pub(crate) fn new(budget: Budget, limit: Option<usize>) -> Self {
        budget.account().chosen.extend(limit);
        Self { budget, limit, demand: Demand::Idle, waker: None }
    }

    pub(crate) fn budget(&self) -> &Budget {
        &self.budget
    }

    pub(crate) fn demand(&self) -> Demand {
        self.demand
    }

    /// Whether another member waits for this one to be idle.
    pub(crate) fn is_awaited(&self) -> bool {
        self.demand == Demand::Shared && self.budget.account().is_claimed
    }

    /// Has `waker` woken whenever a member claims all the memory, for as long as this one lives.
    pub(crate) fn on_claim(&mut self, waker: Waker) {
        let wakers = &mut self.budget.account().wakers;
        wakers.retain(|waker| waker.strong_count() > 0);
        wakers.push(Arc::downgrade(self.waker.insert(waker.into())));
    }

    pub(crate) fn set_demand(&mut self, demand: Demand) {
        let before = std::mem::replace(&mut self.demand, demand);
        if before == demand {
            return;
        }
        let mut account = self.budget.account();
        account.working -= usize::from(before != Demand::Idle);
        account.is_claimed &= before != Demand::Exclusive;
        self.budget.0.vacated.notify_all();
        if demand == Demand::Idle {
            return;
        }
        account = self.wait_while(account, |account| account.is_claimed);
        if demand == Demand::Exclusive {
            account.is_claimed = true;
            account.wakers.iter().filter_map(|it| it.upgrade()).for_each(|it| it.wake_by_ref());
            account = self.wait_while(account, |account| account.working > 0);
        }
        account.working += 1;
    }

    fn wait_while<'a>(
        &self,
        account: MutexGuard<'a, Account>,
        condition: impl FnMut(&mut Account) -> bool,
    ) -> MutexGuard<'a, Account> {
        self.budget.0.vacated.wait_while(account, condition).unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.set_demand(Demand::Idle);
        let chosen = &mut self.budget.account().chosen;
        if let Some(index) = chosen.iter().position(|&limit| Some(limit) == self.limit) {
            chosen.swap_remove(index);
        }
    }
}
