//! What a caller can choose about a GPU.

use latimer_engine_core::Result;
use latimer_engine_core::backend::ComputeType;

/// Whose cards and libraries to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// Through HIP 6 or later.
    Amd,
    /// Through the driver of CUDA 12 or 13.
    Nvidia,
}

/// How to open a card.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The card's number in the vendor's order. Without one, the first discrete card is taken.
    pub index: Option<usize>,
    /// Any but the CPU's `Int4`, `Int8` and `Int16`.
    pub compute_type: ComputeType,
    /// What runs large matmuls.
    pub blas: Blas,
    /// What runs convolutions.
    pub convolution: Convolution,
    /// The most bytes that weights, caches and activations may take on the card.
    pub max_memory: Option<usize>,
    /// Whether other backends keep the card busy while this one's host works.
    pub shared: bool,
    /// Whether a step's launches are captured as a graph and replayed.
    pub graphs: Graphs,
    /// Whether the CPU will serve if the card is refused. A card is then also refused if the CPU
    /// is faster, if its runtime is known to crash, or if a model leaves it no room for a batch.
    pub has_fallback: bool,
    /// The most multiply-adds in one launch, in place of what the card's size calls for.
    pub launch_limit: Option<usize>,
    /// Fills new memory with NaNs, so that any result which depends on unwritten memory is wrong.
    pub poisons_memory: bool,
    /// Gives large matmuls each size of tile in turn, so that a test reaches them all.
    pub takes_tiles_in_turn: bool,
}

impl Settings {
    /// Leaves every other choice to the backend.
    pub const fn new(compute_type: ComputeType) -> Self {
        Self {
            index: None,
            compute_type,
            blas: Blas::Auto,
            convolution: Convolution::Builtin,
            max_memory: None,
            shared: false,
            graphs: Graphs::Auto,
            has_fallback: false,
            launch_limit: None,
            poisons_memory: false,
            takes_tiles_in_turn: false,
        }
    }
}

/// What runs large matmuls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blas {
    /// The vendor's library if it is installed and supports the card, and otherwise our kernels.
    Auto,
    /// hipBLAS or cuBLAS. Opening the card fails if it cannot be used.
    Vendor,
    /// Our kernels. The vendor's library is not even loaded.
    Builtin,
}

impl Blas {
    /// The library that `start` gives, if this choice has a use for it.
    pub(crate) fn choose<T>(self, start: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        match self {
            Self::Auto => Ok(start()
                .inspect_err(|why| tracing::info!("using built-in matmul kernels: {why}"))
                .ok()),
            Self::Vendor => start().map(Some),
            Self::Builtin => Ok(None),
        }
    }
}

/// Whether a step's launches are captured as a graph and replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Graphs {
    /// On NVIDIA cards, and on an AMD card whose runtime has no known fault and passes a check.
    Auto,
    /// On any card.
    On,
    /// Never.
    Off,
}

/// What runs convolutions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convolution {
    /// They are unfolded into matmuls.
    Builtin,
    /// MIOpen, on an AMD card. Opening the card fails if it cannot be used.
    Miopen,
}
