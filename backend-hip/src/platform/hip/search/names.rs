//! What each of ROCm's libraries is called.

use super::Os;

/// The major versions of HIP that we can use, newest first. ROCm 7 to 10 all have HIP 7. For 8
/// only the names of the runtime and hipRTC are known, and the other libraries are taken to keep
/// theirs.
pub(crate) const MAJORS: [u32; 3] = [8, 7, 6];

/// One of the libraries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Runtime,
    Hiprtc,
    Hipblas,
    Miopen,
}

impl Part {
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Runtime => "HIP runtime",
            Self::Hiprtc => "hipRTC",
            Self::Hipblas => "hipBLAS",
            Self::Miopen => "MIOpen",
        }
    }

    /// The patterns of its file in one of the [`MAJORS`].
    pub(crate) fn files(self, os: Os, major: u32) -> &'static [&'static str] {
        match (self, os, major) {
            (Self::Runtime, Os::Linux, 6) => &["libamdhip64.so.6"],
            (Self::Runtime, Os::Linux, 7) => &["libamdhip64.so.7"],
            (Self::Runtime, Os::Linux, _) => &["libamdhip64.so.8"],
            (Self::Runtime, Os::Windows, 6) => &["amdhip64_6.dll"],
            (Self::Runtime, Os::Windows, 7) => &["amdhip64_7.dll"],
            (Self::Runtime, Os::Windows, _) => &["amdhip64_8.dll"],
            (Self::Hiprtc, Os::Linux, 6) => &["libhiprtc.so.6"],
            (Self::Hiprtc, Os::Linux, 7) => &["libhiprtc.so.7"],
            (Self::Hiprtc, Os::Linux, _) => &["libhiprtc.so.8"],
            (Self::Hiprtc, Os::Windows, 6) => &["hiprtc06*.dll"],
            (Self::Hiprtc, Os::Windows, 7) => &["hiprtc07*.dll"],
            (Self::Hiprtc, Os::Windows, _) => &["hiprtc08*.dll"],
            (Self::Hipblas, Os::Linux, 6) => &["libhipblas.so.2"],
            (Self::Hipblas, Os::Linux, _) => &["libhipblas.so.3"],
            (Self::Hipblas, Os::Windows, _) => &["hipblas.dll", "libhipblas.dll"],
            (Self::Miopen, Os::Linux, _) => &["libMIOpen.so.1"],
            (Self::Miopen, Os::Windows, _) => &["MIOpen.dll"],
        }
    }

    /// The patterns of libraries that it asks the system for by name, in order of dependence.
    /// Loading them first keeps the system from missing them, or taking another install's.
    pub(crate) fn companions(self, os: Os, major: u32) -> &'static [&'static str] {
        const HSA: [&str; 2] = ["librocprofiler-register.so.0", "libhsa-runtime64.so.1"];
        const COMGR: [&str; 2] = ["libamd_comgr.so.2", "libamd_comgr.so.3"];
        match (self, os, major) {
            (Self::Runtime, Os::Linux, 6) => &[HSA[0], HSA[1], COMGR[0], COMGR[1]],
            (Self::Runtime, Os::Linux, _) => &[HSA[0], HSA[1], COMGR[1]],
            (Self::Runtime, Os::Windows, _) => &["amd_comgr*.dll"],
            (Self::Hiprtc, Os::Linux, _) => &[],
            (Self::Hiprtc, Os::Windows, 6) => &["amd_comgr*.dll", "hiprtc-builtins06*.dll"],
            (Self::Hiprtc, Os::Windows, 7) => &["amd_comgr*.dll", "hiprtc-builtins07*.dll"],
            (Self::Hiprtc, Os::Windows, _) => &["amd_comgr*.dll", "hiprtc-builtins08*.dll"],
            (Self::Hipblas | Self::Miopen, Os::Linux, 6) => &["librocblas.so.4"],
            (Self::Hipblas | Self::Miopen, Os::Linux, _) => &["librocblas.so.5"],
            (Self::Hipblas | Self::Miopen, Os::Windows, _) => &["rocblas.dll"],
        }
    }
}

/// The runtime of ROCm 5.
pub(crate) fn old_runtime_name(os: Os) -> &'static str {
    match os {
        Os::Linux => "libamdhip64.so.5",
        Os::Windows => "amdhip64.dll",
    }
}
