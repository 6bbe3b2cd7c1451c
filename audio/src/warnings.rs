//! The warnings collected while a recording is read.

use std::sync::{Arc, Mutex, PoisonError};

/// The warnings about one recording, which grow as it is read. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Warnings(Arc<Mutex<Vec<String>>>);

impl Warnings {
    /// Those so far, in the order that they arose.
    pub fn to_vec(&self) -> Vec<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Adds one unless it is there already, and logs it through `tracing`.
    pub fn add(&self, warning: String) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !all.contains(&warning) {
            tracing::warn!("{warning}");
            all.push(warning);
        }
    }
}
