//! Choosing scales, and turning floats into bytes.
//!
//! Four adjacent vectors of floats become one of bytes, in which a lane holds that lane of each. So
//! no shuffle is needed, and the two operands of a sum are in the same order.

use crate::simd::Simd;

/// A little less than √32767. Rounding adds to a length, and [`length`] allows for that.
const LENGTH: f32 = 181.0;

/// The length to which `count` numbers in one 16-bit lane may be scaled, before rounding.
#[inline(always)]
fn length(count: usize) -> f32 {
    LENGTH - 0.5 * (count as f32).sqrt()
}

/// The length to which a query's weights on a group are scaled. No weight exceeds it.
#[inline(always)]
pub(super) fn weights_length<S: Simd>() -> f32 {
    match (S::SATURATES, S::OFFSET) {
        (true, _) => length(super::GROUP / 2),
        (false, 0) => 127.0,
        (false, _) => 255.0,
    }
}

/// How large some numbers are, lane by lane.
pub(super) struct Extent<S: Simd> {
    most: S::Floats,
    /// For each 16-bit lane that they pass through.
    squares: [S::Floats; 2],
}

impl<S: Simd> Extent<S> {
    #[inline(always)]
    pub(super) fn new(s: S) -> Self {
        Self { most: s.splat(0.0), squares: [s.splat(0.0); 2] }
    }

    /// That of a query or a key. The two numbers of a query's `pairs` must fit in a byte together.
    #[inline(always)]
    pub(super) fn of_row(s: S, x: &[f32], pairs: bool) -> Self {
        let mut extent = Self::new(s);
        for x in x.chunks_exact(4 * S::LANES) {
            let x = four(s, x);
            extent.include(s, x);
            if pairs && S::SATURATES {
                let larger = s.max(s.abs(s.add(x[0], x[1])), s.abs(s.add(x[2], x[3])));
                extent.most = s.max(larger, extent.most);
            }
        }
        extent
    }

    /// Counts four vectors that will become one.
    #[inline(always)]
    pub(super) fn include(&mut self, s: S, x: [S::Floats; 4]) {
        for (index, x) in x.into_iter().enumerate() {
            self.most = s.max(s.abs(x), self.most);
            self.squares[index / 2] = s.mul_add(x, x, self.squares[index / 2]);
        }
    }

    /// The scale of a row of `len` numbers.
    #[inline(always)]
    pub(super) fn scale_of_row(&self, s: S, len: usize) -> f32 {
        let squares = s.sum_lanes(self.squares[0]).max(s.sum_lanes(self.squares[1]));
        scale::<S>(s.max_lane(self.most), squares, len)
    }

    /// The scale of each lane, which has had `len` numbers.
    #[inline(always)]
    pub(super) fn scales_of_lanes(&self, s: S, len: usize, out: &mut [f32]) {
        let mut squares = [0.0; crate::simd::MAX_LANES];
        s.store(s.max(self.squares[0], self.squares[1]), &mut squares);
        s.store(self.most, out);
        for (out, squares) in out[..S::LANES].iter_mut().zip(squares) {
            *out = scale::<S>(*out, squares, len);
        }
    }
}

#[inline(always)]
fn scale<S: Simd>(most: f32, squares: f32, len: usize) -> f32 {
    let by_length = if S::SATURATES { squares.sqrt() * length(len / 2).recip() } else { 0.0 };
    let by_size = most * 127f32.recip() + 1e-30;
    if by_length > by_size { by_length } else { by_size }
}

#[inline(always)]
fn four<S: Simd>(s: S, x: &[f32]) -> [S::Floats; 4] {
    let (x, lanes) = (&x[..4 * S::LANES], S::LANES);
    [s.load(x), s.load(&x[lanes..]), s.load(&x[2 * lanes..]), s.load(&x[3 * lanes..])]
}

/// How bytes are made: what is added to bring each number between 0 and 255, and whether 128 is then
/// taken off again.
pub(super) type Form = (u8, bool);

/// The bytes of `x` times `factor`, as the bits of floats.
#[inline(always)]
pub(super) fn bytes<S: Simd>(
    s: S,
    x: [S::Floats; 4],
    factor: S::Floats,
    (offset, signed): Form,
) -> S::Floats {
    /// Adding this leaves a byte, rounded, in the low bits of the sum.
    const ROUNDER: f32 = (1 << 23) as f32;
    let signs = if signed { 0x8080_8080 } else { 0 };
    let mut joined = s.splat_int((ROUNDER.to_bits() ^ signs).cast_signed());
    for (shift, x) in [0, 8, 16, 24].into_iter().zip(x) {
        let rounded = s.bits_of(s.mul_add(x, factor, s.splat(ROUNDER + f32::from(offset))));
        joined = s.xor(joined, s.shift_left(rounded, shift));
    }
    s.with_bits(joined)
}

/// Writes the [`bytes`] of all of `x` to `out`.
#[inline(always)]
pub(super) fn join<S: Simd>(s: S, x: &[f32], factor: f32, form: Form, out: &mut [f32]) {
    for (x, out) in x.chunks_exact(4 * S::LANES).zip(out.chunks_exact_mut(S::LANES)) {
        s.store(bytes(s, four(s, x), s.splat(factor), form), out);
    }
}
