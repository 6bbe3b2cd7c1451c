//! The parts of CUDA's C interfaces that HIP does not share, as CUDA 12.0 and later declare them.

use std::ffi::{c_char, c_int, c_uint};

use crate::platform::library::{Handle, Status, Text, functions};

pub(super) const CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: c_int = 16;
pub(super) const CU_DEVICE_ATTRIBUTE_INTEGRATED: c_int = 18;
pub(super) const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: c_int = 75;
pub(super) const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: c_int = 76;
pub(super) const CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION: c_int = 6;
pub(super) const CU_LAUNCH_PARAM_END: Handle = std::ptr::null_mut();

/// `CUlaunchAttribute`. Its value is a union of 64 bytes, whose first `int` we use.
#[repr(C, align(8))]
pub(super) struct LaunchAttribute {
    pub id: c_int,
    pub padding: c_int,
    pub value: [c_int; 16],
}

/// `CUlaunchConfig`.
#[repr(C)]
pub(super) struct LaunchConfig {
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub stream: Handle,
    pub attributes: *mut LaunchAttribute,
    pub attribute_count: c_uint,
}

// A driver of any age has these.
functions!(pub(super) Startup {
    cuInit(c_uint) -> Status;
    cuDriverGetVersion(*mut c_int) -> Status;
    cuDeviceGetCount(*mut c_int) -> Status;
    cuGetErrorName(Status, *mut Text) -> Status;
});

functions!(pub(super) Cuda {
    cuDeviceGet(*mut c_int, c_int) -> Status;
    cuDeviceGetName(*mut c_char, c_int, c_int) -> Status;
    cuDeviceGetAttribute(*mut c_int, c_int, c_int) -> Status;
    cuDeviceTotalMem_v2(*mut usize, c_int) -> Status;
    cuDevicePrimaryCtxRetain(*mut Handle, c_int) -> Status;
    cuDevicePrimaryCtxRelease_v2(c_int) -> Status;
    cuCtxSetCurrent(Handle) -> Status;
    cuMemcpyHtoDAsync_v2(Handle, Handle, usize, Handle) -> Status;
    cuMemcpyDtoHAsync_v2(Handle, Handle, usize, Handle) -> Status;
    cuMemcpyDtoDAsync_v2(Handle, Handle, usize, Handle) -> Status;
    cuLaunchKernelEx(*const LaunchConfig, Handle, *mut Handle, *mut Handle) -> Status;
});

functions!(pub(super) Nvrtc {
    nvrtcVersion(*mut c_int, *mut c_int) -> Status;
    nvrtcGetNumSupportedArchs(*mut c_int) -> Status;
    nvrtcGetSupportedArchs(*mut c_int) -> Status;
    nvrtcGetPTXSize(Handle, *mut usize) -> Status;
    nvrtcGetPTX(Handle, *mut c_char) -> Status;
});

pub(super) const CUBLAS_STATUS_ALLOC_FAILED: Status = 3;
pub(super) const CUBLAS_DEFAULT_MATH: c_int = 0;
pub(super) const CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION: c_int = 16;
pub(super) const CUBLAS_OP_N: c_int = 0;
pub(super) const CUBLAS_OP_T: c_int = 1;
pub(super) const CUBLAS_COMPUTE_32F: c_int = 68;
pub(super) const CUBLAS_GEMM_DEFAULT: c_int = -1;
