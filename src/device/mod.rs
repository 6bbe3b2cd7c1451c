//! Chooses and opens a backend. This is the only place that names one.

mod choices;
#[cfg(feature = "cpu")]
mod cpu;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod gpu;
mod replicas;

use latimer_engine_core::backend::Backend;

pub(crate) use choices::PrecisionHints;
pub use choices::{Blas, ComputeType, Convolution, CpuGemm, Device, Graphs};
pub(crate) use replicas::{HasEngine, Replicas, describe_device};

use crate::doctor::{Driver, Processor};
use crate::{Error, ErrorKind, LoadOptions, Result};

/// In the order that [`Device::Auto`] tries them.
const GPUS: [Device; 2] = [Device::Cuda, Device::Hip];

/// Sets `GPU_MAX_HW_QUEUES` to 1 if it is unset, so that a Radeon that replays graphs can still idle.
/// Under a limit on address space, it also keeps glibc's allocator from taking most of that.
///
/// Call it first in `main`: outside Windows it does nothing once a second thread exists. A program
/// that does not call it gets the same results, but may launch each kernel directly.
pub fn prepare_process() {
    #[cfg(feature = "cpu")]
    cpu::prepare_process();
    #[cfg(any(feature = "cuda", feature = "hip"))]
    gpu::prepare_process();
}

/// Gives the heap's free pages back to the system, which glibc does not do by itself. A server can
/// call it when it has been idle. It does nothing with other allocators, or without the `cpu` feature.
pub fn trim_heap() {
    #[cfg(feature = "cpu")]
    cpu::trim_heap();
}

/// Opens a backend for each of the indices in `options`, and gives them to `load`. With
/// [`Device::Auto`] or [`Device::Gpu`], the next device is tried if either step fails on a GPU.
pub(crate) fn open<T>(
    options: &LoadOptions,
    model: Option<PrecisionHints>,
    load: impl Fn(Device, Vec<Box<dyn Backend>>) -> Result<T>,
) -> Result<T> {
    let on = |device| load(device, open_each(device, options, model)?);
    match options.device {
        Device::Auto if options.needs_cpu() => return on(Device::Cpu),
        Device::Auto | Device::Gpu => {}
        device => return on(device),
    }
    let tries_next = |reason: &Error| match reason.kind() {
        ErrorKind::Compute => options.may_fall_back(),
        kind => kind == ErrorKind::Device,
    };
    let mut reasons = Vec::new();
    for device in GPUS {
        match on(device) {
            Err(reason) if tries_next(&reason) => reasons.push((device, reason)),
            loaded => return loaded,
        }
    }
    if !options.may_fall_back() {
        let mut reasons = Vec::from_iter(reasons.iter().map(|(_, reason)| reason.to_string()));
        let on_cpu = options.cpu_compute_type.unwrap_or(options.compute_type);
        if options.device == Device::Auto && ComputeType::OF_GPU_ALONE.contains(&on_cpu) {
            reasons.push(format!("the CPU lacks the compute type {on_cpu}"));
        }
        return Err(unavailable(&format!("no GPU can be used: {}", reasons.join("; and "))));
    }
    for (device, reason) in reasons {
        let has_fast_gpu = || gpu::survey(device).gpus.iter().any(|gpu| !gpu.slower_than_cpu);
        if !options.compute_type.needs_cpu() && has_fast_gpu() {
            tracing::warn!("a GPU is present, but the CPU is used: {reason}");
        } else {
            tracing::debug!("{device} is not used: {reason}");
        }
    }
    on(Device::Cpu)
}

fn open_each(
    device: Device,
    options: &LoadOptions,
    model: Option<PrecisionHints>,
) -> Result<Vec<Box<dyn Backend>>> {
    let on_cpu = options.cpu_compute_type.filter(|_| device == Device::Cpu);
    let compute_type =
        on_cpu.unwrap_or(options.compute_type).resolve(device, model.unwrap_or_default());
    let open = |index| match (device, index) {
        (Device::Cpu, Some(index @ 1..)) => {
            Err(unavailable(&format!("there is no CPU with index {index}")))
        }
        (Device::Cpu, _) => cpu::open(options, compute_type),
        _ if options.needs_cpu() => {
            Err(Error::new(ErrorKind::InvalidOption, "MKL and oneDNN run on the CPU, not on a GPU"))
        }
        _ => gpu::open(device, index, options, compute_type),
    };
    match &options.device_indices[..] {
        [] => Ok(vec![open(None)?]),
        indices => indices.iter().map(|&index| open(Some(index))).collect(),
    }
}

/// The processor, and what there is of each vendor's GPUs and libraries.
pub(crate) fn survey_all() -> (Processor, Vec<Driver>) {
    (Processor::new(cpu::instruction_sets()), GPUS.into_iter().rev().map(gpu::survey).collect())
}

fn unavailable(message: &str) -> Error {
    Error::new(ErrorKind::Device, message)
}

#[cfg(not(feature = "cpu"))]
mod cpu {
    use latimer_engine_core::backend::{Backend, ComputeType};

    pub(super) fn open(_: &crate::LoadOptions, _: ComputeType) -> crate::Result<Box<dyn Backend>> {
        Err(super::unavailable("this build has no CPU backend; enable the feature `cpu`"))
    }

    pub(super) fn instruction_sets() -> Vec<String> {
        Vec::new()
    }
}

#[cfg(not(any(feature = "cuda", feature = "hip")))]
mod gpu {
    use latimer_engine_core::backend::{Backend, ComputeType};

    use crate::doctor::Driver;
    use crate::{Device, LoadOptions, Result};

    pub(super) fn open(
        device: Device,
        _: Option<usize>,
        _: &LoadOptions,
        _: ComputeType,
    ) -> Result<Box<dyn Backend>> {
        Err(super::unavailable(&lack(device)))
    }

    pub(super) fn survey(device: Device) -> Driver {
        Driver { device, gpus: Vec::new(), libraries: Vec::new(), problem: Some(lack(device)) }
    }

    fn lack(device: Device) -> String {
        format!("this build has no GPU backend; enable the feature `{device}`")
    }
}
