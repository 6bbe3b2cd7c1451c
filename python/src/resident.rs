//! Keeps a forked process away from its parent's models, whose threads it does not have.

use std::{mem, process};

use pyo3::PyResult;
use pyo3::exceptions::PyRuntimeError;

/// A handle that works only in the process that made it.
pub(crate) struct Resident<T> {
    /// Gone only while it is dropped.
    handle: Option<T>,
    process: u32,
}

impl<T: Clone> Resident<T> {
    pub(crate) fn new(handle: T) -> Self {
        Self { handle: Some(handle), process: process::id() }
    }

    pub(crate) fn get(&self) -> PyResult<T> {
        let handle = self.handle.as_ref().filter(|_| self.process == process::id());
        handle.cloned().ok_or_else(|| {
            PyRuntimeError::new_err("a model does not survive a fork; load it in this process")
        })
    }
}

impl<T> Drop for Resident<T> {
    fn drop(&mut self) {
        // Dropping a model waits for its threads.
        if self.process != process::id() {
            mem::forget(self.handle.take());
        }
    }
}
