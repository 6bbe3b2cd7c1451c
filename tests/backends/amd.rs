//! AMD cards that stand-ins for ROCm's libraries present. See `backend-hip/stand-ins`.

use std::fmt;

use latimer_backend_hip::{Blas, Convolution, Graphs, Settings, Vendor};
use latimer_engine_core::Result;
use latimer_engine_core::backend::{Backend, ComputeType};
use latimer_stand_ins::{Journal, Machine, Rocm, Site};

/// The multiply-adds in a launch of a rig that is `sliced`.
const SMALL_LAUNCH: usize = 1 << 20;

/// A card, a release of ROCm, and who runs large products and convolutions.
#[derive(Clone, Copy)]
pub(crate) struct Rig {
    architecture: &'static str,
    rocm: Rocm,
    /// hipBLAS and MIOpen, or else our own kernels.
    libraries: bool,
    /// Whether the conformance suite goes on to its last cases, those of selection. They take most
    /// of its time, and their kernel differs between cards only in the width of a wave.
    pub whole_suite: bool,
    /// Whether launches are limited to so little work that most ops take several.
    sliced: bool,
}

impl Rig {
    /// Each distinct build of the kernels, and the libraries in either release at either width.
    pub(crate) fn all() -> [(Self, ComputeType); 19] {
        use ComputeType::{Bfloat16, Float16, Float32, Int4Bfloat16, Int4Float16, Int8Bfloat16};
        let builtin = |architecture, rocm| Self {
            architecture,
            rocm,
            libraries: false,
            whole_suite: false,
            sliced: false,
        };
        let vendor = |architecture, rocm| Self { libraries: true, ..builtin(architecture, rocm) };
        let whole = |rig| Self { whole_suite: true, ..rig };
        [
            (builtin("gfx1031", Rocm::V6), Float16),
            (whole(builtin("gfx1100", Rocm::V7)), Float16),
            (builtin("gfx1201", Rocm::V7), Float16),
            (builtin("gfx942", Rocm::V6), Float16),
            (builtin("gfx950", Rocm::V7), Float16),
            (builtin("gfx1031", Rocm::V6), Bfloat16),
            (builtin("gfx1031", Rocm::V7), Float32),
            (whole(builtin("gfx942", Rocm::V7)), Float32),
            (vendor("gfx1100", Rocm::V6), Float32),
            (vendor("gfx942", Rocm::V7), Float16),
            (vendor("gfx942", Rocm::V7), Bfloat16),
            (builtin("gfx1100", Rocm::V7), Int8Bfloat16),
            (builtin("gfx1100", Rocm::V7), Int4Float16),
            (builtin("gfx942", Rocm::V7), Int4Bfloat16),
            (builtin("gfx1031", Rocm::V7), Int4Float16),
            (builtin("gfx906", Rocm::V6), Float16),
            (builtin("gfx1010", Rocm::V6), Float16),
            (builtin("gfx90a", Rocm::V7), Float16),
            (whole(Self { sliced: true, ..vendor("gfx1030", Rocm::V7) }), Float16),
        ]
    }

    pub(crate) fn site(self) -> Site {
        Site::new(self.rocm, Machine::with(&[self.architecture]))
    }

    /// Only in a process that runs in its site.
    pub(crate) fn open(self, compute_type: ComputeType) -> Result<Box<dyn Backend>> {
        let (blas, convolution) = match self.libraries {
            true => (Blas::Vendor, Convolution::Miopen),
            false => (Blas::Builtin, Convolution::Builtin),
        };
        let settings = Settings {
            blas,
            convolution,
            graphs: Graphs::On,
            takes_tiles_in_turn: true,
            launch_limit: self.sliced.then_some(SMALL_LAUNCH),
            ..Settings::new(compute_type)
        };
        latimer_backend_hip::open(Vendor::Amd, &settings)
    }

    /// Checks that this process has run all that the rig is there for.
    pub(crate) fn assert_covered(self, compute_type: ComputeType) {
        let journal = Journal::current();
        assert!(journal.ran("graph", 0));
        assert_eq!([journal.ran("hipBLAS", 0), journal.ran("MIOpen", 0)], [self.libraries; 2]);
        if self.sliced {
            return;
        }
        // Which of the kernels for few rows serve depends on the card and the compute type.
        let plain = journal.ran("gemv_5", 0);
        assert!(plain || self.architecture != "gfx1031" || compute_type.quantises_only_weights());
        let (quantised, is_int4) =
            (compute_type.quantises_only_weights(), compute_type.has_weights_in_int4());
        let replaced = |kernel: &str| match kernel {
            "gemv_1" | "gemv_2" | "gemv_4" | "gemv_5" | "gemv_8" => !plain,
            "gemm_split_8x16" | "gemm_split_lean" => plain,
            "unfold" => self.libraries,
            "finish_matmul" => !self.libraries,
            "dequantise" => !quantised,
            "gemm_tiles_128x256" if self.architecture == "gfx906" => true,
            _ if kernel.starts_with("gemm_tiles") => self.libraries,
            // Few cases have a matrix that stays in 8 bits.
            _ if kernel.starts_with("gemm_int8") => is_int4,
            _ => false,
        };
        let idle: Vec<_> = journal.idle_kernels(0).filter(|kernel| !replaced(kernel)).collect();
        assert!(idle.is_empty(), "{idle:?} never ran");
    }
}

impl fmt::Display for Rig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let products = if self.libraries { "vendor" } else { "builtin" };
        write!(f, "rocm{}::{}::{products}", self.rocm as u32, self.architecture)?;
        if self.sliced { f.write_str("::sliced") } else { Ok(()) }
    }
}
