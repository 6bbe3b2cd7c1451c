//! The parts of ROCm's C interfaces that CUDA does not share, as ROCm 6 and 7 declare them.

#![expect(non_upper_case_globals, reason = "the constants have the headers' names")]

use std::ffi::{c_int, c_uint, c_void};

use bytemuck::{Pod, Zeroable};

use crate::platform::library::{Handle, Status, Text, functions};

pub(super) const hipMemcpyHostToDevice: c_int = 1;
pub(super) const hipMemcpyDeviceToHost: c_int = 2;
pub(super) const hipMemcpyDeviceToDevice: c_int = 3;
pub(super) const HIP_LAUNCH_PARAM_END: Handle = std::ptr::without_provenance_mut(3);

/// `hipDeviceProp_tR0600`, with the fields that we do not read as gaps.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct DeviceProperties {
    pub name: [u8; 256],
    _identifiers: [u8; 32],
    pub total_global_mem: usize,
    _block_resources: [u8; 12],
    pub warp_size: c_int,
    _limits: [u8; 76],
    pub multi_processor_count: c_int,
    _kernel_timeout: c_int,
    pub integrated: c_int,
    _features: [u8; 760],
    pub gcn_arch_name: [u8; 256],
    _rest: [u8; 56],
}

// SAFETY: every field is integers.
unsafe impl Zeroable for DeviceProperties {}

functions!(pub(super) Hip {
    hipRuntimeGetVersion(*mut c_int) -> Status;
    hipGetErrorName(Status) -> Text;
    hipGetLastError() -> Status;
    hipGetDeviceCount(*mut c_int) -> Status;
    hipGetDevicePropertiesR0600(*mut DeviceProperties, c_int) -> Status;
    hipSetDevice(c_int) -> Status;
    hipMemcpyAsync(*mut c_void, *const c_void, usize, c_int, Handle) -> Status;
    hipModuleLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint,
        Handle, *mut *mut c_void, *mut *mut c_void,
    ) -> Status;
});

pub(super) const HIPBLAS_STATUS_ALLOC_FAILED: Status = 2;
pub(super) const HIPBLAS_ATOMICS_NOT_ALLOWED: c_int = 0;
pub(super) const HIPBLAS_OP_N: c_int = 111;
pub(super) const HIPBLAS_OP_T: c_int = 112;
pub(super) const HIPBLAS_COMPUTE_32F: c_int = 2;
pub(super) const HIPBLAS_GEMM_DEFAULT: c_int = 160;

pub(super) const miopenStatusAllocFailed: Status = 4;
pub(super) const miopenBFloat16: c_int = 5;
pub(super) const miopenHalf: c_int = 0;
pub(super) const miopenFloat: c_int = 1;
pub(super) const miopenConvolution: c_int = 0;

/// `miopenConvAlgoPerf_t`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct AlgorithmReport {
    pub fwd_algo: c_int,
    pub time: f32,
    pub memory: usize,
}

functions!(pub(super) Miopen {
    miopenGetErrorString(Status) -> Text;
    miopenCreateWithStream(*mut Handle, Handle) -> Status;
    miopenDestroy(Handle) -> Status;
    miopenCreateTensorDescriptor(*mut Handle) -> Status;
    miopenSetTensorDescriptor(Handle, c_int, c_int, *const c_int, *const c_int) -> Status;
    miopenDestroyTensorDescriptor(Handle) -> Status;
    miopenCreateConvolutionDescriptor(*mut Handle) -> Status;
    miopenInitConvolutionDescriptor(
        Handle, c_int, c_int, c_int, c_int, c_int, c_int, c_int,
    ) -> Status;
    miopenSetConvolutionGroupCount(Handle, c_int) -> Status;
    miopenDestroyConvolutionDescriptor(Handle) -> Status;
    miopenConvolutionForwardGetWorkSpaceSize(
        Handle, Handle, Handle, Handle, Handle, *mut usize,
    ) -> Status;
    miopenFindConvolutionForwardAlgorithm(
        Handle, Handle, *const c_void, Handle, *const c_void, Handle, Handle, *mut c_void,
        c_int, *mut c_int, *mut AlgorithmReport, *mut c_void, usize, bool,
    ) -> Status;
    miopenConvolutionForward(
        Handle, *const c_void, Handle, *const c_void, Handle, *const c_void, Handle, c_int,
        *const c_void, Handle, *mut c_void, *mut c_void, usize,
    ) -> Status;
});
