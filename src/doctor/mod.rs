//! What this machine offers Latimer, and whether it computes correctly.
//!
//! Everything here can be serialised. Later releases may add fields.

mod self_test;

use serde::Serialize;

pub use self_test::{Case, SelfTest, self_test};

use crate::{ComputeType, Device, device};

/// The devices and libraries of this machine.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Machine {
    /// Latimer's version.
    pub version: String,
    /// The operating system, such as `linux` or `windows`.
    pub system: String,
    /// The CPU.
    pub cpu: Processor,
    /// One for each maker of GPUs.
    pub drivers: Vec<Driver>,
}

/// The CPU.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Processor {
    /// Such as `x86_64`.
    pub architecture: String,
    /// The threads that this process may run at once.
    pub threads: usize,
    /// The extensions that it has, of those that matter to inference.
    pub features: Vec<String>,
    /// The families of Latimer's kernels that it can run. The last is used.
    pub instruction_sets: Vec<String>,
    /// What it can compute in.
    pub compute_types: Vec<ComputeType>,
}

/// One maker's cards and libraries.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Driver {
    /// The device that selects them.
    pub device: Device,
    /// The cards that the driver reports.
    pub gpus: Vec<Gpu>,
    /// The runtime, and then the libraries that Latimer can use with it.
    pub libraries: Vec<Library>,
    /// Why there is no card to use, with the remedy.
    pub problem: Option<String>,
}

/// One card.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Gpu {
    /// What [`LoadOptions::device_index`](crate::LoadOptions::device_index) calls it.
    pub index: usize,
    /// What its maker calls it.
    pub name: String,
    /// Such as `gfx1100` or `sm_90`.
    pub architecture: String,
    /// Its memory in bytes.
    pub memory: u64,
    /// Whether it is part of the processor.
    pub integrated: bool,
    /// Its compute units, or on NVIDIA's cards its multiprocessors.
    pub compute_units: usize,
    /// Whether it is integrated, and so small that [`Device::Auto`] passes over it.
    pub slower_than_cpu: bool,
    /// What it can compute in.
    pub compute_types: Vec<ComputeType>,
    /// Where its kernels come from, for people.
    pub kernels: Option<String>,
    /// Whether its maker's BLAS is installed and supports it.
    pub vendor_blas: bool,
    /// Why it cannot be used, with the remedy.
    pub problem: Option<String>,
}

/// A library that is loaded at run time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Library {
    /// Such as `hipBLAS`.
    pub name: String,
    /// The file that was loaded, or only its name if the system found it.
    pub found: Option<String>,
    /// The version that it reports.
    pub version: Option<String>,
    /// If it was not found, the file names that were tried.
    pub file_names: Vec<String>,
    /// If it was not found, the places that they were tried in.
    pub searched: Vec<String>,
    /// If it cannot be used: what is lost, and how to get it.
    pub remedy: Option<String>,
}

impl Machine {
    /// Looks for every device and library. It loads the libraries that it finds, but opens no card.
    pub fn survey() -> Self {
        let (cpu, drivers) = device::survey_all();
        let (version, system) = (env!("CARGO_PKG_VERSION").into(), std::env::consts::OS.into());
        Self { version, system, cpu, drivers }
    }
}

impl Processor {
    pub(crate) fn new(instruction_sets: Vec<String>) -> Self {
        let compute_types = [&ComputeType::OF_CPU[..], &[ComputeType::Float32]].concat();
        Self {
            architecture: std::env::consts::ARCH.into(),
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            features: features(),
            compute_types: compute_types
                .into_iter()
                .filter(|_| !instruction_sets.is_empty())
                .collect(),
            instruction_sets,
        }
    }
}

fn features() -> Vec<String> {
    #[allow(unused_macros, reason = "some architectures have nothing to detect")]
    macro_rules! detect {
        ($detected:ident: $($name:tt)+) => { [$(($name, std::arch::$detected!($name))),+] };
    }
    #[cfg(target_arch = "x86_64")]
    let all = detect!(is_x86_feature_detected:
        "sse4.2" "avx" "avx2" "fma" "f16c" "avxvnni"
        "avx512f" "avx512bw" "avx512dq" "avx512vl" "avx512vnni" "avx512bf16");
    #[cfg(target_arch = "aarch64")]
    let all = detect!(is_aarch64_feature_detected: "neon" "fp16" "dotprod" "i8mm");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let all: [(&str, bool); 0] = [];
    all.into_iter().filter(|&(_, present)| present).map(|(name, _)| name.into()).collect()
}
