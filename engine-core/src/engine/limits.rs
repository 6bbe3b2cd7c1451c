//! How large a batch may be: what the backend asks for, or less once memory has run out.

use crate::Error;
use crate::backend::Capabilities;

/// The bounds on one run.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// The rows of the sources that are encoded together.
    pub source_rows: usize,
    /// The prompt tokens in a step.
    pub prompt_rows: usize,
    /// The hypotheses in a step.
    pub sequences: usize,
    /// The rows that a step with draft tokens may have.
    pub free_rows: usize,
    /// The hypotheses from which they take turns, half in each step.
    pub alternating: Option<usize>,
    /// Whether the KV cache has been full, so that a request is admitted only with slots reserved.
    pub reserves_slots: bool,
    /// Whether one request has all the device's memory, so that it fails if it still does not fit.
    pub is_exclusive: bool,
}

impl Limits {
    pub(super) fn new(capabilities: &Capabilities) -> Self {
        let &Capabilities { batch_rows, batch_sequences, free_rows, .. } = capabilities;
        Self {
            source_rows: batch_rows,
            prompt_rows: batch_rows,
            sequences: batch_sequences,
            free_rows,
            alternating: capabilities.alternating_sequences,
            reserves_slots: false,
            is_exclusive: false,
        }
    }

    /// Raises the sizes of a run to the usual ones again.
    pub(super) fn relax(&mut self, capabilities: &Capabilities) {
        let Self { reserves_slots, is_exclusive, .. } = *self;
        *self = Self { reserves_slots, is_exclusive, ..Self::new(capabilities) };
    }
}

/// The limit to try after a run with `count` of `what` did not fit.
pub(super) fn halve(count: usize, what: &str) -> usize {
    let half = count.div_ceil(2);
    tracing::info!("the device had no room for {count} {what}; trying {half}");
    half
}

/// The error for a request that met `error` with the device to itself.
pub(super) fn failed_alone(error: Error) -> Error {
    match error {
        Error::OutOfMemory(cause) => {
            Error::OutOfMemory(format!("this request does not fit in memory even alone: {cause}"))
        }
        other => other,
    }
}
