//! Opens and surveys the GPUs of either vendor.

use latimer_backend_hip::{self as hip, CardReport, LibraryReport, Settings, Survey, Vendor};
use latimer_engine_core::backend::{self, Backend};

use crate::doctor::{Driver, Gpu, Library};
use crate::{
    Blas, ComputeType, Convolution, Device, Error, ErrorKind, Graphs, LoadOptions, Result,
};

/// Sets [`LoadOptions::graphs`] for programs that have no flag for it.
const GRAPHS: &str = "LATIMER_GRAPHS";

pub(super) use hip::prepare_process;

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
    let replicas = options.device_indices.iter().filter(|&&named| Some(named) == index).count();
    let (max_memory, shared) = (options.max_memory, replicas > 1);
    let settings = Settings {
        index,
        blas,
        convolution,
        max_memory,
        shared,
        graphs: graphs(options.graphs)?,
        has_fallback: options.may_fall_back(),
        ..Settings::new(compute_type)
    };
    hip::open(vendor(device), &settings).map_err(Error::from)
}

fn graphs(chosen: Graphs) -> Result<hip::Graphs> {
    let variable = std::env::var(GRAPHS).ok().filter(|name| !name.is_empty());
    let invalid = |error| Error::new(ErrorKind::InvalidOption, format!("{GRAPHS}: {error}"));
    let chosen = match variable {
        Some(name) if chosen == Graphs::Auto => name.parse().map_err(invalid)?,
        _ => chosen,
    };
    Ok(match chosen {
        Graphs::Auto => hip::Graphs::Auto,
        Graphs::On => hip::Graphs::On,
        Graphs::Off => hip::Graphs::Off,
    })
}

pub(super) fn survey(device: Device) -> Driver {
    let Survey { cards, libraries, problem } = hip::survey(vendor(device));
    let gpus = cards.into_iter().enumerate().map(|(index, card)| {
        let CardReport { name, architecture, memory, integrated, kernels, problem, .. } = card;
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
            compute_units: card.compute_units,
            slower_than_cpu: card.slower_than_cpu,
            compute_types,
            kernels,
            vendor_blas: card.vendor_blas,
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
