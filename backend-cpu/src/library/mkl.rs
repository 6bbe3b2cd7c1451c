//! oneMKL's packed GEMMs, from its sequential layer.
//!
//! Its 8-bit GEMM takes a signed matrix on the left and an unsigned one on the right, by
//! columns. So every call computes the transpose: the weights, times the inputs as columns.

use std::ffi::c_int;

use intel_mkl_src as _;
use latimer_engine_core::{Error, Result};
use memmap2::MmapMut;

use super::{Library, ROWS, Strip};

const COLUMN_MAJOR: c_int = 102;
const AS_IS: c_int = 111;
const TRANSPOSED: c_int = 112;
const PACKED: c_int = 151;
const LEFT_MATRIX: c_int = 161;
const ONE_OFFSET: c_int = 173;
const N: c_int = ROWS as c_int;

#[rustfmt::skip]
unsafe extern "C" {
    safe fn cblas_sgemm_pack_get_size(matrix: c_int, m: c_int, n: c_int, k: c_int) -> usize;
    fn cblas_sgemm_pack(
        layout: c_int, matrix: c_int, transposition: c_int, m: c_int, n: c_int, k: c_int,
        alpha: f32, source: *const f32, stride: c_int, packed: *mut f32,
    );
    fn cblas_sgemm_compute(
        layout: c_int, form_a: c_int, form_b: c_int, m: c_int, n: c_int, k: c_int,
        a: *const f32, lda: c_int, b: *const f32, ldb: c_int, beta: f32, c: *mut f32, ldc: c_int,
    );
    safe fn cblas_gemm_s8u8s32_pack_get_size(matrix: c_int, m: c_int, n: c_int, k: c_int) -> usize;
    fn cblas_gemm_s8u8s32_pack(
        layout: c_int, matrix: c_int, transposition: c_int, m: c_int, n: c_int, k: c_int,
        source: *const i8, stride: c_int, packed: *mut u8,
    );
    fn cblas_gemm_s8u8s32_compute(
        layout: c_int, form_a: c_int, form_b: c_int, offsets: c_int, m: c_int, n: c_int, k: c_int,
        alpha: f32, a: *const u8, lda: c_int, offset_a: i8, b: *const u8, ldb: c_int, offset_b: i8,
        beta: f32, c: *mut i32, ldc: c_int, offset_c: *const i32,
    );
}

pub(super) struct Mkl;

/// `m` outputs of `k` inputs, as MKL packed them from `W`.
struct Packed<W> {
    /// MKL asks for megabytes more than it uses, and pages cost nothing until they are touched.
    pages: MmapMut,
    m: c_int,
    k: c_int,
    source: std::marker::PhantomData<W>,
}

impl<W> Packed<W> {
    /// Room for `weights`, of the size that `size` asks for.
    fn new(
        weights: &[W],
        inputs: usize,
        size: extern "C" fn(c_int, c_int, c_int, c_int) -> usize,
    ) -> Result<Self> {
        let failure = |cause: &dyn std::fmt::Display| {
            Error::Compute(format!("MKL cannot pack a weight of {inputs} inputs: {cause}"))
        };
        let [m, k] = [weights.len() / inputs, inputs].map(c_int::try_from);
        let (m, k) = (m.map_err(|error| failure(&error))?, k.map_err(|error| failure(&error))?);
        let pages =
            MmapMut::map_anon(size(LEFT_MATRIX, m, N, k)).map_err(|error| failure(&error))?;
        Ok(Self { pages, m, k, source: std::marker::PhantomData })
    }

    fn check(&self, x: usize, out: usize) -> Result<()> {
        match [x, out] == [self.k, self.m].map(|len| ROWS * len as usize) {
            true => Ok(()),
            false => Err(Error::Graph("a tile has the wrong size for its weights".into())),
        }
    }
}

impl Library for Mkl {
    fn floats(&self, weights: &[f32], inputs: usize) -> Result<Box<dyn Strip<f32, f32>>> {
        let mut packed = Packed::new(weights, inputs, cblas_sgemm_pack_get_size)?;
        let (m, k, from, to) = (packed.m, packed.k, weights.as_ptr(), packed.pages.as_mut_ptr());
        // SAFETY: `weights` has `m` rows of `k`, and the pages have the size that MKL asked for.
        unsafe {
            cblas_sgemm_pack(
                COLUMN_MAJOR,
                LEFT_MATRIX,
                TRANSPOSED,
                m,
                N,
                k,
                1.0,
                from,
                k,
                to.cast(),
            )
        };
        Ok(Box::new(packed))
    }

    fn int8(&self, weights: &[i8], inputs: usize) -> Result<Box<dyn Strip<u8, i32>>> {
        let mut packed = Packed::new(weights, inputs, cblas_gemm_s8u8s32_pack_get_size)?;
        let (m, k, from, to) = (packed.m, packed.k, weights.as_ptr(), packed.pages.as_mut_ptr());
        // SAFETY: as above.
        unsafe {
            cblas_gemm_s8u8s32_pack(COLUMN_MAJOR, LEFT_MATRIX, TRANSPOSED, m, N, k, from, k, to)
        };
        Ok(Box::new(packed))
    }
}

impl Strip<f32, f32> for Packed<f32> {
    #[rustfmt::skip]
    fn multiply(&self, x: &[f32], out: &mut [f32]) -> Result<()> {
        self.check(x.len(), out.len())?;
        let (m, k, a, b, c) = (self.m, self.k, self.pages.as_ptr(), x.as_ptr(), out.as_mut_ptr());
        // SAFETY: the weights were packed for these sizes, which the slices have.
        unsafe { cblas_sgemm_compute(COLUMN_MAJOR, PACKED, AS_IS, m, N, k, a.cast(), k, b, k, 0.0, c, m) };
        Ok(())
    }
}

impl Strip<u8, i32> for Packed<i8> {
    #[rustfmt::skip]
    fn multiply(&self, x: &[u8], out: &mut [i32]) -> Result<()> {
        self.check(x.len(), out.len())?;
        let (m, k, a, b, c) = (self.m, self.k, self.pages.as_ptr(), x.as_ptr(), out.as_mut_ptr());
        // SAFETY: as above.
        unsafe {
            cblas_gemm_s8u8s32_compute(
                COLUMN_MAJOR, PACKED, AS_IS, ONE_OFFSET, m, N, k, 1.0, a, k, 0, b, k, 0, 0.0, c, m, &0,
            );
        }
        Ok(())
    }
}
