//! Device memory, by how long it lives: weights, states, and the workspace of a run.

mod download;
mod formats;
mod heap;
mod states;
mod weights;
mod workspace;

pub(crate) use formats::Format;
pub(crate) use heap::Heap;
pub(crate) use states::{CacheLayout, States, layer_offset};
pub(crate) use weights::{Stored, Weights};
pub(crate) use workspace::Workspace;

/// Every array starts at a multiple of these bytes, which lets BLAS choose its fastest kernels.
pub(crate) const ALIGNMENT: usize = 256;
