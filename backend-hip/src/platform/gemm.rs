//! Puts a product to a vendor's BLAS. hipBLAS and cuBLAS take the same arguments, with other enums.

use std::ffi::{c_int, c_void};

use super::Product;
use crate::memory::Matrix;
use crate::precision::Precision;

/// `GemmStridedBatchedEx`, which returns a `Status`.
#[rustfmt::skip]
pub(super) type Gemm<Status> = unsafe extern "C" fn(
    *mut c_void, c_int, c_int, c_int, c_int, c_int,
    *const c_void, *const c_void, c_int, c_int, i64,
    *const c_void, c_int, c_int, i64,
    *const c_void, *mut c_void, c_int, c_int, i64,
    c_int, c_int, c_int,
) -> Status;

/// One library's values of the enums.
pub(super) struct Enums {
    pub as_it_is: c_int,
    pub transposed: c_int,
    pub single: c_int,
    pub half: c_int,
    pub brain: c_int,
    pub sums_in_single: c_int,
    pub default_algorithm: c_int,
}

/// BLAS is column-major, so it is asked for `transpose(y) = weight * transpose(x)`.
///
/// # Safety
///
/// `handle` must be alive, and belong to the library of `gemm` and `enums`.
#[rustfmt::skip]
pub(super) unsafe fn multiply<Status>(
    gemm: Gemm<Status>,
    enums: &Enums,
    handle: *mut c_void,
    product: &Product,
) -> Status {
    let &Product { x, weight, y, rows, inputs, outputs, groups } = product;
    // A size beyond 31 bits becomes one that the library refuses.
    let int = |size: usize| c_int::try_from(size).unwrap_or(-1);
    let format = |matrix: Matrix| match matrix.precision {
        Precision::Single => enums.single,
        Precision::Half => enums.half,
        Precision::Brain => enums.brain,
    };
    let (one, zero): (*const f32, *const f32) = (&1.0, &0.0);
    // SAFETY: the two factors are constants, and all else but the handle is device memory.
    unsafe {
        gemm(
            handle, enums.transposed, enums.as_it_is, int(outputs), int(rows), int(inputs),
            one.cast(),
            weight.address.pointer(), format(weight), int(weight.stride),
            (outputs * weight.stride) as i64,
            x.address.pointer(), format(x), int(x.stride), inputs as i64,
            zero.cast(),
            y.address.pointer(), format(y), int(y.stride), outputs as i64,
            int(groups), enums.sums_in_single, enums.default_algorithm,
        )
    }
}
