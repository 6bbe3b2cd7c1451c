//! Latimer's errors as Python's built-in exceptions.

use latimer::{Error, ErrorKind};
use pyo3::PyErr;
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};

/// This needs no interpreter, so any thread may call it.
pub(crate) fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::InvalidOption | ErrorKind::Input => PyValueError::new_err(message),
        ErrorKind::Model | ErrorKind::Download => PyOSError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}
