//! From a dictionary to a struct of options, through the setters that its keys name.

use std::str::FromStr;

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::exception;

/// Options that can be set by name.
pub(crate) trait Named: Default {
    const NAMES: &[&str];

    /// `name` is one of those. Unless the setter takes `None`, that leaves the default.
    fn set(self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Self>;
}

/// Implements `Named`, from each setter's name, the type that Python gives, and any conversion.
macro_rules! named {
    ($options:ty { $($name:ident: $given:ty $(=> $convert:expr)?),+ $(,)? }) => {
        impl $crate::options::Named for $options {
            const NAMES: &[&str] = &[$(stringify!($name)),+];

            fn set(self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Self> {
                match name {
                    $(stringify!($name) => match value.extract::<$given>() {
                        Ok(given) => {
                            $(let given = $convert(given)?;)?
                            Ok(self.$name(given))
                        }
                        Err(_) if value.is_none() => Ok(self),
                        Err(error) => Err(error),
                    },)+
                    _ => unreachable!("the caller has checked the name"),
                }
            }
        }
    };
}

pub(crate) use named;

pub(crate) fn read<T: Named>(given: &Bound<'_, PyDict>) -> PyResult<T> {
    let py = given.py();
    given.iter().try_fold(T::default(), |options, (name, value)| {
        let name: String = name.extract()?;
        if !T::NAMES.contains(&name.as_str()) {
            let message =
                format!("there is no option {name:?}; choose from {}", T::NAMES.join(", "));
            return Err(PyTypeError::new_err(message));
        }
        options.set(&name, &value).map_err(|error| {
            if error.is_instance_of::<PyOverflowError>(py) {
                PyValueError::new_err(format!("{name} is out of range: {value:?}"))
            } else if error.is_instance_of::<PyTypeError>(py) {
                PyTypeError::new_err(format!("{name}: {}", error.value(py)))
            } else {
                error
            }
        })
    })
}

/// The variant that `name` stands for.
pub(crate) fn parsed<T: FromStr<Err = latimer::Error>>(name: String) -> PyResult<T> {
    name.parse().map_err(exception)
}
