//! The seam between the engine and a device.
//!
//! A backend receives whole graphs and owns all the memory that they touch. The engine refers to
//! that memory by id, from one thread at a time.

mod batch;
mod compute_type;
mod layout;
mod profiler;
mod registry;

pub use batch::{Batch, Input, Outputs, Recurrence, Sequence, Started};
pub use compute_type::ComputeType;
pub use layout::Layout;
pub use profiler::{Cost, Profiler, Sizes};
pub use registry::{Id, Registry};

use crate::graph::{Graph, KvShape};
use crate::tensor::Tensor;
use crate::{Error, Result};

/// A device that runs graphs in one compute type.
pub trait Backend: Send {
    /// What this backend is, and how much work it likes at once.
    fn capabilities(&self) -> Capabilities;

    /// Converts and packs a tensor for its role. It stays loaded as long as the backend lives.
    fn load(&mut self, role: Role, tensor: &Tensor) -> Result<WeightId>;

    /// Allocates state. Its contents are unspecified until a graph writes them.
    fn allocate(&mut self, spec: StateSpec) -> Result<StateId>;

    /// Enlarges a KV cache to `slots` slots, keeping what it holds.
    fn grow(&mut self, kv_cache: StateId, slots: usize) -> Result<()>;

    /// Resizes a KV cache to `slots` slots, of which the first hold what those in `kept` did. A
    /// backend that cannot do that answers [`Error::Unavailable`].
    fn compact(&mut self, _kv_cache: StateId, _kept: &[u32], _slots: usize) -> Result<()> {
        Err(Error::Unavailable("this backend cannot compact a KV cache".into()))
    }

    /// Frees state. Its id may then be given out again.
    fn release(&mut self, state: StateId);

    /// Prepares a graph whose weights this backend has loaded. It need not be fused.
    fn compile(&mut self, graph: Graph) -> Result<ProgramId>;

    /// Runs a program and waits for it. A batch that [`Layout::new`] refuses is refused whole.
    fn run(&mut self, program: ProgramId, batch: &Batch<'_>) -> Result<Outputs>;

    /// The same, but it may leave the device at work. Any call may come before the outputs are
    /// asked for, and acts as if the run had ended.
    fn start(&mut self, program: ProgramId, batch: &Batch<'_>) -> Result<Started> {
        let outputs = self.run(program, batch)?;
        Ok(Box::new(|| Ok(outputs)))
    }

    /// The rows stored in an encoder output.
    fn read(&mut self, encoder_output: StateId) -> Result<Vec<f32>>;

    /// What each op of a program has cost so far, if the backend keeps a [`Profiler`].
    fn costs(&self, _program: ProgramId) -> Vec<(String, Cost)> {
        Vec::new()
    }

    /// Says how much of the device's memory the engine is about to need. It blocks while another
    /// model's demand is [exclusive](Demand::Exclusive). A backend starts out idle.
    fn set_demand(&mut self, _demand: Demand) {}

    /// Whether another model waits for this one's demand to go from shared to idle.
    fn is_memory_wanted(&self) -> bool {
        false
    }

    /// Has `waker` woken whenever [`is_memory_wanted`](Self::is_memory_wanted) may have become true.
    fn on_memory_wanted(&mut self, _waker: std::task::Waker) {}
}

/// What an engine needs of the memory that its device shares among models.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// Nothing but its weights and states, so arenas and spare buffers are freed.
    Idle,
    /// Whatever the others leave.
    Shared,
    /// All there is, for a request that did not fit. Setting it waits until the others are idle.
    Exclusive,
}

/// A backend's description of itself.
#[derive(Clone, Debug)]
pub struct Capabilities {
    /// The device, for people: its name, and what matters about how it is driven.
    pub description: String,
    /// The precision of its matmuls.
    pub compute_type: ComputeType,
    /// The input rows beyond which a larger run is no more efficient.
    pub batch_rows: usize,
    /// The sequences beyond which a larger decoding step is no more efficient.
    pub batch_sequences: usize,
    /// The rows that a decoding step can have for little more than the time of one row, and with
    /// the same results.
    pub free_rows: usize,
    /// The sequences from which two steps of half the size are quicker than one, because the host
    /// can work on one while the device [runs](Backend::start) the other.
    pub alternating_sequences: Option<usize>,
}

/// What a tensor is loaded for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The weight of a linear layer, held in the compute type. It can serve as an embedding table
    /// too, so a tied output layer is loaded once.
    Matrix,
    /// A [`Matrix`](Self::Matrix) that is never held in fewer than 8 bits.
    SensitiveMatrix,
    /// The weight of a convolution, or another matrix that is never held in fewer than 16 bits.
    Filter,
    /// The keys of Transformer-XL's positions, held in floats.
    PositionKeys,
    /// A vector or small table, held in `f32`.
    Table,
}

impl Role {
    /// Whether it is the weight of a linear layer.
    pub fn is_matrix(self) -> bool {
        matches!(self, Self::Matrix | Self::SensitiveMatrix)
    }
}

/// Memory that outlives a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum StateSpec {
    /// The paged KV cache: the self-attention keys and values of all sequences, one position to a
    /// slot.
    KvCache { slots: usize, kv: KvShape },
    /// One encoder output of `rows` by `width`, with cross-attention keys and values for each row.
    EncoderOutput { rows: usize, width: usize, kv: KvShape },
    /// The recurrent state of one sequence at one position: `len` floats.
    Recurrent { len: usize },
}

/// Marks the ids of weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weights {}
/// Marks the ids of states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum States {}
/// Marks the ids of programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Programs {}

/// A loaded tensor.
pub type WeightId = Id<Weights>;
/// A KV cache, an encoder output or a recurrent state.
pub type StateId = Id<States>;
/// A compiled graph.
pub type ProgramId = Id<Programs>;
