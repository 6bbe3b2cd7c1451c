//! The kernels that `cargo xtask build` compiled ahead.

use crate::precision::Precision;

/// The kernels of one architecture: code objects for AMD's, and PTX for NVIDIA's.
pub(super) struct Embedded {
    /// Such as `gfx1100` or `sm_80`.
    pub architecture: &'static str,
    pub float32: &'static [u8],
    pub float16: &'static [u8],
    pub bfloat16: &'static [u8],
}

pub(super) static EMBEDDED: &[Embedded] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

impl Embedded {
    pub(super) fn code(&self, precision: Precision) -> &'static [u8] {
        match precision {
            Precision::F32 => self.float32,
            Precision::F16 => self.float16,
            Precision::Bf16 => self.bfloat16,
        }
    }
}
