//! From CTranslate2's flags for devices and precision to loaded models.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use latimer::{ComputeType, Device, LoadOptions, Translator};

use crate::model::download_bar;
use crate::terminal;

#[derive(Args)]
#[command(rename_all = "snake_case", next_help_heading = "Device")]
pub(crate) struct DeviceFlags {
    /// Batches to run at a time
    #[arg(long, default_value = "1")]
    inter_threads: NonZeroUsize,
    /// CPU threads for each of those; 0 to share all processors
    #[arg(long, default_value_t = 0)]
    intra_threads: usize,
    /// Where to run; cuda is any GPU
    #[arg(long, value_enum, default_value_t = DeviceName::Cpu, ignore_case = true)]
    device: DeviceName,
    /// The GPUs to spread the lines over, with commas between them [default: the first discrete GPU]
    #[arg(long, value_delimiter = ',')]
    device_index: Vec<usize>,
    /// Keep the threads on the cores from this one on; -1 for any core
    #[arg(long, default_value_t = -1, value_parser = clap::value_parser!(i32).range(-1..))]
    cpu_core_offset: i32,
}

#[derive(Args)]
#[command(rename_all = "snake_case", next_help_heading = "Model")]
pub(crate) struct ModelFlags {
    /// A CTranslate2 or Hugging Face directory, or a hub id
    #[arg(long)]
    model: PathBuf,
    /// The precision; default is that of the weights
    #[arg(long, value_enum, default_value_t = Precision::Default)]
    compute_type: Precision,
    /// The precision on a GPU, in place of compute_type
    #[arg(long, value_enum, hide_possible_values = true)]
    cuda_compute_type: Option<Precision>,
    /// The precision on a CPU, in place of compute_type
    #[arg(long, value_enum, hide_possible_values = true)]
    cpu_compute_type: Option<Precision>,
}

#[derive(Clone, Copy, ValueEnum)]
enum DeviceName {
    Cpu,
    Cuda,
    Auto,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Precision {
    Default,
    Auto,
    #[value(alias = "float")]
    Float32,
    Float16,
    Bfloat16,
    Int16,
    Int8,
    Int8Float32,
    Int8Float16,
    Int8Bfloat16,
}

impl Precision {
    /// The nearest type that `device` has, and whether it is this very one.
    fn on(self, device: Device) -> (ComputeType, bool) {
        match (self, device) {
            (Self::Default, _) => (ComputeType::Stored, true),
            (Self::Auto, _) => (ComputeType::Auto, true),
            (Self::Float32, _) => (ComputeType::Float32, true),
            (Self::Int8 | Self::Int8Float32, Device::Cpu) => (ComputeType::Int8, true),
            (Self::Int8Float16 | Self::Int8Bfloat16, Device::Cpu) => (ComputeType::Int8, false),
            (Self::Int16, Device::Cpu) => (ComputeType::Int16, true),
            (Self::Float16 | Self::Bfloat16, Device::Cpu) => (ComputeType::Float32, false),
            (Self::Float16, _) => (ComputeType::Float16, true),
            (Self::Bfloat16, _) => (ComputeType::Bfloat16, true),
            (Self::Int8Float16, _) => (ComputeType::Int8Float16, true),
            (Self::Int8Bfloat16, _) => (ComputeType::Int8Bfloat16, true),
            // Models run in this because they need more range than `float16` has.
            (Self::Int8Float32, _) => (ComputeType::Float32, false),
            (Self::Int16 | Self::Int8, _) => (ComputeType::Auto, false),
        }
    }
}

impl DeviceFlags {
    pub(crate) fn inter_threads(&self) -> usize {
        self.inter_threads.get()
    }

    /// The batches that run at a time, on all devices.
    pub(crate) fn batches(&self) -> usize {
        self.inter_threads().saturating_mul(self.device_index.len().max(1))
    }

    pub(crate) fn load(&self, flags: &ModelFlags) -> Result<Translator> {
        let threads = self.intra_threads.saturating_mul(self.inter_threads());
        if let Ok(first) = usize::try_from(self.cpu_core_offset) {
            pin_to_cores(first, threads)?;
        }
        let options = LoadOptions::default()
            .device_indices(self.device_index.iter().copied())
            .threads(threads)
            .on_download(download_bar());
        let device = match self.device {
            DeviceName::Cpu => Device::Cpu,
            DeviceName::Cuda => Device::Gpu,
            DeviceName::Auto => Device::Auto,
        };
        flags.load(options.device(device))
    }
}

impl ModelFlags {
    fn precision(&self, device: Device) -> Precision {
        let specific =
            if device == Device::Cpu { self.cpu_compute_type } else { self.cuda_compute_type };
        specific.unwrap_or(self.compute_type)
    }

    fn load(&self, options: LoadOptions) -> Result<Translator> {
        let [on_gpu, on_cpu] = [Device::Gpu, Device::Cpu].map(|it| self.precision(it).on(it).0);
        let options = options.compute_type(on_gpu).cpu_compute_type(on_cpu);
        let translator = Translator::load_with(&self.model, &options)?;
        let device = translator.device();
        let precision = self.precision(device);
        let (_, exact) = precision.on(device);
        if let (false, Some(name)) = (exact, precision.to_possible_value()) {
            let (name, used) = (name.get_name(), translator.compute_type());
            terminal::warn(format_args!(
                "the device {device} lacks the compute type {name}; using {used}"
            ));
        }
        Ok(translator)
    }
}

/// Pins this thread, and those that it starts, to `count` cores from `first` on, or to all
/// from there if `count` is zero.
#[cfg(target_os = "linux")]
fn pin_to_cores(first: usize, count: usize) -> Result<()> {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

    let (allowed, mut chosen) = (sched_getaffinity(None)?, CpuSet::new());
    let cores = (first..CpuSet::MAX_CPU).take(if count == 0 { usize::MAX } else { count });
    cores.filter(|&core| allowed.is_set(core)).for_each(|core| chosen.set(core));
    anyhow::ensure!(
        chosen.count() as usize >= count.max(1),
        "--cpu_core_offset {first} leaves too few cores that this process may use"
    );
    Ok(sched_setaffinity(None, &chosen)?)
}

#[cfg(not(target_os = "linux"))]
fn pin_to_cores(_: usize, _: usize) -> Result<()> {
    anyhow::bail!("--cpu_core_offset works on Linux only")
}
