//! Single-precision numbers, to and from NumPy's buffers.

use latimer::ndarray::Array2;
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

/// Comes from any buffer of `float32`, in C's order, and becomes a `bytearray`.
pub(crate) struct Floats(pub Vec<f32>);

impl Floats {
    /// A matrix's values, and the number of its rows.
    pub(crate) fn of_matrix(matrix: Array2<f32>) -> (Self, usize) {
        (Self(matrix.iter().copied().collect()), matrix.nrows())
    }
}

impl FromPyObject<'_, '_> for Floats {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        // An empty array's address need not be aligned.
        if object.len()? == 0 {
            return Ok(Self(Vec::new()));
        }
        PyBuffer::get(&object)?.to_vec(object.py()).map(Self)
    }
}

impl<'py> IntoPyObject<'py> for Floats {
    type Target = PyByteArray;
    type Output = Bound<'py, PyByteArray>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        PyByteArray::new_with(py, size_of_val(&self.0[..]), |bytes| {
            let places = bytes.as_chunks_mut().0.iter_mut();
            places.zip(&self.0).for_each(|(place, number)| *place = number.to_ne_bytes());
            Ok(())
        })
    }
}
