//! The recurrent states of a model with linear attention.
//!
//! A state never changes once a step has written it. So hypotheses and cached prefixes share one by
//! counting references, and a step that is withdrawn leaves nothing to undo.

use std::sync::Arc;

use crate::Result;
use crate::backend::{Backend, StateId, StateSpec};
use crate::graph::Graph;

/// The fewest hypotheses that a step is allowed, however large their states are.
const MIN_SEQUENCES: usize = 8;

/// A state that is in use.
pub(super) type State = Arc<StateId>;

pub(super) struct StatePool {
    /// The floats of each.
    len: usize,
    /// Those that nobody else holds are free.
    all: Vec<State>,
    /// The hypotheses whose states, two each, take as many bytes as the model has weights.
    pub most_sequences: usize,
}

impl StatePool {
    /// There is none for a decoder without linear attention.
    pub(super) fn of(graph: &Graph, weights: usize) -> Option<Self> {
        let len = graph.recurrent_len()?;
        let most_sequences = (weights / (2 * len * size_of::<f32>()).max(1)).max(MIN_SEQUENCES);
        Some(Self { len, all: Vec::new(), most_sequences })
    }

    /// A state for a step to write.
    pub(super) fn take(&mut self, backend: &mut dyn Backend) -> Result<State> {
        if let Some(free) = self.all.iter().find(|state| Arc::strong_count(state) == 1) {
            return Ok(Arc::clone(free));
        }
        let state = backend.allocate(StateSpec::Recurrent { len: self.len })?;
        Ok(Arc::clone(self.all.push_mut(Arc::new(state))))
    }

    /// Gives the free ones back to the backend.
    pub(super) fn trim(&mut self, backend: &mut dyn Backend) {
        let free = self.all.extract_if(.., |state| Arc::strong_count(state) == 1);
        free.for_each(|state| backend.release(*state));
    }
}
