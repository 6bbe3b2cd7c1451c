//! AVX-512: 32 registers of 16 lanes.

use std::arch::x86_64::*;

use half::f16;

use super::{Row, Simd};

/// Proof of AVX-512 F, BW, DQ and VL, and of VNNI if the parameter says so.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Avx512<const VNNI: bool>(());

impl<const VNNI: bool> Avx512<VNNI> {
    pub(crate) fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && (!VNNI || is_x86_feature_detected!("avx512vnni"));
        present.then_some(Self(()))
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
fn enter<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
fn enter_with_vnni<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

accumulate!(add_byte_products, "avx512f,avx512bw", __m512i, zmm_reg, "vpmaddubsw", "vpaddw");
accumulate!(add_half_products, "avx512f,avx512bw", __m512i, zmm_reg, "vpmaddwd", "vpaddd");
accumulate!(dpbusd, "avx512f,avx512vnni", __m512i, zmm_reg, "vpdpbusd");
accumulate!(dpwssd, "avx512f,avx512vnni", __m512i, zmm_reg, "vpdpwssd");

impl<const VNNI: bool> Simd for Avx512<VNNI> {
    type Floats = __m512;
    type Ints = __m512i;
    type Base = Avx512<false>;

    const LANES: usize = 16;
    const VECTORS: usize = 4;
    const FLOAT_ROWS: usize = 6;
    const INT_ROWS: usize = 6;
    const WIDE_ROWS: usize = 8;
    const OFFSET: u8 = 128;
    const SATURATES: bool = !VNNI;

    fn base(self) -> Self::Base {
        Avx512(())
    }

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        // SAFETY: `self` proves the features of the function that is called.
        unsafe { if VNNI { enter_with_vnni(kernel) } else { enter(kernel) } }
    }

    #[inline(always)]
    fn load_or(self, from: &[f32], fill: f32) -> __m512 {
        // SAFETY: the slice holds every lane that is read.
        unsafe {
            match from.len() {
                16.. => _mm512_loadu_ps(from.as_ptr()),
                len => _mm512_mask_loadu_ps(self.splat(fill), (1 << len) - 1, from.as_ptr()),
            }
        }
    }

    #[inline(always)]
    fn store(self, x: __m512, to: &mut [f32]) {
        // SAFETY: the slice holds every lane that is written.
        unsafe {
            match to.len() {
                16.. => _mm512_storeu_ps(to.as_mut_ptr(), x),
                len => _mm512_mask_storeu_ps(to.as_mut_ptr(), (1 << len) - 1, x),
            }
        }
    }

    #[inline(always)]
    fn load_halves(self, from: &[f16]) -> __m512 {
        // SAFETY: slicing checks that the vector is there.
        unsafe { _mm512_cvtph_ps(_mm256_loadu_si256(from[..16].as_ptr().cast())) }
    }

    #[inline(always)]
    fn store_halves(self, x: __m512, to: &mut [f16]) {
        // SAFETY: slicing checks that the vector fits.
        unsafe {
            _mm256_storeu_si256(
                to[..16].as_mut_ptr().cast(),
                _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(x),
            )
        }
    }

    #[inline(always)]
    fn load_bytes(self, from: &[u8]) -> __m512i {
        // SAFETY: slicing checks that the vector is there.
        unsafe { _mm512_loadu_si512(from[..64].as_ptr().cast()) }
    }

    intrinsics! {
        fn prefetch(address: *const u8) -> () { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }

        fn splat(x: f32) -> __m512 { _mm512_set1_ps(x) }
        fn add(a: __m512, b: __m512) -> __m512 { _mm512_add_ps(a, b) }
        fn sub(a: __m512, b: __m512) -> __m512 { _mm512_sub_ps(a, b) }
        fn mul(a: __m512, b: __m512) -> __m512 { _mm512_mul_ps(a, b) }
        fn div(a: __m512, b: __m512) -> __m512 { _mm512_div_ps(a, b) }
        fn mul_add(a: __m512, b: __m512, c: __m512) -> __m512 { _mm512_fmadd_ps(a, b, c) }
        fn max(a: __m512, b: __m512) -> __m512 { _mm512_max_ps(a, b) }
        fn min(a: __m512, b: __m512) -> __m512 { _mm512_min_ps(a, b) }
        fn abs(x: __m512) -> __m512 { _mm512_abs_ps(x) }
        fn interleave(a: __m512, b: __m512) -> [__m512; 2] {
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            [_mm512_permutex2var_ps(a, low, b), _mm512_permutex2var_ps(a, high, b)]
        }
        fn sum_lanes(x: __m512) -> f32 { _mm512_reduce_add_ps(x) }
        fn max_lane(x: __m512) -> f32 { _mm512_reduce_max_ps(x) }
        fn any_greater(a: __m512, b: __m512) -> bool { _mm512_cmp_ps_mask::<_CMP_GT_OQ>(a, b) != 0 }

        fn splat_int(x: i32) -> __m512i { _mm512_set1_epi32(x) }
        fn dot(sum: __m512i, unsigned: __m512i, signed: __m512i) -> __m512i {
            if VNNI {
                return _mm512_dpbusd_epi32(sum, unsigned, signed);
            }
            let pairs = _mm512_maddubs_epi16(unsigned, signed);
            _mm512_add_epi32(sum, _mm512_madd_epi16(pairs, _mm512_set1_epi16(1)))
        }
        fn dot_bounded(sums: &mut Row<Self>, a: Row<Self>, b: Row<Self>) -> () {
            for v in [0, 2] {
                let (sums, a, b) = (&mut sums[v..], &a[v..], &b[v..]);
                if VNNI { dpbusd(sums, a, b) } else { add_byte_products(sums, a, b) }
            }
        }
        fn widen(sum: __m512i, short: __m512i) -> __m512i {
            _mm512_add_epi32(sum, _mm512_madd_epi16(short, _mm512_set1_epi16(1)))
        }
        fn dot_halves(sums: &mut Row<Self>, a: Row<Self>, b: Row<Self>) -> () {
            for v in [0, 2] {
                let (sums, a, b) = (&mut sums[v..], &a[v..], &b[v..]);
                if VNNI { dpwssd(sums, a, b) } else { add_half_products(sums, a, b) }
            }
        }
        fn and(a: __m512i, b: __m512i) -> __m512i { _mm512_and_si512(a, b) }
        fn xor(a: __m512i, b: __m512i) -> __m512i { _mm512_xor_si512(a, b) }
        fn shift_left(x: __m512i, bits: i32) -> __m512i { _mm512_sllv_epi32(x, _mm512_set1_epi32(bits)) }
        fn shift_right(x: __m512i, bits: i32) -> __m512i { _mm512_srlv_epi32(x, _mm512_set1_epi32(bits)) }
        fn to_floats(x: __m512i) -> __m512 { _mm512_cvtepi32_ps(x) }
        fn bits_of(x: __m512) -> __m512i { _mm512_castps_si512(x) }
        fn with_bits(x: __m512i) -> __m512 { _mm512_castsi512_ps(x) }
    }
}
