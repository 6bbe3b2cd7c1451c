//! How large a batch may be: what the backend asks for, or less once memory has run out.

use crate::backend::Capabilities;

/// The bounds on one run.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// The rows of the sources that are encoded together.
    pub source_rows: usize,
    /// The prompt tokens in a step.
    pub prompt_rows: usize,
    /// The hypotheses that are alive.
    pub sequences: usize,
    /// The rows that a step with guesses may have.
    pub free_rows: usize,
    /// The hypotheses from which they take turns, half in each step.
    pub alternating: Option<usize>,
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
        }
    }
}

/// The limit to try after a run with `count` of `what` did not fit.
pub(super) fn halve(count: usize, what: &str) -> usize {
    let half = count.div_ceil(2);
    tracing::info!("the device had no room for {count} {what}; trying {half}");
    half
}
