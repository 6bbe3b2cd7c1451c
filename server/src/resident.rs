//! A model that can be unloaded between uses, and is loaded again if its engine stops.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use latimer::{Encoder, Generator, Reranker, Transcriber, Translator};
use tokio::task::spawn_blocking;

use crate::Loader;
use crate::refusal::Refusal;

/// How long after a failed load the next is tried, if no request asks for it.
const RETRY: Duration = Duration::from_secs(5);

pub(crate) struct Resident<M> {
    state: Mutex<State<M>>,
    /// Outside the lock, which is held during a load.
    is_broken: AtomicBool,
    /// Is held by the one request that a thread loads it for.
    loading: Arc<tokio::sync::Mutex<()>>,
}

struct State<M> {
    load: Loader<M>,
    model: Option<Arc<M>>,
    last_use: Instant,
    /// Whether it has been used since its engine last answered.
    needs_check: bool,
}

pub(crate) trait Model: Send + Sync + 'static {
    /// Its device and its compute type.
    fn place(&self) -> String;

    /// Blocks until its engines answer, and fails if one has stopped.
    fn ping(&self) -> latimer::Result<()>;
}

macro_rules! models {
    ($($model:ty),+) => {$(
        impl Model for $model {
            fn place(&self) -> String {
                format!("{} in {}", self.device_name(), self.compute_type())
            }

            fn ping(&self) -> latimer::Result<()> {
                self.profile().map(drop)
            }
        }
    )+};
}

models!(Encoder, Generator, Reranker, Transcriber, Translator);

/// What is done to a resident model of any kind.
pub(crate) trait Upkeep {
    /// Whether its engine has stopped or its last load failed. It never blocks.
    fn is_broken(&self) -> bool;

    /// Loads it again if it is broken. A load balancer sends no request that would.
    fn repair(&self);

    /// Says whether it was unloaded now. A use is seen to end by the first call after it, so this
    /// is to be called often.
    fn unload_after(&self, idle: Duration) -> bool;
}

impl<M: Model> Resident<M> {
    pub(crate) fn new(load: Loader<M>) -> Self {
        let state = State { load, model: None, last_use: Instant::now(), needs_check: false };
        Self {
            state: Mutex::new(state),
            is_broken: AtomicBool::new(false),
            loading: Arc::default(),
        }
    }

    /// The model, which is loaded if need be. It is in use for as long as the result is held.
    pub(crate) async fn get(self: &Arc<Self>) -> Result<Arc<M>, Refusal> {
        let turn = Arc::clone(&self.loading).lock_owned().await;
        if let Some(mut state) = self.state.try_lock().ok().filter(|state| state.model.is_some()) {
            return Ok(self.load_into(&mut state)?);
        }
        let resident = Arc::clone(self);
        Ok(spawn_blocking(move || (resident.load(), turn).0).await??)
    }

    /// The same, but it blocks.
    pub(crate) fn load(&self) -> latimer::Result<Arc<M>> {
        self.load_into(&mut self.state())
    }

    fn load_into(&self, state: &mut State<M>) -> latimer::Result<Arc<M>> {
        let model = state.model.clone().map_or_else(|| (state.load)().map(Arc::new), Ok);
        self.is_broken.store(model.is_err(), Ordering::Relaxed);
        (state.model, state.last_use, state.needs_check) =
            (model.clone().ok(), Instant::now(), true);
        model
    }

    /// The model, if it can be had at once.
    pub(crate) fn if_loaded(&self) -> Option<Arc<M>> {
        self.state.try_lock().ok()?.model.clone()
    }

    /// Never blocks, and counts one that is being loaded.
    pub(crate) fn is_loaded(&self) -> bool {
        self.state.try_lock().map_or(true, |state| state.model.is_some())
    }

    fn state(&self) -> MutexGuard<'_, State<M>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<M: Model> Upkeep for Resident<M> {
    fn is_broken(&self) -> bool {
        self.is_broken.load(Ordering::Relaxed)
    }

    fn repair(&self) {
        let (used, may_retry) = {
            let mut state = self.state();
            // A stopped engine fails its jobs at once, so a busy one need not be asked.
            let needs_check = !state.is_held() && std::mem::take(&mut state.needs_check);
            (state.model.clone().filter(|_| needs_check), state.last_use.elapsed() >= RETRY)
        };
        if let Some(Err(error)) = used.map(|model| model.ping()) {
            tracing::warn!("a model is loaded again: {error}");
            let mut state = self.state();
            self.is_broken.store(true, Ordering::Relaxed);
            state.model = None;
        } else if !(self.is_broken() && may_retry) {
            return;
        }
        if let Err(error) = self.load() {
            tracing::warn!("a model cannot be loaded again: {error}");
        }
    }

    fn unload_after(&self, idle: Duration) -> bool {
        let state = &mut *self.state();
        if state.is_held() {
            state.last_use = Instant::now();
        } else if state.last_use.elapsed() >= idle && state.model.take().is_some() {
            tracing::debug!("a model is unloaded");
            return true;
        }
        false
    }
}

impl<M> State<M> {
    fn is_held(&self) -> bool {
        self.model.as_ref().is_some_and(|model| Arc::strong_count(model) > 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which load it came from, and whether its engine has stopped.
    struct Fake(usize, AtomicBool);

    impl Model for Fake {
        fn place(&self) -> String {
            String::new()
        }

        fn ping(&self) -> latimer::Result<()> {
            if self.1.load(Ordering::Relaxed) { Err(failure()) } else { Ok(()) }
        }
    }

    fn failure() -> latimer::Error {
        "no format".parse::<latimer::Device>().unwrap_err()
    }

    fn resident(failing_load: usize) -> Resident<Fake> {
        let mut loads = 0;
        Resident::new(Box::new(move || {
            loads += 1;
            if loads == failing_load { Err(failure()) } else { Ok(Fake(loads, false.into())) }
        }))
    }

    #[test]
    fn a_model_is_unloaded_only_when_idle_and_comes_back_when_wanted() {
        let resident = resident(usize::MAX);
        let held = resident.load().unwrap();
        resident.unload_after(Duration::ZERO);
        drop(held);
        resident.unload_after(Duration::MAX);
        assert_eq!(resident.load().unwrap().0, 1);

        resident.unload_after(Duration::ZERO);
        assert!(!resident.is_loaded());
        assert_eq!(resident.load().unwrap().0, 2);
    }

    #[test]
    fn a_model_whose_engine_stops_is_replaced_and_is_broken_until_that_works() {
        let resident = resident(3);
        let held = resident.load().unwrap();
        resident.repair();
        held.1.store(true, Ordering::Relaxed);
        drop(held);
        resident.repair();
        assert_eq!((resident.is_broken(), resident.load().unwrap().0), (false, 2));

        resident.load().unwrap().1.store(true, Ordering::Relaxed);
        resident.repair();
        assert!(resident.is_broken());
        assert_eq!((resident.load().unwrap().0, resident.is_broken()), (4, false));
    }
}
