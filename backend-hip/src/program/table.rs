//! Names the arrays that kernels read a batch from. Their contents are made for each run.

use latimer_engine_core::graph::{Cache, ConvShape, Rows};

/// An array that some kernel reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Table {
    /// The token of each input row.
    Tokens,
    /// The position of each row.
    Positions(Rows),
    /// The sequence of each row.
    Sequences(Rows),
    /// The first row of each sequence, and the total.
    Starts(Rows),
    /// The input row of each selection.
    SelectedRows,
    /// A `ConvRows` for each row that a convolution leaves.
    Windows { input: Rows, output: Rows, window: ConvShape },
    /// A `Destination` in a cache for each row.
    Entries(Cache, Rows),
    /// A `Destination` among the stored rows of an encoder output for each row.
    Stored(Rows),
    /// The `Task`s of an attention kernel.
    Tasks(Tasks),
    /// Where the attention op at `node` puts the weights of the `exposed` among its `heads`.
    Exposure { node: usize, heads: usize, exposed: Vec<usize> },
    /// A `Recurrence` for each sequence.
    Recurrences,
    /// A `Search` for each sequence of a transducer.
    Searches(Rows),
    /// A `SelectParams` for each selection.
    Selections,
}

/// Which tasks a table holds. All the layers of a model share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tasks {
    pub queries: Rows,
    /// Where the keys are, if not beside the queries.
    pub cache: Option<Cache>,
    pub cut: Cut,
}

/// Which sequences become tasks, and of how many queries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cut {
    /// All sequences, a query at a time.
    Singly,
    /// Those of one query.
    Lone,
    /// All sequences, with each query taken as a lone one.
    AllLone,
    /// The short ones, from this many queries. Adjacent sequences that share an encoder output
    /// share tasks too.
    Groups(usize),
    /// All sequences, in such groups.
    AllGroups,
    /// The long ones, this many queries at a time.
    Tiles(usize),
    /// All sequences, this many queries at a time.
    AllTiles(usize),
}
