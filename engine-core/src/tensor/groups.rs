//! 4-bit quantisation of weights in groups: the one definition that int4 backends share.

use std::array::from_fn;

use half::f16;

use super::{ROUNDER, Tensor};

/// The adjacent numbers of a row that share a scale.
pub const GROUP: usize = 32;
/// The zero point of a matrix that stores none.
pub const MIDDLE: u8 = 8;

/// Sums are kept in this many parts, so that the compiler vectorises them, and alike everywhere.
const PARTS: usize = 8;

/// Some weights, each of which is `scale * (quant - zero)`.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    /// From 0 to 15.
    pub quants: [u8; GROUP],
    /// It may be negative.
    pub scale: f16,
    /// From 0 to 15.
    pub zero: u8,
}

impl Group {
    /// Rounds up to [`GROUP`] `values`, with the best of a few step sizes. Unless it
    /// `has_zero_point`, its largest magnitude is put at the end that has one more step.
    #[inline(always)]
    pub fn new(values: &[f32], has_zero_point: bool) -> Self {
        let mut x = [0.0; GROUP];
        x.iter_mut().zip(values).for_each(|(x, value)| *x = *value);
        let low = reduce(&x, |a, b| if a < b { a } else { b }).min(0.0);
        let high = reduce(&x, |a, b| if a > b { a } else { b }).max(0.0);

        // Zero, unless a value is not finite.
        let fallback = 0.0 * reduce(&x, |a, b| a + b);
        let (mut best, mut most) = (([0.0; GROUP], fallback, f32::from(MIDDLE)), 0.0);
        for steps in [15.0, 15.5, 16.0, 16.5, 17.0] {
            let (factor, zero) = if has_zero_point {
                let factor = steps / (high - low);
                (factor, rounded(7.5 - (high + low) / 2.0 * factor, 0.0, 15.0))
            } else {
                (-steps / 2.0 / if high > -low { high } else { low }, f32::from(MIDDLE))
            };
            let quants: [f32; GROUP] = from_fn(|at| rounded(x[at] * factor, -zero, 15.0 - zero));
            let product = reduce(&from_fn(|at| quants[at] * x[at]), |a, b| a + b);
            let scale = product / reduce(&from_fn(|at| quants[at] * quants[at]), |a, b| a + b);
            // With the least-squares scale, this is what the squared error falls short of `x`'s.
            if product * scale > most {
                (best, most) = ((quants, scale, zero), product * scale);
            }
        }
        let (quants, scale, zero) = best;
        Self {
            quants: from_fn(|at| (quants[at] + zero + ROUNDER).to_bits() as u8),
            scale: f16::from_f32(scale).clamp(f16::MIN, f16::MAX),
            zero: zero as u8,
        }
    }

    /// The weights that it stands for.
    pub fn values(&self) -> [f32; GROUP] {
        self.quants.map(|quant| self.scale.to_f32() * (f32::from(quant) - f32::from(self.zero)))
    }
}

#[inline(always)]
fn rounded(x: f32, least: f32, most: f32) -> f32 {
    let x = if x > least { x } else { least };
    (if x < most { x } else { most }) + ROUNDER - ROUNDER
}

#[inline(always)]
fn reduce(x: &[f32; GROUP], combine: impl Fn(f32, f32) -> f32) -> f32 {
    let column = |at: usize, row: usize| x[row * PARTS + at];
    let parts: [f32; PARTS] = from_fn(|at| {
        combine(combine(column(at, 0), column(at, 1)), combine(column(at, 2), column(at, 3)))
    });
    let four: [f32; 4] = from_fn(|at| combine(parts[at], parts[at + 4]));
    combine(combine(four[0], four[2]), combine(four[1], four[3]))
}

impl Tensor {
    /// Calls `each` with every group of `row`. They are as stored if the row is AWQ's. Any other
    /// passes through `scratch`, and is rounded.
    #[inline(always)]
    pub fn read_groups(
        &self,
        row: usize,
        scratch: &mut [f32],
        has_zero_points: bool,
        mut each: impl FnMut(usize, &Group),
    ) {
        if let Some(groups) = self.stored_groups(row) {
            return groups.enumerate().for_each(|(index, group)| each(index, &group));
        }
        self.read_row(row, scratch);
        for (index, values) in scratch.chunks(GROUP).enumerate() {
            each(index, &Group::new(values, has_zero_points));
        }
    }

    /// Whether zero points are stored, or are worth their bytes: they halve the squared error of some rows.
    pub fn needs_zero_points(&self) -> bool {
        const ROWS: usize = 8;
        if self.has_awq() {
            return true;
        }
        let (mut row, mut errors) = (vec![0.0; self.cols()], [0.0; 2]);
        for index in (0..self.rows()).step_by(self.rows().div_ceil(ROWS)) {
            self.read_row(index, &mut row);
            for values in row.chunks(GROUP) {
                for (error, has_zero_point) in errors.iter_mut().zip([false, true]) {
                    let pairs = values.iter().zip(Group::new(values, has_zero_point).values());
                    *error += pairs.map(|(x, y)| f64::from(x - y).powi(2)).sum::<f64>();
                }
            }
        }
        2.0 * errors[1] < errors[0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_lie_on_16_steps_are_kept_exactly() {
        for (zero, scale, has_zero_point) in [(8, 0.25, false), (8, -3.0, false), (3, 0.5, true)] {
            let values: [f32; GROUP] = from_fn(|at| scale * ((at * 7 % 16) as f32 - zero as f32));
            let group = Group::new(&values, has_zero_point);
            assert_eq!((group.values(), group.zero), (values, zero));
        }
    }

    #[test]
    fn zeros_stay_zeros_and_so_does_what_follows_a_short_group() {
        for has_zero_point in [false, true] {
            assert_eq!(Group::new(&[0.0; GROUP], has_zero_point).values(), [0.0; GROUP]);
            assert_eq!(Group::new(&[0.3, -7.0, 2.0], has_zero_point).values()[3..], [0.0; 29]);
        }
    }

    #[test]
    fn bell_shaped_weights_lose_less_than_by_plain_rounding() {
        let (mut rng, mut errors) = (fastrand::Rng::with_seed(1), [0.0; 2]);
        for _ in 0..200 {
            let values: [f32; GROUP] = from_fn(|_| (0..4).map(|_| rng.f32() - 0.5).sum());
            let step =
                values.into_iter().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap() / -8.0;
            let plain = values.map(|x| (x / step).round().min(7.0) * step);
            for (error, kept) in errors.iter_mut().zip([Group::new(&values, false).values(), plain])
            {
                *error += values.iter().zip(kept).map(|(x, y)| (x - y).powi(2)).sum::<f32>();
            }
        }
        assert!(errors[0] < 0.95 * errors[1], "{errors:?}");
    }

    #[test]
    fn only_lopsided_weights_get_zero_points() {
        let mut rng = fastrand::Rng::with_seed(2);
        for (centre, expected) in [(0.5, false), (0.0, true)] {
            let values = Vec::from_iter((0..40 * 96).map(|_| rng.f32() - centre));
            let tensor = Tensor::from_values(&[40, 96], &values).unwrap();
            assert_eq!(tensor.needs_zero_points(), expected);
        }
    }
}
