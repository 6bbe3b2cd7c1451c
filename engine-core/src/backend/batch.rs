//! What goes into one run of a program, and what comes out.

use super::StateId;
use crate::biasing::Biasing;
use crate::graph::Cache;
use crate::select::{Selected, Selection};
use crate::{Error, Result, TokenId};

/// The data of one run.
#[derive(Clone, Debug, Default)]
pub struct Batch<'a> {
    /// The sequences, whose rows are packed in this order. Those that share an encoder output
    /// should be adjacent, so that a backend can read it once for all of them.
    pub sequences: Vec<Sequence<'a>>,
    /// The paged KV cache that the sequences' slots refer to.
    pub kv_cache: Option<StateId>,
    /// What the graph's `Select` is to choose. There may be none.
    pub selections: Vec<Selection>,
}

impl Batch<'_> {
    /// The state behind `cache` for one of the sequences.
    #[inline]
    pub fn state(&self, cache: Cache, sequence: usize) -> Result<StateId> {
        let state = match cache {
            Cache::SelfAttention => self.kv_cache,
            Cache::CrossAttention => self.sequences[sequence].encoder_output,
        };
        state.ok_or_else(|| Error::Request(format!("sequence {sequence} has no {cache:?}")))
    }

    /// The recurrent states of one of the sequences.
    pub fn recurrence(&self, sequence: usize) -> Result<Recurrence> {
        let lack = || Error::Request(format!("sequence {sequence} has no recurrent state"));
        self.sequences[sequence].recurrence.ok_or_else(lack)
    }
}

/// The next rows of one sequence.
#[derive(Clone, Copy, Debug)]
pub struct Sequence<'a> {
    /// At least one row.
    pub input: Input<'a>,
    /// The position of the first of those rows.
    pub position: usize,
    /// The KV cache's slot for each position from zero up to the last of those rows. Sequences may
    /// share earlier slots, but those of the new rows must be theirs alone.
    pub slots: &'a [u32],
    /// The encoder output that the sequence writes or attends to.
    pub encoder_output: Option<StateId>,
    /// Its recurrent states, if the graph has linear attention.
    pub recurrence: Option<Recurrence>,
    /// What a transducer's search of it favours.
    pub biasing: Option<&'a Biasing>,
}

impl<'a> Sequence<'a> {
    /// A sequence that starts at position zero and uses no cache.
    pub fn new(input: Input<'a>) -> Self {
        Self {
            input,
            position: 0,
            slots: &[],
            encoder_output: None,
            recurrence: None,
            biasing: None,
        }
    }
}

/// A run reads one recurrent state and writes another, so that a step can be undone, and several
/// sequences can go on from the same state.
#[derive(Clone, Copy, Debug)]
pub struct Recurrence {
    /// The state before the sequence's new rows. At position zero there is none.
    pub before: Option<StateId>,
    /// Gets the state after them. Nothing else in the batch may use it.
    pub after: StateId,
}

/// The rows that a sequence feeds to a graph.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// One token to a row, for a graph that embeds them.
    Tokens(&'a [TokenId]),
    /// Row-major features, for a graph with an `Input` op.
    Features(&'a [f32]),
}

impl<'a> Input<'a> {
    /// The tokens; none if these are features.
    pub fn tokens(self) -> &'a [TokenId] {
        match self {
            Self::Tokens(tokens) => tokens,
            Self::Features(_) => &[],
        }
    }

    /// The features; none if these are tokens.
    pub fn features(self) -> &'a [f32] {
        match self {
            Self::Tokens(_) => &[],
            Self::Features(features) => features,
        }
    }
}

/// Waits for a run that has been started, and gives its outputs.
pub type Started = Box<dyn FnOnce() -> Result<Outputs> + Send>;

/// What a run returns to the host.
#[derive(Clone, Debug, Default)]
pub struct Outputs {
    /// The answer to each selection.
    pub selected: Vec<Selected>,
    /// The rows of each `Output` and `Transduce` op, in graph order.
    pub values: Vec<Vec<f32>>,
    /// The weights of each attention op that exposes heads, in graph order, laid out as
    /// `[query row][exposed head][key of that row's sequence]`. Masked keys have weight zero.
    pub attention: Vec<Vec<f32>>,
}
