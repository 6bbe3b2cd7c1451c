//! Opens and surveys the cards of either vendor.

use latimer_backend_hip::{self as hip, CardReport, LibraryReport, Settings, Survey, Vendor};
use latimer_engine_core::backend::{self, Backend};

use crate::doctor::{Driver, Gpu, Library};
use crate::{Blas, ComputeType, Convolution, Device, Error, LoadOptions, Result};

pub(super) fn open(
    device: Device,
    index: Option<usize>,
    options: &LoadOptions,
    compute_type: backend::ComputeType,
) -> Result<Box<dyn Backend>> {
    let blas = match options.blas {
        Blas::Auto => hip::Blas::Auto,
        Blas::Vendor => hip::Blas::Vendor,
        Blas::Builtin => hip::Blas::Builtin,
    };
    let convolution = match options.convolution {
        Convolution::Builtin => hip::Convolution::Builtin,
        Convolution::Miopen => hip::Convolution::Miopen,
    };
    let namings = options.device_indices.iter().filter(|&&named| Some(named) == index).count();
    let (max_memory, shared) = (options.max_memory, namings > 1);
    let settings = Settings { index, compute_type, blas, convolution, max_memory, shared };
    hip::open(vendor(device), &settings).map_err(Error::engine)
}

pub(super) fn survey(device: Device) -> Driver {
    let Survey { cards, libraries, problem } = hip::survey(vendor(device));
    let gpus = cards.into_iter().enumerate().map(|(index, card)| {
        let CardReport { name, architecture, memory, integrated, kernels, vendor_blas, problem } =
            card;
        let compute_types = match problem {
            None => [&ComputeType::OF_GPU_ALONE[..], &[ComputeType::Float32]].concat(),
            Some(_) => Vec::new(),
        };
        Gpu {
            index,
            name,
            architecture,
            memory,
            integrated,
            compute_types,
            kernels,
            vendor_blas,
            problem,
        }
    });
    let libraries = libraries.into_iter().map(|library| {
        let LibraryReport { name, found, version, file_names, searched, remedy } = library;
        let found = found.map(|path| path.display().to_string());
        Library { name: name.into(), found, version, file_names, searched, remedy }
    });
    Driver { device, gpus: gpus.collect(), libraries: libraries.collect(), problem }
}

fn vendor(device: Device) -> Vendor {
    if device == Device::Hip { Vendor::Amd } else { Vendor::Nvidia }
}
