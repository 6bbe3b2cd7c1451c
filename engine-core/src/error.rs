//! The error type that the engine, its backends and its models share.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// A result whose error defaults to [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. It is `Clone` because one failed batch answers many requests.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A model's file or directory is missing, damaged or not what it should be.
    #[error("{}: {reason}", path.display())]
    Model {
        /// The file or directory at fault.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The caller asked for something out of range or inconsistent.
    #[error("{0}")]
    Request(String),
    /// A graph is malformed, which is a fault in the code that built it.
    #[error("invalid graph: {0}")]
    Graph(String),
    /// The device is absent, or cannot do what was asked of it.
    #[error("{0}")]
    Unavailable(String),
    /// The device had no room. It still works, and a smaller batch may fit.
    #[error("{0}")]
    OutOfMemory(String),
    /// The device or the computation failed while working.
    #[error("{0}")]
    Compute(String),
}

impl Error {
    /// Blames a model's file or directory.
    pub fn model(path: &Path, reason: impl Display) -> Self {
        Self::Model { path: path.to_owned(), reason: reason.to_string() }
    }
}

/// Returns [`Error::Request`] with a formatted message unless a condition holds.
#[macro_export]
macro_rules! ensure_request {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::Error::Request(format!($($message)+)));
        }
    };
}

/// Returns [`Error::Request`] unless each of `values`, which it calls `what`, is in `range`.
pub fn within<T: Display + PartialOrd>(
    what: &str,
    values: impl IntoIterator<Item = T>,
    range: RangeInclusive<T>,
) -> Result<()> {
    let (least, most) = (range.start(), range.end());
    for value in values {
        ensure_request!(
            range.contains(&value),
            "{what} must be from {least} to {most}, not {value}"
        );
    }
    Ok(())
}
