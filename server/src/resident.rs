//! A model that can be unloaded between uses.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::Loader;

pub(crate) struct Resident<M>(Mutex<State<M>>);

struct State<M> {
    load: Loader<M>,
    model: Option<Arc<M>>,
    last_use: Instant,
}

impl<M> Resident<M> {
    pub(crate) fn new(load: Loader<M>) -> Self {
        Self(Mutex::new(State { load, model: None, last_use: Instant::now() }))
    }

    /// Blocks while it is loaded. It is in use for as long as the result is held.
    pub(crate) fn get(&self) -> latimer::Result<Arc<M>> {
        let state = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let model = match &state.model {
            Some(model) => Arc::clone(model),
            None => Arc::clone(state.model.insert(Arc::new((state.load)()?))),
        };
        state.last_use = Instant::now();
        Ok(model)
    }

    /// Never blocks, and counts one that is being loaded.
    pub(crate) fn is_loaded(&self) -> bool {
        self.0.try_lock().map_or(true, |state| state.model.is_some())
    }

    /// A use is seen to end by the first call after it, so this is to be called often.
    pub(crate) fn unload_after(&self, idle: Duration) {
        let state = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if state.model.as_ref().is_some_and(|model| Arc::strong_count(model) > 1) {
            state.last_use = Instant::now();
        } else if state.last_use.elapsed() >= idle && state.model.take().is_some() {
            tracing::debug!("a model is unloaded");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_unloaded_only_when_idle_and_comes_back_when_wanted() {
        let mut loads = 0..;
        let resident = Resident::new(Box::new(move || Ok(loads.next())));
        let held = resident.get().unwrap();
        resident.unload_after(Duration::ZERO);
        drop(held);
        resident.unload_after(Duration::MAX);
        assert_eq!(*resident.get().unwrap(), Some(0));

        resident.unload_after(Duration::ZERO);
        assert!(!resident.is_loaded());
        assert_eq!(*resident.get().unwrap(), Some(1));
    }
}
