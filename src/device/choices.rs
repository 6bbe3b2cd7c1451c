//! What a caller can choose about where and how a model runs.

use latimer_engine_core::backend;
use latimer_engine_core::tensor::Element;

use crate::names::named;

/// Where a model runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// A GPU if there is one that has the compute type, passes its check and has room for the model,
    /// and otherwise the CPU. An integrated Radeon with fewer than 8 compute units is passed over.
    #[default]
    Auto,
    /// The processor.
    Cpu,
    /// An AMD GPU.
    Hip,
    /// An NVIDIA GPU.
    Cuda,
    /// A GPU of either vendor. Unlike [`Auto`](Self::Auto), it never falls back to the CPU.
    Gpu,
}

named!(Device, "device", { Auto => "auto", Cpu => "cpu", Hip => "hip", Cuda => "cuda", Gpu => "gpu" });

/// The precision that a model runs in, whatever its weights are stored in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ComputeType {
    /// On a CPU, [`Int8`](Self::Int8), except that an encoder or a wav2vec2 with floating-point
    /// weights gets [`Int16`](Self::Int16), or on Arm [`Float32`](Self::Float32). On a GPU, [`Float16`](Self::Float16), except for
    /// models that may overflow it: T5 gets `Float32`, and a generator [`Bfloat16`](Self::Bfloat16).
    #[default]
    Auto,
    /// The type that the weights are stored in if the device has it, and otherwise the nearest
    /// wider one. This is CTranslate2's default.
    Stored,
    /// Single precision, on any device.
    Float32,
    /// Half precision with single-precision sums, on a GPU.
    Float16,
    /// Linear layers in 8-bit integers, on a CPU.
    Int8,
    /// Like [`Float16`](Self::Float16), with the range of single precision and fewer digits.
    Bfloat16,
    /// [`Float16`](Self::Float16), with the weights of linear layers in 8-bit integers.
    Int8Float16,
    /// [`Bfloat16`](Self::Bfloat16), with the weights of linear layers in 8-bit integers.
    Int8Bfloat16,
    /// Linear layers in 16-bit integers, on a CPU. It is nearly exact, and on x86 quicker than
    /// [`Float32`](Self::Float32).
    Int16,
    /// The weights of linear layers in 4 bits, except for embeddings and logits. On a CPU all else is
    /// as in [`Int8`](Self::Int8). On a GPU it stands for one of the next two, as suits the model.
    Int4,
    /// [`Int8Float16`](Self::Int8Float16), with the weights of [`Int4`](Self::Int4).
    Int4Float16,
    /// [`Int8Bfloat16`](Self::Int8Bfloat16), with the weights of [`Int4`](Self::Int4).
    Int4Bfloat16,
}

named!(ComputeType, "compute type", { Auto => "auto", Stored => "stored", Float32 => "float32", Float16 => "float16", Int8 => "int8", Bfloat16 => "bfloat16", Int8Float16 => "int8_float16", Int8Bfloat16 => "int8_bfloat16", Int16 => "int16", Int4 => "int4", Int4Float16 => "int4_float16", Int4Bfloat16 => "int4_bfloat16" });

/// What [`ComputeType::Auto`] and [`ComputeType::Stored`] need to know about a model.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PrecisionHints {
    /// The type that its matrices are stored in.
    pub stored: Option<Element>,
    /// Whether they are in 4-bit groups, whose scales have that type.
    pub is_in_4_bits: bool,
    /// Whether its activations are known to exceed the range of float16.
    pub overflows_float16: bool,
    /// Whether bfloat16 is precise enough. It then runs in that if it was trained in it, or overflows.
    pub suits_bfloat16: bool,
    /// Whether int8 costs too much accuracy to be its default.
    pub avoids_int8: bool,
}

impl ComputeType {
    /// Those that a CPU has, but for `Float32`.
    pub(crate) const OF_CPU: [Self; 3] = [Self::Int4, Self::Int8, Self::Int16];
    /// Those that a GPU has and a CPU lacks.
    pub(crate) const OF_GPU_ALONE: [Self; 6] = [
        Self::Float16,
        Self::Bfloat16,
        Self::Int8Float16,
        Self::Int8Bfloat16,
        Self::Int4Float16,
        Self::Int4Bfloat16,
    ];

    /// Whether a CPU has it and a GPU lacks it.
    pub fn needs_cpu(self) -> bool {
        matches!(self, Self::Int8 | Self::Int16)
    }

    pub(super) fn resolve(self, device: Device, model: PrecisionHints) -> backend::ComputeType {
        use backend::ComputeType::{Bfloat16, Float16, Float32, Int8, Int8Float16, Int16};

        let PrecisionHints { stored, overflows_float16, suits_bfloat16, avoids_int8, .. } = model;
        match self {
            Self::Auto | Self::Stored if model.is_in_4_bits => Self::Int4.resolve(device, model),
            Self::Auto | Self::Stored => match (self, stored, device) {
                (Self::Auto, _, Device::Cpu) if !avoids_int8 => Int8,
                (_, Some(Element::I8), Device::Cpu) => Int8,
                (Self::Auto, _, Device::Cpu) if cfg!(target_arch = "x86_64") => Int16,
                (Self::Stored, Some(Element::I16), Device::Cpu) => Int16,
                (_, _, Device::Cpu) => Float32,
                (Self::Stored, Some(Element::Bf16), _) => Bfloat16,
                (Self::Auto, Some(Element::Bf16), _) if suits_bfloat16 => Bfloat16,
                (Self::Auto, ..) if suits_bfloat16 && overflows_float16 => Bfloat16,
                _ if overflows_float16 => Float32,
                (Self::Stored, Some(Element::I8), _) => Int8Float16,
                (Self::Auto, ..) | (_, Some(Element::F16), _) => Float16,
                _ => Float32,
            },
            Self::Float32 => backend::ComputeType::Float32,
            Self::Float16 => backend::ComputeType::Float16,
            Self::Int16 => Int16,
            Self::Int8 => backend::ComputeType::Int8,
            Self::Int4 if device == Device::Cpu => backend::ComputeType::Int4,
            Self::Int4
                if Self::Auto.resolve(device, PrecisionHints { is_in_4_bits: false, ..model })
                    == Float16 =>
            {
                backend::ComputeType::Int4Float16
            }
            Self::Int4Float16 => backend::ComputeType::Int4Float16,
            Self::Int4 | Self::Int4Bfloat16 => backend::ComputeType::Int4Bfloat16,
            Self::Bfloat16 => backend::ComputeType::Bfloat16,
            Self::Int8Float16 => backend::ComputeType::Int8Float16,
            Self::Int8Bfloat16 => backend::ComputeType::Int8Bfloat16,
        }
    }

    pub(crate) fn of(backend: backend::ComputeType) -> Self {
        match backend {
            backend::ComputeType::Float32 => Self::Float32,
            backend::ComputeType::Float16 => Self::Float16,
            backend::ComputeType::Int16 => Self::Int16,
            backend::ComputeType::Int8 => Self::Int8,
            backend::ComputeType::Int4 => Self::Int4,
            backend::ComputeType::Int4Float16 => Self::Int4Float16,
            backend::ComputeType::Int4Bfloat16 => Self::Int4Bfloat16,
            backend::ComputeType::Bfloat16 => Self::Bfloat16,
            backend::ComputeType::Int8Float16 => Self::Int8Float16,
            backend::ComputeType::Int8Bfloat16 => Self::Int8Bfloat16,
        }
    }
}

/// What runs a GPU's large matmuls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Blas {
    /// The vendor's library if it is installed and supports the GPU, and otherwise Latimer's kernels.
    #[default]
    Auto,
    /// hipBLAS or cuBLAS. It is an error if that cannot be used.
    Vendor,
    /// Latimer's kernels.
    Builtin,
}

named!(Blas, "BLAS", { Auto => "auto", Vendor => "vendor", Builtin => "builtin" });

/// Whether a GPU's decoding steps are captured as graphs and replayed, which saves the host the
/// time of launching each kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Graphs {
    /// As `LATIMER_GRAPHS` says. Without that: on NVIDIA GPUs, and on an AMD GPU whose runtime
    /// has no known fault and passes a check.
    #[default]
    Auto,
    /// On any GPU.
    On,
    /// Never.
    Off,
}

named!(Graphs, "graph capture mode", { Auto => "auto", On => "on", Off => "off" });

/// What runs a GPU's convolutions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Convolution {
    /// Latimer's matmul kernels.
    #[default]
    Builtin,
    /// MIOpen, on an AMD GPU. Its first call can take many seconds.
    Miopen,
}

named!(Convolution, "convolution", { Builtin => "builtin", Miopen => "miopen" });

/// What runs the CPU's large matmuls. Latimer's kernels always run the small ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CpuGemm {
    /// The one that has been measured to be fastest, of those in this build.
    #[default]
    Auto,
    /// Latimer's kernels.
    Builtin,
    /// Intel's oneMKL. It is an error without the feature `mkl`.
    Mkl,
    /// oneDNN, which also runs convolutions. It is an error without the feature `onednn`.
    OneDnn,
}

named!(CpuGemm, "GEMM library", {
    Auto => "auto", Builtin => "builtin", Mkl => "mkl", OneDnn => "onednn",
});
