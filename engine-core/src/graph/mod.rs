//! The op graph: a flat list of coarse ops in single-assignment form.
//!
//! Every value is a row-major matrix of constant width. Its row count is one of a few symbols,
//! [`Rows`], which each batch resolves. Sequences are packed end to end, without padding.

mod attention;
mod builder;
mod op;
mod print;
mod recurrent;
mod transducer;

use std::sync::Arc;

pub use attention::{Attention, Cache, Heads, Keys, KvShape, Mask, PositionTerm, Rope};
pub use builder::Builder;
pub use op::{Activation, Conv2d, ConvShape, Epilogue, Index, Norm, NormKind, Op, Pooling};
pub use recurrent::DeltaRule;
pub use transducer::{Emission, Lstm, Transducer};

use crate::Result;
use crate::backend::{Backend, Role, WeightId};
use crate::tensor::Tensor;

/// A well-formed graph. Only a [`Builder`] or a pass makes one, so backends can trust its shapes.
#[derive(Clone, Debug)]
pub struct Graph {
    pub(crate) nodes: Vec<Node>,
    /// The parent and window of each [`Rows::Derived`].
    pub(crate) derived: Vec<(Rows, ConvShape)>,
    pub(crate) kv_cache: Option<KvShape>,
    pub(crate) cross_cache: Option<KvShape>,
    pub(crate) recurrent_len: Option<usize>,
    pub(crate) may_quantise_attention: bool,
}

impl Graph {
    /// The nodes, in the order in which they run. A [`Value`] names its node by index.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The keys and values that this graph reads or writes in `cache`.
    pub fn cache(&self, cache: Cache) -> Option<KvShape> {
        match cache {
            Cache::SelfAttention => self.kv_cache,
            Cache::CrossAttention => self.cross_cache,
        }
    }

    /// The floats of a sequence's recurrent state, if this graph has one.
    pub fn recurrent_len(&self) -> Option<usize> {
        self.recurrent_len
    }

    /// Whether its builder [allowed](Builder::allow_quantised_attention) that.
    pub fn may_quantise_attention(&self) -> bool {
        self.may_quantise_attention
    }

    /// The value that this graph stores as each sequence's encoder output.
    pub fn stored(&self) -> Option<Value> {
        self.nodes.iter().find_map(|node| match node.op {
            Op::Store { x } => Some(x),
            _ => None,
        })
    }

    /// How many rows of `rows` belong to a sequence of `input` rows. Selected rows belong to none.
    #[inline]
    pub(crate) fn sequence_len(&self, rows: Rows, input: usize) -> usize {
        match rows {
            Rows::Input => input,
            Rows::Derived(index) => {
                let (parent, window) = self.derived[index];
                window.output_len(self.sequence_len(parent, input))
            }
            Rows::Sequences => 1,
            Rows::Selected => 0,
        }
    }
}

/// One op and the shape of its result.
#[derive(Clone, Debug)]
pub struct Node {
    /// What is computed.
    pub op: Op,
    /// The result's rows. For an op without a result, the rows that it consumes.
    pub rows: Rows,
    /// The result's width, or zero for an op that only has an effect.
    pub width: usize,
}

/// The symbolic row count of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rows {
    /// One row for each token or frame of the batch.
    Input,
    /// The rows that a convolution leaves. The index tells convolutions apart.
    Derived(usize),
    /// One row for each sequence.
    Sequences,
    /// One row for each selection.
    Selected,
}

/// Some adjacent columns of a node's result. Its rows lie that node's width apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Value {
    /// The index of the node.
    pub node: usize,
    /// The node's rows.
    pub rows: Rows,
    /// The first column.
    pub offset: usize,
    /// The number of columns.
    pub width: usize,
}

impl Value {
    /// The first `width` columns, and the rest. Nothing is copied.
    pub fn split(self, width: usize) -> (Self, Self) {
        let width = width.min(self.width);
        let rest = Self { offset: self.offset + width, width: self.width - width, ..self };
        (Self { width, ..self }, rest)
    }
}

/// A tensor that a backend has loaded, seen as a matrix. A vector is a single row.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Weight {
    /// The backend's handle.
    pub id: WeightId,
    /// The name that the graph prints.
    pub name: Arc<str>,
    /// What it was loaded for.
    pub role: Role,
    /// The number of rows: a matmul's outputs, or a table's entries.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// How a matmul that rounds whole rows of its input to 8 bits does so.
    pub rounding: InputRounding,
}

/// Ways to round a row of inputs to 8 bits, from the quickest to the most precise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputRounding {
    /// [All of it](crate::tensor::quantise).
    Whole,
    /// [All but its outliers](crate::tensor::quantise_inliers), which are multiplied as floats.
    Inliers,
    /// All of it, and then its rounding error too.
    TwoPasses,
}

impl Weight {
    /// Loads `tensor` into `backend`, and gives the file's pages back to the system.
    pub fn load(
        backend: &mut dyn Backend,
        name: &str,
        role: Role,
        tensor: &Tensor,
    ) -> Result<Self> {
        let id = backend.load(role, tensor)?;
        tensor.evict();
        Ok(Self {
            id,
            name: name.into(),
            role,
            rows: tensor.rows(),
            cols: tensor.cols(),
            rounding: InputRounding::Whole,
        })
    }

    /// The same weight, with another [`rounding`](Self::rounding).
    #[must_use]
    pub fn with(self, rounding: InputRounding) -> Self {
        Self { rounding, ..self }
    }
}
