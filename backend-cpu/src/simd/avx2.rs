//! AVX2: 16 registers of 8 lanes.

use std::arch::x86_64::*;

use half::f16;

use super::{MAX_LANES, Row, Simd};

/// Proof of AVX2, FMA and F16C, and of AVX-VNNI if the parameter says so.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Avx2<const VNNI: bool>(());

impl<const VNNI: bool> Avx2<VNNI> {
    pub(crate) fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c")
            && (!VNNI || is_x86_feature_detected!("avxvnni"));
        present.then_some(Self(()))
    }

    intrinsics! {
        fn first_lanes(count: usize) -> __m256i {
            _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))
        }
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn enter<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

#[target_feature(enable = "avx2,fma,f16c,avxvnni")]
fn enter_with_vnni<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

accumulate!(add_byte_products, "avx2", __m256i, ymm_reg, "vpmaddubsw", "vpaddw");
accumulate!(add_half_products, "avx2", __m256i, ymm_reg, "vpmaddwd", "vpaddd");
accumulate!(dpbusd, "avx2,avxvnni", __m256i, ymm_reg, "{{vex}} vpdpbusd");
accumulate!(dpwssd, "avx2,avxvnni", __m256i, ymm_reg, "{{vex}} vpdpwssd");

/// In each half of the vector, the sums of adjacent lanes of `a`, and then those of `b`.
#[target_feature(enable = "avx2")]
#[inline]
fn add_neighbours(a: __m256, b: __m256) -> __m256 {
    _mm256_add_ps(_mm256_shuffle_ps::<0x88>(a, b), _mm256_shuffle_ps::<0xDD>(a, b))
}

/// Combines the eight lanes of `$x` with the 128-bit instruction `$combine`.
macro_rules! reduce {
    ($combine:ident, $x:expr) => {{
        let four = $combine(_mm256_castps256_ps128($x), _mm256_extractf128_ps::<1>($x));
        let two = $combine(four, _mm_movehl_ps(four, four));
        _mm_cvtss_f32($combine(two, _mm_movehdup_ps(two)))
    }};
}

impl<const VNNI: bool> Simd for Avx2<VNNI> {
    type Floats = __m256;
    type Ints = __m256i;
    type Base = Avx2<false>;

    const LANES: usize = 8;
    const VECTORS: usize = 2;
    const FLOAT_ROWS: usize = 6;
    const INT_ROWS: usize = 6;
    const WIDE_ROWS: usize = 6;
    const SUMS_NEIGHBOURS_FIRST: bool = true;
    const OFFSET: u8 = 128;
    const SATURATES: bool = !VNNI;

    fn base(self) -> Self::Base {
        Avx2(())
    }

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        // SAFETY: `self` proves the features of the function that is called.
        unsafe { if VNNI { enter_with_vnni(kernel) } else { enter(kernel) } }
    }

    #[inline(always)]
    fn load_or(self, from: &[f32], fill: f32) -> __m256 {
        // SAFETY: the slice holds every lane that is read.
        unsafe {
            if from.len() >= 8 {
                return _mm256_loadu_ps(from.as_ptr());
            }
            let present = self.first_lanes(from.len());
            let loaded = _mm256_maskload_ps(from.as_ptr(), present);
            _mm256_blendv_ps(self.splat(fill), loaded, _mm256_castsi256_ps(present))
        }
    }

    #[inline(always)]
    fn store(self, x: __m256, to: &mut [f32]) {
        // SAFETY: the slice holds every lane that is written.
        unsafe {
            match to.len() {
                8.. => _mm256_storeu_ps(to.as_mut_ptr(), x),
                len => _mm256_maskstore_ps(to.as_mut_ptr(), self.first_lanes(len), x),
            }
        }
    }

    #[inline(always)]
    fn load_halves(self, from: &[f16]) -> __m256 {
        // SAFETY: slicing checks that the vector is there.
        unsafe { _mm256_cvtph_ps(_mm_loadu_si128(from[..8].as_ptr().cast())) }
    }

    #[inline(always)]
    fn store_halves(self, x: __m256, to: &mut [f16]) {
        // SAFETY: slicing checks that the vector fits.
        unsafe {
            _mm_storeu_si128(
                to[..8].as_mut_ptr().cast(),
                _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(x),
            )
        }
    }

    #[inline(always)]
    fn load_bytes(self, from: &[u8]) -> __m256i {
        // SAFETY: slicing checks that the vector is there.
        unsafe { _mm256_loadu_si256(from[..32].as_ptr().cast()) }
    }

    intrinsics! {
        fn prefetch(address: *const u8) -> () { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }

        fn splat(x: f32) -> __m256 { _mm256_set1_ps(x) }
        fn add(a: __m256, b: __m256) -> __m256 { _mm256_add_ps(a, b) }
        fn sub(a: __m256, b: __m256) -> __m256 { _mm256_sub_ps(a, b) }
        fn mul(a: __m256, b: __m256) -> __m256 { _mm256_mul_ps(a, b) }
        fn div(a: __m256, b: __m256) -> __m256 { _mm256_div_ps(a, b) }
        fn mul_add(a: __m256, b: __m256, c: __m256) -> __m256 { _mm256_fmadd_ps(a, b, c) }
        fn max(a: __m256, b: __m256) -> __m256 { _mm256_max_ps(a, b) }
        fn min(a: __m256, b: __m256) -> __m256 { _mm256_min_ps(a, b) }
        fn abs(x: __m256) -> __m256 { _mm256_andnot_ps(_mm256_set1_ps(-0.0), x) }
        fn interleave(a: __m256, b: __m256) -> [__m256; 2] {
            let (low, high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
            [_mm256_permute2f128_ps::<0x20>(low, high), _mm256_permute2f128_ps::<0x31>(low, high)]
        }
        fn sum_lanes(x: __m256) -> f32 { reduce!(_mm_add_ps, x) }
        fn max_lane(x: __m256) -> f32 { reduce!(_mm_max_ps, x) }
        fn any_greater(a: __m256, b: __m256) -> bool { _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_GT_OQ>(a, b)) != 0 }

        fn splat_int(x: i32) -> __m256i { _mm256_set1_epi32(x) }
        fn dot(sum: __m256i, unsigned: __m256i, signed: __m256i) -> __m256i {
            if VNNI {
                return _mm256_dpbusd_avx_epi32(sum, unsigned, signed);
            }
            let pairs = _mm256_maddubs_epi16(unsigned, signed);
            _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)))
        }
        fn dot_bounded(sums: &mut Row<Self>, a: Row<Self>, b: Row<Self>) -> () {
            if VNNI { dpbusd(sums, &a, &b) } else { add_byte_products(sums, &a, &b) }
        }
        fn widen(sum: __m256i, short: __m256i) -> __m256i {
            _mm256_add_epi32(sum, _mm256_madd_epi16(short, _mm256_set1_epi16(1)))
        }
        fn dot_halves(sums: &mut Row<Self>, a: Row<Self>, b: Row<Self>) -> () {
            if VNNI { dpwssd(sums, &a, &b) } else { add_half_products(sums, &a, &b) }
        }
        fn and(a: __m256i, b: __m256i) -> __m256i { _mm256_and_si256(a, b) }
        fn xor(a: __m256i, b: __m256i) -> __m256i { _mm256_xor_si256(a, b) }
        fn shift_left(x: __m256i, bits: i32) -> __m256i { _mm256_sllv_epi32(x, _mm256_set1_epi32(bits)) }
        fn shift_right(x: __m256i, bits: i32) -> __m256i { _mm256_srlv_epi32(x, _mm256_set1_epi32(bits)) }
        fn to_floats(x: __m256i) -> __m256 { _mm256_cvtepi32_ps(x) }
        fn bits_of(x: __m256) -> __m256i { _mm256_castps_si256(x) }
        fn with_bits(x: __m256i) -> __m256 { _mm256_castsi256_ps(x) }

        fn sum_each(x: [__m256; MAX_LANES]) -> __m256 {
            let low = add_neighbours(add_neighbours(x[0], x[1]), add_neighbours(x[2], x[3]));
            let high = add_neighbours(add_neighbours(x[4], x[5]), add_neighbours(x[6], x[7]));
            _mm256_add_ps(_mm256_permute2f128_ps::<0x20>(low, high), _mm256_permute2f128_ps::<0x31>(low, high))
        }
    }
}
