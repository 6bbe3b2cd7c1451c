//! The vector operations that kernels are written in.
//!
//! A value of a [`Simd`] type is proof that the processor has that instruction set, which makes its
//! operations safe to call. They become single instructions only when inlined into
//! [`Simd::enter`], so a kernel starts with `enter!`, marks its helpers `#[inline(always)]`, and
//! passes closures with `inlined!`.

/// Evaluates `$kernel` with the instructions of `$s` enabled.
macro_rules! enter {
    ($s:ident, $kernel:expr) => {
        $s.enter(
            #[inline(always)]
            || $kernel,
        )
    };
}

/// Makes a call with one more argument: a closure that is always inlined.
macro_rules! inlined {
    ($($callee:ident).+ $(::<$($generic:tt),*>)? ($($argument:expr),*), |$($parameter:pat_param),*| $body:expr) => {
        $($callee).+ $(::<$($generic),*>)? ($($argument,)* #[inline(always)] |$($parameter),*| $body)
    };
}

/// Defines [`Simd`] methods that are nothing but intrinsics on registers.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: `self` proves that the instructions exist, and they touch no memory.
            unsafe { $body }
        }
    )*};
}

/// Defines `fn(sums, a, b)` for two vectors of each, in assembly: one instruction for a vector, or a
/// multiplication and an addition. Given intrinsics, the compiler splits the one, and reorders the
/// others until it has to spill. Multiplying both before adding either is 6% quicker on Zen 3.
#[cfg(target_arch = "x86_64")]
macro_rules! accumulate {
    ($name:ident, $features:literal, $type:ty, $class:ident, $multiply:literal $(, $add:literal)?) => {
        #[target_feature(enable = $features)]
        #[inline]
        fn $name(sums: &mut [$type], a: &[$type], b: &[$type]) {
            // SAFETY: the function's features have the instructions, which only use these registers.
            unsafe { accumulate!(sums, a, b, $class, $multiply $(, $add)?) }
        }
    };
    ($sums:ident, $a:ident, $b:ident, $class:ident, $fused:literal) => {
        for v in 0..2 {
            std::arch::asm!(
                concat!($fused, " {}, {}, {}"),
                inout($class) $sums[v], in($class) $a[v], in($class) $b[v],
                options(nomem, nostack, preserves_flags),
            )
        }
    };
    ($sums:ident, $a:ident, $b:ident, $class:ident, $multiply:literal, $add:literal) => {{
        let mut products = [$a[0]; 2];
        for v in 0..2 {
            std::arch::asm!(
                concat!($multiply, " {}, {}, {}"),
                lateout($class) products[v], in($class) $a[v], in($class) $b[v],
                options(nomem, nostack, preserves_flags),
            )
        }
        for v in 0..2 {
            std::arch::asm!(
                concat!($add, " {0}, {0}, {1}"),
                inout($class) $sums[v], in($class) products[v],
                options(nomem, nostack, preserves_flags),
            )
        }
    }};
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod element;
pub(crate) mod math;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;

use std::ops::Range;

pub(crate) use element::Element;
use half::f16;
#[cfg(target_arch = "aarch64")]
pub(crate) use neon::Neon;
pub(crate) use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub(crate) use {avx2::Avx2, avx512::Avx512};

/// The most lanes that a vector has. Rows padded to this many are whole vectors in every set.
pub(crate) const MAX_LANES: usize = 16;
/// The most vectors across a panel.
pub(crate) const MAX_VECTORS: usize = 4;

/// One row of a register tile of integers. Its first [`Simd::VECTORS`] count.
pub(crate) type Row<S> = [<S as Simd>::Ints; MAX_VECTORS];

/// Calls `visit` with each index below `count`, which is at most six. A loop with a large body might
/// not be unrolled, and a register tile that it indexes would then live in memory.
#[inline(always)]
pub(crate) fn unrolled(count: usize, mut visit: impl FnMut(usize)) {
    macro_rules! visit {
        ($($row:literal)*) => { $(if $row < count { visit($row) })* };
    }
    visit!(0 1 2 3 4 5);
}

/// An instruction set. Operations on slices use their first [`LANES`](Self::LANES) elements.
pub(crate) trait Simd: Copy + Send + Sync + 'static {
    /// A vector of `f32`.
    type Floats: Copy;
    /// A vector of `i32`, or of four times as many bytes.
    type Ints: Copy;
    /// The same set without its 8-bit dot product. Float kernels are compiled only for these.
    type Base: Simd;

    const LANES: usize;
    /// The vectors across a register tile, and so across a panel of a packed matrix.
    const VECTORS: usize;
    /// The columns of a panel.
    const PANEL: usize = Self::LANES * Self::VECTORS;
    /// The rows of a register tile of floats, at most six.
    const FLOAT_ROWS: usize;
    /// The rows of a register tile of integers, at most six.
    const INT_ROWS: usize;
    /// The rows of a register tile of an encoder's attention: six or eight.
    const WIDE_ROWS: usize;
    /// Its vectors: two or three. The compiler spills a sum unless one register is left over.
    const WIDE_VECTORS: usize = if Self::WIDE_ROWS == 8 { 3 } else { 2 };
    /// What is added to each 8-bit weight: 128 where [`dot`](Self::dot) takes them unsigned, or 0.
    const OFFSET: u8;
    /// Whether [`dot`](Self::dot) saturates each pair of products at 16 bits.
    const SATURATES: bool;

    /// Whether this is AVX2 without VNNI. Its processors get most from memory over two streams that
    /// they are left to prefetch themselves, as measured on Zen 3.
    const IS_PLAIN_AVX2: bool = Self::SATURATES && Self::LANES == 8;
    /// Whether [`sum_each`](Self::sum_each) first adds adjacent lanes, and not those half a vector
    /// apart.
    const SUMS_NEIGHBOURS_FIRST: bool = false;
    /// How far ahead of a kernel its panel is fetched from memory.
    const PREFETCH_BYTES: usize = if Self::IS_PLAIN_AVX2 { 512 } else { 2048 };

    fn base(self) -> Self::Base;

    /// Calls `kernel`, which must be `#[inline(always)]`, with this set's instructions enabled.
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R;

    /// Lanes past the end of `from` become `fill`.
    fn load_or(self, from: &[f32], fill: f32) -> Self::Floats;
    /// Lanes past the end of `to` are dropped.
    fn store(self, x: Self::Floats, to: &mut [f32]);
    /// `from` must fill the vector.
    fn load_halves(self, from: &[f16]) -> Self::Floats;
    /// `to` must hold the vector.
    fn store_halves(self, x: Self::Floats, to: &mut [f16]);
    /// `from` must fill the vector.
    fn load_bytes(self, from: &[u8]) -> Self::Ints;
    /// Asks for a cache line. Any address will do.
    fn prefetch(self, address: *const u8);

    fn splat(self, x: f32) -> Self::Floats;
    fn add(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn sub(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn div(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    /// `a * b + c`.
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats;
    /// Gives `b` if either is NaN.
    fn max(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    /// Gives `b` if either is NaN.
    fn min(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn abs(self, x: Self::Floats) -> Self::Floats;
    /// A lane of `a`, then one of `b`, and so on.
    fn interleave(self, a: Self::Floats, b: Self::Floats) -> [Self::Floats; 2];
    fn sum_lanes(self, x: Self::Floats) -> f32;
    fn max_lane(self, x: Self::Floats) -> f32;
    fn any_greater(self, a: Self::Floats, b: Self::Floats) -> bool;

    fn splat_int(self, x: i32) -> Self::Ints;
    /// Adds to each lane of `sum` the products of its four bytes of offset `weights` and of
    /// `inputs`.
    fn dot(self, sum: Self::Ints, weights: Self::Ints, inputs: Self::Ints) -> Self::Ints;
    /// Adds to each lane of `sums` the products of its two signed halves of `a` and of `b`.
    fn dot_halves(self, sums: &mut Row<Self>, a: Row<Self>, b: Row<Self>);
    fn and(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    fn xor(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    fn shift_left(self, x: Self::Ints, bits: i32) -> Self::Ints;
    /// Shifts zeros in.
    fn shift_right(self, x: Self::Ints, bits: i32) -> Self::Ints;
    fn to_floats(self, x: Self::Ints) -> Self::Floats;
    fn bits_of(self, x: Self::Floats) -> Self::Ints;
    fn with_bits(self, x: Self::Ints) -> Self::Floats;

    /// Adds both halves of each lane of `short` to that of `sum`.
    fn widen(self, _sum: Self::Ints, _short: Self::Ints) -> Self::Ints {
        unreachable!("only the sets that saturate have short sums")
    }

    /// [`dot`](Self::dot) for a row. But where sums saturate, each pair of products goes to one half of its
    /// lane, and wraps. The caller sees to it that each half ends up within 16 bits.
    #[inline(always)]
    fn dot_bounded(self, sums: &mut Row<Self>, unsigned: Row<Self>, signed: Row<Self>) {
        for v in 0..Self::VECTORS {
            sums[v] = self.dot(sums[v], unsigned[v], signed[v]);
        }
    }

    #[inline(always)]
    fn splat_row(self, x: i32) -> Row<Self> {
        [self.splat_int(x); MAX_VECTORS]
    }

    /// The value of each sum that [`dot_bounded`](Self::dot_bounded) made.
    #[inline(always)]
    fn bounded_to_floats(self, sum: Self::Ints) -> Self::Floats {
        self.to_floats(if Self::SATURATES { self.widen(self.splat_int(0), sum) } else { sum })
    }

    /// The vector whose lanes are the sums of the first [`LANES`](Self::LANES) of `vectors`. Each is
    /// summed as a balanced tree.
    #[inline(always)]
    fn sum_each(self, mut vectors: [Self::Floats; MAX_LANES]) -> Self::Floats {
        inlined!(unrolled(Self::LANES.ilog2() as usize), |level| {
            let half = Self::LANES >> (level + 1);
            for index in 0..half {
                let [low, high] = self.interleave(vectors[index], vectors[half + index]);
                vectors[index] = self.add(low, high);
            }
        });
        vectors[0]
    }

    /// Lanes past the end of `from` become zero.
    #[inline(always)]
    fn load(self, from: &[f32]) -> Self::Floats {
        self.load_or(from, 0.0)
    }

    /// Asks for the cache lines of `x`.
    #[inline(always)]
    fn prefetch_all<T>(self, x: &[T]) {
        self.prefetch_ahead(x, 0);
    }

    /// Asks for as many cache lines, so many `bytes` further on.
    #[inline(always)]
    fn prefetch_ahead<T>(self, x: &[T], bytes: usize) {
        for offset in (0..size_of_val(x)).step_by(64) {
            self.prefetch(x.as_ptr().cast::<u8>().wrapping_add(bytes + offset));
        }
    }

    /// The columns of a square, of which `row` gives each row. The compiler would make a loop over
    /// single numbers into gathers and scatters, which are slower still.
    #[inline(always)]
    fn transpose(self, row: impl Fn(usize) -> Self::Floats) -> [Self::Floats; MAX_LANES] {
        let mut square = [self.splat(0.0); MAX_LANES];
        for (index, place) in square[..Self::LANES].iter_mut().enumerate() {
            *place = row(index);
        }
        for _ in 0..Self::LANES.ilog2() {
            let (rows, half) = (square, Self::LANES / 2);
            for index in 0..half {
                [square[2 * index], square[2 * index + 1]] =
                    self.interleave(rows[index], rows[half + index]);
            }
        }
        square
    }

    /// Calls `visit` with the place of each vector in `len` numbers. The last may be short.
    #[inline(always)]
    fn each_vector(self, len: usize, mut visit: impl FnMut(Range<usize>)) {
        for index in 0..len / Self::LANES {
            visit(index * Self::LANES..(index + 1) * Self::LANES);
        }
        if !len.is_multiple_of(Self::LANES) {
            visit(len - len % Self::LANES..len);
        }
    }

    /// Replaces each vector of `x` by `map` of it.
    #[inline(always)]
    fn map(self, x: &mut [f32], mut map: impl FnMut(Self::Floats) -> Self::Floats) {
        let mut whole = x.chunks_exact_mut(Self::LANES);
        for x in &mut whole {
            self.store(map(self.load(x)), x);
        }
        let rest = whole.into_remainder();
        if !rest.is_empty() {
            self.store(map(self.load(rest)), rest);
        }
    }

    /// Replaces each vector of `x` by `map` of it and of the same part of `y`.
    #[inline(always)]
    fn zip(
        self,
        x: &mut [f32],
        y: &[f32],
        map: impl Fn(Self::Floats, Self::Floats) -> Self::Floats,
    ) {
        let (whole, rest) = x.split_at_mut(x.len() - x.len() % Self::LANES);
        let alike = &y[..whole.len()];
        for at in (0..whole.len() / Self::LANES).map(|index| index * Self::LANES) {
            let lanes = at..at + Self::LANES;
            // SAFETY: both are whole vectors, and as many. The compiler does not see through a zip.
            let (x, y) =
                unsafe { (whole.get_unchecked_mut(lanes.clone()), alike.get_unchecked(lanes)) };
            self.store(map(self.load(x), self.load(y)), x);
        }
        if !rest.is_empty() {
            self.store(map(self.load(rest), self.load(&y[whole.len()..])), rest);
        }
    }

    /// Folds the vectors of `x`, the last one completed with `fill`, into one.
    #[inline(always)]
    fn fold(
        self,
        x: &[f32],
        fill: f32,
        mut total: Self::Floats,
        combine: impl Fn(Self::Floats, Self::Floats) -> Self::Floats,
    ) -> Self::Floats {
        let mut whole = x.chunks_exact(Self::LANES);
        for x in &mut whole {
            total = combine(total, self.load(x));
        }
        match whole.remainder() {
            [] => total,
            rest => combine(total, self.load_or(rest, fill)),
        }
    }
}
