//! From a dictionary to a struct of options, through the setters that its keys name.

use std::str::FromStr;

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::exception;

/// Options that can be set by name.
pub(crate) trait Named: Default {
    fn names() -> Vec<&'static str>;

    /// `name` is one of those. Unless the setter takes `None`, that leaves the default.
    fn set(self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Self>;
}

/// Implements `Named`, from each setter's name, the type that Python gives, and any conversion.
/// The setters after a semicolon take a reference.
macro_rules! named {
    ($options:ty {
        $($name:ident: $given:ty $(=> $convert:expr)?),+ $(,)?
        $(; $($lent:ident: $list:ty),+ $(,)?)?
    }) => {
        impl $crate::options::Named for $options {
            fn names() -> Vec<&'static str> {
                vec![$(stringify!($name)),+ $($(, stringify!($lent))+)?]
            }

            fn set(self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Self> {
                use $crate::options::given;
                Ok(match name {
                    $(stringify!($name) => match given::<$given>(value)? {
                        Some(value) => {
                            $(let value = $convert(value)?;)?
                            self.$name(value)
                        }
                        None => self,
                    },)+
                    $($(stringify!($lent) => match given::<$list>(value)? {
                        Some(value) => self.$lent(&value),
                        None => self,
                    },)+)?
                    _ => unreachable!("the caller has checked the name"),
                })
            }
        }
    };
}

pub(crate) use named;

pub(crate) fn read<T: Named>(given: &Bound<'_, PyDict>) -> PyResult<T> {
    let py = given.py();
    given.iter().try_fold(T::default(), |options, (name, value)| {
        let name: String = name.extract()?;
        if !T::names().contains(&name.as_str()) {
            let message =
                format!("there is no option {name:?}; choose from {}", T::names().join(", "));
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

/// Nothing, if `value` is a `None` that `T` has no use for.
pub(crate) fn given<'py, T: FromPyObjectOwned<'py>>(
    value: &Bound<'py, PyAny>,
) -> PyResult<Option<T>> {
    match value.extract::<T>() {
        Err(_) if value.is_none() => Ok(None),
        other => other.map(Some).map_err(Into::into),
    }
}

/// The variant that `name` stands for.
pub(crate) fn parsed<T: FromStr<Err: Into<latimer::Error>>>(name: String) -> PyResult<T> {
    name.parse().map_err(|error: T::Err| exception(error.into()))
}
