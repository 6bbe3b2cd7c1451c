//! Arrays of four lanes, which the compiler turns into the target's baseline vector instructions.

use std::array::from_fn;

use half::f16;

use super::{Row, Simd};

/// The instruction set that every processor has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Portable;

/// Defines [`Simd`] methods that apply one expression to each lane.
macro_rules! lanewise {
    ($(fn $name:ident($($argument:ident),*) $body:block)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: [f32; 4]),*) -> [f32; 4] {
            from_fn(|lane| {
                $(let $argument = $argument[lane];)*
                $body
            })
        }
    )*};
}

impl Simd for Portable {
    type Floats = [f32; 4];
    type Ints = [i32; 4];
    type Base = Self;

    const LANES: usize = 4;
    const VECTORS: usize = 2;
    const FLOAT_ROWS: usize = 5;
    const INT_ROWS: usize = 3;
    const WIDE_ROWS: usize = 6;
    const OFFSET: u8 = 128;
    const SATURATES: bool = false;

    fn base(self) -> Self {
        self
    }

    #[inline(never)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    #[inline(always)]
    fn load_or(self, from: &[f32], fill: f32) -> [f32; 4] {
        from_fn(|lane| from.get(lane).copied().unwrap_or(fill))
    }

    #[inline(always)]
    fn store(self, x: [f32; 4], to: &mut [f32]) {
        to.iter_mut().zip(x).for_each(|(to, x)| *to = x);
    }

    /// Right for finite halves, and [`Element`](super::Element) stores no others but NaN.
    #[inline(always)]
    fn load_halves(self, from: &[f16]) -> [f32; 4] {
        // Put in place bit for bit, a half is too small by the difference of the exponents' biases.
        const BIASES: f32 = (1u128 << (127 - 15)) as f32;
        let from = &from[..4];
        from_fn(|lane| {
            let bits = u32::from(from[lane].to_bits());
            f32::from_bits((bits & 0x8000) << 16 | (bits & 0x7FFF) << 13) * BIASES
        })
    }

    #[inline(always)]
    fn store_halves(self, x: [f32; 4], to: &mut [f16]) {
        to[..4].copy_from_slice(&x.map(f16::from_f32));
    }

    #[inline(always)]
    fn load_bytes(self, from: &[u8]) -> [i32; 4] {
        bytemuck::pod_read_unaligned(&from[..16])
    }

    #[inline(always)]
    fn prefetch(self, _: *const u8) {}

    #[inline(always)]
    fn splat(self, x: f32) -> [f32; 4] {
        [x; 4]
    }

    lanewise! {
        fn add(a, b) { a + b }
        fn sub(a, b) { a - b }
        fn mul(a, b) { a * b }
        fn div(a, b) { a / b }
        fn mul_add(a, b, c) { a * b + c }
        fn max(a, b) { if a > b { a } else { b } }
        fn min(a, b) { if a < b { a } else { b } }
        fn abs(x) { x.abs() }
    }

    #[inline(always)]
    fn interleave(self, a: [f32; 4], b: [f32; 4]) -> [[f32; 4]; 2] {
        [[a[0], b[0], a[1], b[1]], [a[2], b[2], a[3], b[3]]]
    }

    #[inline(always)]
    fn sum_lanes(self, [a, b, c, d]: [f32; 4]) -> f32 {
        (a + c) + (b + d)
    }

    #[inline(always)]
    fn max_lane(self, [a, b, c, d]: [f32; 4]) -> f32 {
        a.max(c).max(b.max(d))
    }

    #[inline(always)]
    fn any_greater(self, a: [f32; 4], b: [f32; 4]) -> bool {
        a.into_iter().zip(b).any(|(a, b)| a > b)
    }

    #[inline(always)]
    fn splat_int(self, x: i32) -> [i32; 4] {
        [x; 4]
    }

    #[inline(always)]
    fn dot(self, sum: [i32; 4], unsigned: [i32; 4], signed: [i32; 4]) -> [i32; 4] {
        // Even and odd bytes are widened where they lie, in halves of a lane, so that the compiler
        // finds its 16-bit multiply-add without a shuffle.
        let (unsigned, signed): ([u16; 8], [i16; 8]) =
            (bytemuck::cast(unsigned), bytemuck::cast(signed));
        let even: [i32; 8] =
            from_fn(|i| i32::from((unsigned[i] & 0xFF) as i16) * i32::from(signed[i] << 8 >> 8));
        let odd: [i32; 8] =
            from_fn(|i| i32::from((unsigned[i] >> 8) as i16) * i32::from(signed[i] >> 8));
        from_fn(|lane| {
            let pair = |products: [i32; 8]| products[2 * lane] + products[2 * lane + 1];
            sum[lane].wrapping_add(pair(even)).wrapping_add(pair(odd))
        })
    }

    #[inline(always)]
    fn dot_halves(self, sums: &mut Row<Self>, a: Row<Self>, b: Row<Self>) {
        for v in 0..Self::VECTORS {
            let (a, b): ([i16; 8], [i16; 8]) = (bytemuck::cast(a[v]), bytemuck::cast(b[v]));
            let products: [i32; 8] = from_fn(|i| i32::from(a[i]) * i32::from(b[i]));
            let pair = |lane: usize| products[2 * lane].wrapping_add(products[2 * lane + 1]);
            sums[v] = from_fn(|lane| sums[v][lane].wrapping_add(pair(lane)));
        }
    }

    #[inline(always)]
    fn and(self, a: [i32; 4], b: [i32; 4]) -> [i32; 4] {
        from_fn(|lane| a[lane] & b[lane])
    }

    #[inline(always)]
    fn xor(self, a: [i32; 4], b: [i32; 4]) -> [i32; 4] {
        from_fn(|lane| a[lane] ^ b[lane])
    }

    #[inline(always)]
    fn shift_left(self, x: [i32; 4], bits: i32) -> [i32; 4] {
        x.map(|x| x << bits)
    }

    #[inline(always)]
    fn shift_right(self, x: [i32; 4], bits: i32) -> [i32; 4] {
        x.map(|x| (x.cast_unsigned() >> bits).cast_signed())
    }

    #[inline(always)]
    fn bits_of(self, x: [f32; 4]) -> [i32; 4] {
        bytemuck::cast(x)
    }

    #[inline(always)]
    fn with_bits(self, x: [i32; 4]) -> [f32; 4] {
        bytemuck::cast(x)
    }

    #[inline(always)]
    fn to_floats(self, x: [i32; 4]) -> [f32; 4] {
        x.map(|x| x as f32)
    }
}
