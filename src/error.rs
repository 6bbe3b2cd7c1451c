//! The one error type that callers see.

use std::fmt;

use latimer_engine_core::Error as EngineError;

/// What went wrong. It prints as one line that names the cause and, where there is one, the remedy.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    is_out_of_memory: bool,
}

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option is out of range, or the model cannot honour it. Another input will fare no better.
    InvalidOption,
    /// The input is missing or cannot be read.
    Input,
    /// The model's files are missing, damaged or of an unsupported kind.
    Model,
    /// The model could not be downloaded.
    Download,
    /// The device is absent, or lacks the compute type.
    Device,
    /// The computation failed, for instance for lack of memory.
    Compute,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), is_out_of_memory: false }
    }

    /// For a request whose options have been checked, so that only its input can be at fault.
    pub(crate) fn input(error: EngineError) -> Self {
        match error {
            EngineError::Request(reason) => Self::new(ErrorKind::Input, reason),
            other => other.into(),
        }
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the model or the request did not fit in memory. A smaller one may still run.
    pub fn is_out_of_memory(&self) -> bool {
        self.is_out_of_memory
    }
}

impl From<EngineError> for Error {
    fn from(error: EngineError) -> Self {
        let kind = match error {
            EngineError::Request(_) => ErrorKind::InvalidOption,
            EngineError::Model { .. } | EngineError::Graph(_) => ErrorKind::Model,
            EngineError::Unavailable(_) => ErrorKind::Device,
            _ => ErrorKind::Compute,
        };
        let is_out_of_memory = matches!(error, EngineError::OutOfMemory(_));
        Self { is_out_of_memory, ..Self::new(kind, error) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
