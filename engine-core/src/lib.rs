//! The parts of Latimer that know neither a model family nor a device.
//!
//! A model describes itself as [`graph::Graph`]s over [`tensor::Tensor`]s, and a
//! [`backend::Backend`] runs them. [`reference`](mod@reference) defines what each op means, and
//! [`conformance`] holds every backend to that. An [`engine::Engine`] batches requests onto one
//! backend, and [`formats`] reads the files that weights come in.

// Only `tensor::bytes` opts out, for its memory map.
#![deny(unsafe_code)]

pub mod backend;
pub mod biasing;
pub mod cache_dir;
pub mod conformance;
pub mod decode;
pub mod engine;
mod error;
pub mod formats;
pub mod graph;
mod lineage;
pub mod passes;
pub mod reference;
pub mod select;
mod setters;
pub mod tensor;
mod token;

pub use error::{Error, Result, within};
pub use token::{TokenId, TokenMask};
