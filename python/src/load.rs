//! Loading and converting models. Their streams yield each step of a download, as a file's name, the
//! bytes that have arrived and its size.

use std::path::PathBuf;

use latimer::{ConvertOptions, Download, LoadOptions};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::options::{named, parsed};
use crate::stream::{Producer, Stream};

named!(LoadOptions {
    device: String => parsed,
    device_indices: Vec<usize>,
    compute_type: String => parsed,
    cpu_compute_type: String => parsed,
    graphs: String => parsed,
    threads: usize,
    blas: String => parsed,
    convolution: String => parsed,
    max_memory: usize,
    cache_dir: PathBuf,
    speaker_model: PathBuf,
    local_files_only: bool,
});

/// Declares the class for one of the crate's models, with `methods` besides `load`.
macro_rules! model {
    ($(#[$doc:meta])+ $name:ident { $($methods:tt)* }) => {
        $(#[$doc])+
        #[pyclass(frozen, module = "latimer._native")]
        pub(crate) struct $name($crate::resident::Resident<latimer::$name>);

        #[pymethods]
        impl $name {
            /// The last item is the model, its device, that device's name and the compute type.
            #[staticmethod]
            fn load(
                model: std::path::PathBuf,
                options: &Bound<'_, pyo3::types::PyDict>,
            ) -> PyResult<$crate::stream::Stream> {
                $crate::load::start(options, move |options, producer| {
                    let model = latimer::$name::load_with(model, &options)?;
                    let (device, compute_type) = (model.device(), model.compute_type());
                    let name = model.device_name().to_owned();
                    let model = Self($crate::resident::Resident::new(model));
                    producer.send((model, device.to_string(), name, compute_type.to_string()));
                    Ok(())
                })
            }

            $($methods)*
        }
    };
}

pub(crate) use model;

pub(crate) fn start(
    options: &Bound<'_, PyDict>,
    load: impl FnOnce(LoadOptions, &Producer) -> latimer::Result<()> + Send + 'static,
) -> PyResult<Stream> {
    crate::log::collect();
    let options: LoadOptions = crate::options::read(options)?;
    Stream::start(move |producer| load(options.on_download(reporter(producer)), producer))
}

/// Writes `model` in CTranslate2's format.
#[pyfunction]
pub(crate) fn convert(
    model: PathBuf,
    output: PathBuf,
    quantization: Option<&str>,
) -> PyResult<Stream> {
    crate::log::collect();
    let mut options = ConvertOptions::default();
    if let Some(name) = quantization {
        let unknown = |error| PyValueError::new_err(format!("{error}"));
        options = options.quantization(name.parse().map_err(unknown)?);
    }
    Stream::start(move |producer| {
        latimer::convert(model, output, &options.on_download(reporter(producer)))
    })
}

fn reporter(producer: &Producer) -> impl Fn(Download<'_>) + use<> {
    let producer = producer.clone();
    move |download| producer.send((download.file.to_owned(), download.done, download.total))
}
