//! NEON: 32 registers of 4 lanes.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use half::f16;

use super::{Row, Simd};

/// Proof of NEON, and of its 8-bit dot product if the parameter says so.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Neon<const DOT: bool>(());

impl<const DOT: bool> Neon<DOT> {
    pub(crate) fn detect() -> Option<Self> {
        let present = is_aarch64_feature_detected!("neon")
            && (!DOT || is_aarch64_feature_detected!("dotprod"));
        present.then_some(Self(()))
    }
}

#[target_feature(enable = "neon")]
#[inline(never)]
fn enter<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

#[target_feature(enable = "neon,dotprod")]
fn enter_with_dot<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

/// Its intrinsic is not stable, and nor are those for halves and prefetching.
#[target_feature(enable = "neon,dotprod")]
#[inline]
fn sdot(mut sum: int32x4_t, a: int32x4_t, b: int32x4_t) -> int32x4_t {
    // SAFETY: the function's features have the instruction, which only uses these registers.
    unsafe {
        asm!(
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sum, in(vreg) a, in(vreg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sum
}

impl<const DOT: bool> Simd for Neon<DOT> {
    type Floats = float32x4_t;
    type Ints = int32x4_t;
    type Base = Neon<false>;

    const LANES: usize = 4;
    const VECTORS: usize = 4;
    const FLOAT_ROWS: usize = 6;
    const INT_ROWS: usize = if DOT { 6 } else { 5 };
    const WIDE_ROWS: usize = 8;
    const OFFSET: u8 = 0;
    const SATURATES: bool = false;

    fn base(self) -> Self::Base {
        Neon(())
    }

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        // SAFETY: `self` proves the features of the function that is called.
        unsafe { if DOT { enter_with_dot(kernel) } else { enter(kernel) } }
    }

    #[inline(always)]
    fn load_or(self, from: &[f32], fill: f32) -> float32x4_t {
        let partial = || std::array::from_fn(|lane| from.get(lane).copied().unwrap_or(fill));
        let lanes: [f32; 4] = from.first_chunk().copied().unwrap_or_else(partial);
        // SAFETY: the array is a whole vector.
        unsafe { vld1q_f32(lanes.as_ptr()) }
    }

    #[inline(always)]
    fn store(self, x: float32x4_t, to: &mut [f32]) {
        let mut lanes = [0.0; 4];
        // SAFETY: the array is a whole vector.
        unsafe { vst1q_f32(lanes.as_mut_ptr(), x) };
        match to.first_chunk_mut() {
            Some(to) => *to = lanes,
            None => to.iter_mut().zip(lanes).for_each(|(to, x)| *to = x),
        }
    }

    #[inline(always)]
    fn load_halves(self, from: &[f16]) -> float32x4_t {
        let floats;
        // SAFETY: slicing checks that the vector is there, and the conversion uses only registers.
        unsafe {
            asm!(
                "fcvtl {0:v}.4s, {1:v}.4h",
                lateout(vreg) floats, in(vreg) vld1_u16(from[..4].as_ptr().cast()),
                options(pure, nomem, nostack),
            );
        }
        floats
    }

    #[inline(always)]
    fn store_halves(self, x: float32x4_t, to: &mut [f16]) {
        let halves: uint16x4_t;
        // SAFETY: the conversion uses only registers, and slicing checks that the vector fits.
        unsafe {
            asm!(
                "fcvtn {0:v}.4h, {1:v}.4s",
                lateout(vreg) halves, in(vreg) x,
                options(pure, nomem, nostack),
            );
            vst1_u16(to[..4].as_mut_ptr().cast(), halves);
        }
    }

    #[inline(always)]
    fn load_bytes(self, from: &[u8]) -> int32x4_t {
        // SAFETY: slicing checks that the vector is there.
        unsafe { vreinterpretq_s32_u8(vld1q_u8(from[..16].as_ptr())) }
    }

    intrinsics! {
        fn prefetch(address: *const u8) -> () {
            asm!("prfm pldl1keep, [{0}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags))
        }

        fn splat(x: f32) -> float32x4_t { vdupq_n_f32(x) }
        fn add(a: float32x4_t, b: float32x4_t) -> float32x4_t { vaddq_f32(a, b) }
        fn sub(a: float32x4_t, b: float32x4_t) -> float32x4_t { vsubq_f32(a, b) }
        fn mul(a: float32x4_t, b: float32x4_t) -> float32x4_t { vmulq_f32(a, b) }
        fn div(a: float32x4_t, b: float32x4_t) -> float32x4_t { vdivq_f32(a, b) }
        fn mul_add(a: float32x4_t, b: float32x4_t, c: float32x4_t) -> float32x4_t { vfmaq_f32(c, a, b) }
        // NEON's own maximum and minimum treat NaN in other ways.
        fn max(a: float32x4_t, b: float32x4_t) -> float32x4_t { vbslq_f32(vcgtq_f32(a, b), a, b) }
        fn min(a: float32x4_t, b: float32x4_t) -> float32x4_t { vbslq_f32(vcltq_f32(a, b), a, b) }
        fn abs(x: float32x4_t) -> float32x4_t { vabsq_f32(x) }
        fn interleave(a: float32x4_t, b: float32x4_t) -> [float32x4_t; 2] { [vzip1q_f32(a, b), vzip2q_f32(a, b)] }
        fn sum_lanes(x: float32x4_t) -> f32 { vaddvq_f32(x) }
        fn max_lane(x: float32x4_t) -> f32 { vmaxnmvq_f32(x) }
        fn any_greater(a: float32x4_t, b: float32x4_t) -> bool { vmaxvq_u32(vcgtq_f32(a, b)) != 0 }

        fn splat_int(x: i32) -> int32x4_t { vdupq_n_s32(x) }
        fn dot(sum: int32x4_t, weights: int32x4_t, inputs: int32x4_t) -> int32x4_t {
            if DOT {
                return sdot(sum, weights, inputs);
            }
            // No input is -128, so two products fit in 16 bits.
            let (a, b) = (vreinterpretq_s8_s32(weights), vreinterpretq_s8_s32(inputs));
            let (low, high) = (vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
            vpadalq_s16(sum, vpaddq_s16(low, high))
        }
        fn dot_halves(sums: &mut Row<Self>, a: Row<Self>, b: Row<Self>) -> () {
            for v in 0..Self::VECTORS {
                let (a, b) = (vreinterpretq_s16_s32(a[v]), vreinterpretq_s16_s32(b[v]));
                let (low, high) = (vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
                sums[v] = vaddq_s32(sums[v], vpaddq_s32(low, high));
            }
        }
        fn and(a: int32x4_t, b: int32x4_t) -> int32x4_t { vandq_s32(a, b) }
        fn xor(a: int32x4_t, b: int32x4_t) -> int32x4_t { veorq_s32(a, b) }
        fn shift_left(x: int32x4_t, bits: i32) -> int32x4_t { vshlq_s32(x, vdupq_n_s32(bits)) }
        fn shift_right(x: int32x4_t, bits: i32) -> int32x4_t {
            vreinterpretq_s32_u32(vshlq_u32(vreinterpretq_u32_s32(x), vdupq_n_s32(-bits)))
        }
        fn to_floats(x: int32x4_t) -> float32x4_t { vcvtq_f32_s32(x) }
        fn bits_of(x: float32x4_t) -> int32x4_t { vreinterpretq_s32_f32(x) }
        fn with_bits(x: int32x4_t) -> float32x4_t { vreinterpretq_f32_s32(x) }
    }
}
