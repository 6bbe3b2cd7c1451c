//! The instruction sets that kernels exist for, and which of them this processor has.

use std::fmt;

use latimer_engine_core::{Error, Result};

use crate::kernels::Kernels;
use crate::simd;

/// Defines [`InstructionSet`] from each one's name and proof, slowest first.
macro_rules! sets {
    ($($(#[doc = $doc:literal])+ $(#[cfg($condition:meta)])? $set:ident = $name:literal, $proof:expr;)+) => {
        /// A family of kernels.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum InstructionSet {
            $($(#[doc = $doc])+ $(#[cfg($condition)])? $set,)+
        }

        impl InstructionSet {
            /// Every set of this architecture, slowest first, whether or not the processor has it.
            pub const ALL: &[Self] = &[$($(#[cfg($condition)])? Self::$set,)+];

            /// The set's kernels, if the processor has it.
            pub(crate) fn kernels(self) -> Result<Kernels> {
                let kernels = match self {
                    $($(#[cfg($condition)])? Self::$set => $proof.map(Kernels::new),)+
                };
                kernels.ok_or_else(|| Error::Unavailable(format!("this processor lacks {self}")))
            }
        }

        impl fmt::Display for InstructionSet {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $($(#[cfg($condition)])? Self::$set => $name,)+
                })
            }
        }
    };
}

sets! {
    /// Plain Rust, vectorised by the compiler for whatever every processor of the target has.
    Portable = "portable", Some(simd::Portable);
    /// AVX2 with FMA and F16C.
    #[cfg(target_arch = "x86_64")]
    Avx2 = "avx2", simd::Avx2::<false>::detect();
    /// AVX2 with an 8-bit dot product.
    #[cfg(target_arch = "x86_64")]
    AvxVnni = "avx-vnni", simd::Avx2::<true>::detect();
    /// AVX-512 F, BW, DQ and VL.
    #[cfg(target_arch = "x86_64")]
    Avx512 = "avx512", simd::Avx512::<false>::detect();
    /// AVX-512 with its 8-bit dot product.
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni = "avx512-vnni", simd::Avx512::<true>::detect();
    /// Arm's vector instructions, as on a Raspberry Pi 4.
    #[cfg(target_arch = "aarch64")]
    Neon = "neon", simd::Neon::<false>::detect();
    /// NEON with its 8-bit dot product, as on a Raspberry Pi 5.
    #[cfg(target_arch = "aarch64")]
    NeonDot = "neon-dot", simd::Neon::<true>::detect();
}

impl InstructionSet {
    /// The fastest set that this processor has.
    pub fn best() -> Self {
        Self::ALL.iter().copied().rfind(|set| set.is_available()).unwrap_or(Self::Portable)
    }

    /// Whether this processor has the set.
    pub fn is_available(self) -> bool {
        self.kernels().is_ok()
    }
}
