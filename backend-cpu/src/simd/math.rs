//! Transcendental functions on vectors. The polynomials are minimax fits; NaN passes through.

use std::f32::consts::LOG2_E;

use super::Simd;

/// Two to the power `x`, within 2e-7 of its value. Zero below -63.5; `x` must be below 128.
///
/// Smaller results would lead to subnormal numbers, on which some processors are a hundred times
/// slower. So the exponent is made too low by 63, which runs it into zero, and the factor too high.
#[inline(always)]
pub(crate) fn exp2<S: Simd>(s: S, x: S::Floats) -> S::Floats {
    exp2_with(s, x, [1.0, 0.693_146_97, 0.240_222_42, 0.055_507_34, 0.009_671_52, 0.001_326_474_6])
}

/// The same within 2e-3, for results that are rounded to 8 bits.
#[inline(always)]
pub(crate) fn coarse_exp2<S: Simd>(s: S, x: S::Floats) -> S::Floats {
    exp2_with(s, x, [1.000_443, 0.703_448, 0.238_429])
}

/// `coefficients` give two to the power of a fraction from -0.5 to 0.5.
#[inline(always)]
fn exp2_with<S: Simd, const N: usize>(s: S, x: S::Floats, coefficients: [f32; N]) -> S::Floats {
    /// Adding this rounds to a whole number, and leaves that exponent in the lowest bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32 + 64.0;
    const RAISE: f32 = (1u64 << 63) as f32;

    let mut raised = coefficients;
    for coefficient in &mut raised {
        *coefficient *= RAISE;
    }
    let x = s.max(s.splat(-64.0), x);
    let rounded = s.add(x, s.splat(ROUNDER));
    let fraction = s.sub(x, s.sub(rounded, s.splat(ROUNDER)));
    s.mul(polynomial(s, fraction, &raised), s.with_bits(s.shift_left(s.bits_of(rounded), 23)))
}

/// e to the power `x`, with the limits of [`exp2`].
#[inline(always)]
pub(crate) fn exp<S: Simd>(s: S, x: S::Floats) -> S::Floats {
    exp2(s, s.mul(x, s.splat(LOG2_E)))
}

/// The logistic function.
#[inline(always)]
pub(crate) fn sigmoid<S: Simd>(s: S, x: S::Floats) -> S::Floats {
    let one = s.splat(1.0);
    let exponent = s.min(s.splat(100.0), s.mul(x, s.splat(-LOG2_E)));
    s.div(one, s.add(one, exp2(s, exponent)))
}

/// `cap * tanh(x / cap)`.
#[inline(always)]
pub(crate) fn capped<S: Simd>(s: S, x: S::Floats, cap: f32) -> S::Floats {
    s.mul_add(sigmoid(s, s.mul(x, s.splat(2.0 / cap))), s.splat(2.0 * cap), s.splat(-cap))
}

/// GELU within 3e-7, as `max(x, 0) - |x| Φ(-|x|)`, which needs no division.
#[inline(always)]
pub(crate) fn gelu<S: Simd>(s: S, x: S::Floats) -> S::Floats {
    /// The binary logarithm of `Φ(-a)`, for `a` up to 6, where the term has fallen below 1e-8.
    const TAIL: [f32; 7] = [
        -1.0,
        -1.151_121_9,
        -0.459_041_5,
        -0.053_027_682,
        0.007_823_525,
        -0.000_689_350_7,
        2.386_307_6e-5,
    ];

    let a = s.min(s.splat(6.0), s.abs(x));
    s.sub(s.max(s.splat(0.0), x), s.mul(a, exp2(s, polynomial(s, a, &TAIL))))
}

/// The largest number in `x`, or `floor` if that is larger.
#[inline(always)]
pub(crate) fn largest<S: Simd>(s: S, x: &[f32], floor: f32) -> f32 {
    // Several maxima, so that one's latency hides behind the others.
    let (mut most, mut parts) = ([s.splat(floor); 4], x.chunks_exact(4 * S::LANES));
    for part in &mut parts {
        for (v, most) in most.iter_mut().enumerate() {
            *most = s.max(s.load(&part[v * S::LANES..]), *most);
        }
    }
    let most = s.max(s.max(most[0], most[1]), s.max(most[2], most[3]));
    s.max_lane(inlined!(s.fold(parts.remainder(), floor, most), |most, x| s.max(x, most)))
}

/// The logarithm of the sum of `exp(x - offset)`.
#[inline(always)]
pub(crate) fn log_sum_exp<S: Simd>(s: S, x: &[f32], offset: f32) -> f32 {
    let offset = s.splat(offset);
    // Summing block by block keeps a vocabulary's many tiny terms from being rounded away.
    let mut total = 0.0;
    for block in x.chunks(32 * S::LANES) {
        let sum = inlined!(s.fold(block, f32::NEG_INFINITY, s.splat(0.0)), |sum, x| s
            .add(sum, exp(s, s.sub(x, offset))));
        total += f64::from(s.sum_lanes(sum));
    }
    total.ln() as f32
}

/// `coefficients` start with the constant term.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(s: S, x: S::Floats, coefficients: &[f32; N]) -> S::Floats {
    let mut sum = s.splat(coefficients[N - 1]);
    for &coefficient in coefficients[..N - 1].iter().rev() {
        sum = s.mul_add(sum, x, s.splat(coefficient));
    }
    sum
}
