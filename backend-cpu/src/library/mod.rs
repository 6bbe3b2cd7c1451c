//! Large matmuls by MKL or oneDNN.
//!
//! A library only ever multiplies one tile on one thread: [`ROWS`] rows by a *strip* of a weight,
//! which it has packed once. Latimer's thread pool hands out the tiles, so there is no second pool
//! of threads. Matmuls of few rows, and every epilogue, stay with Latimer's kernels.

#[cfg(feature = "mkl")]
mod mkl;
#[cfg(feature = "onednn")]
mod onednn;
mod provider;

use std::fmt;

use latimer_engine_core::graph::ConvShape;
use latimer_engine_core::{Error, Result};

pub(crate) use provider::Provider;

/// Lets a build without a library leave out the code that would call one.
pub(crate) const HAS_LIBRARY: bool = cfg!(any(feature = "mkl", feature = "onednn"));

/// The rows of a tile. Both libraries pack a weight for one shape, so the last tile is padded.
const ROWS: usize = 96;

/// What runs large matmuls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gemm {
    /// Latimer's kernels.
    Builtin,
    /// Intel's oneMKL, with the feature `mkl`.
    Mkl,
    /// oneDNN 3, with the feature `onednn`. It also runs convolutions.
    OneDnn,
}

impl Gemm {
    /// Every provider, whether or not this build has it.
    pub const ALL: &[Self] = &[Self::Builtin, Self::Mkl, Self::OneDnn];

    /// Whether this build has it.
    pub fn is_available(self) -> bool {
        self.library().is_ok()
    }

    fn library(self) -> Result<Option<&'static dyn Library>> {
        match self {
            Self::Builtin => Ok(None),
            #[cfg(feature = "mkl")]
            Self::Mkl => Ok(Some(&mkl::Mkl)),
            #[cfg(feature = "onednn")]
            Self::OneDnn => Ok(Some(&onednn::OneDnn)),
            #[cfg(not(all(feature = "mkl", feature = "onednn")))]
            _ => Err(Error::Unavailable(format!("this build lacks the feature `{self}`"))),
        }
    }
}

impl fmt::Display for Gemm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Builtin => "builtin",
            Self::Mkl => "mkl",
            Self::OneDnn => "onednn",
        })
    }
}

/// Packs strips. `weights` have a row of `inputs` for each output.
trait Library: Sync {
    fn floats(&self, weights: &[f32], inputs: usize) -> Result<Box<dyn Strip<f32, f32>>>;

    /// Pairs of products may saturate at 16 bits, unless no input is above 127.
    fn int8(&self, weights: &[i8], inputs: usize) -> Result<Box<dyn Strip<u8, i32>>>;

    /// Whether it has a [`filter`](Self::filter).
    fn convolves(&self) -> bool {
        false
    }

    /// A convolution without padding, whose input is all the rows that its windows cover.
    fn filter(
        &self,
        _weights: &[f32],
        _inputs: usize,
        _: ConvShape,
    ) -> Result<Box<dyn Strip<f32, f32>>> {
        Err(Error::Graph("this library has no convolution".into()))
    }
}

/// Some outputs of a weight, packed.
trait Strip<X, Y>: Send + Sync {
    /// Writes [`ROWS`] rows of `out` from `x`. Neither has gaps, and other lengths are refused.
    fn multiply(&self, x: &[X], out: &mut [Y]) -> Result<()>;
}
