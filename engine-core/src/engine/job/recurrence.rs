//! A job's recurrent states, if its model has linear attention.

use std::sync::Arc;

use super::Job;
use crate::Result;
use crate::backend::{Backend, Recurrence};
use crate::engine::recurrent::{State, StatePool};

/// One of each for every table of the job.
#[derive(Default)]
pub(super) struct States {
    /// At the position that the job has reached. At position zero there are none.
    pub reached: Vec<State>,
    /// Those that the current step writes.
    pub coming: Vec<State>,
}

impl States {
    pub(super) fn of(&self, table: usize) -> Option<Recurrence> {
        let after = **self.coming.get(table)?;
        Some(Recurrence { before: self.reached.get(table).map(|state| **state), after })
    }

    /// Takes those of a step that has ended.
    pub(super) fn advance(&mut self) {
        self.reached = std::mem::take(&mut self.coming);
    }

    /// Gives each new hypothesis its parent's.
    pub(super) fn reorder(&mut self, parents: &[usize]) {
        let inherited = parents.iter().map_while(|&parent| self.reached.get(parent));
        self.reached = inherited.map(Arc::clone).collect();
    }
}

impl Job {
    /// A state cannot be cut back to an earlier position. So no draft is tried, and the prefix that
    /// is kept ends before the prompt's last token, which every request has to feed.
    pub(in crate::engine) fn make_recurrent(&mut self) {
        (self.is_recurrent, self.speculates) = (true, false);
        self.kept = self.kept.min(self.given.len() - 1);
    }

    /// Takes the states for the step that [`begin`](Self::begin) prepared.
    pub(in crate::engine) fn take_states(
        &mut self,
        pool: &mut StatePool,
        backend: &mut dyn Backend,
    ) -> Result<()> {
        self.states.coming =
            self.tables.iter().map(|_| pool.take(backend)).collect::<Result<_>>()?;
        Ok(())
    }
}
