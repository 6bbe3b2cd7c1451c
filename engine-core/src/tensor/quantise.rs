//! Symmetric 8-bit quantisation of a row: the one definition that int8 backends share.

/// Adding this leaves a small number, rounded, in the low bits of the sum.
pub const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// Writes `row` as integers between -127 and 127, and returns their scale.
///
/// Its largest magnitude becomes 127, and halves round to even, as in CTranslate2. It is written
/// so that the compiler vectorises it for whichever instruction set it is inlined into.
#[inline(always)]
pub fn quantise(row: &[f32], quants: &mut [i8]) -> f32 {
    let factor = factor(largest(row));
    for (quant, x) in quants.iter_mut().zip(row) {
        *quant = (x * factor + ROUNDER).to_bits() as i8;
    }
    factor.recip()
}

/// Like [`quantise`], but numbers beyond six times the row's root mean square are left out, so that
/// the rest get finer steps. They become zero, and `outlier` is called with the index of each.
#[inline(always)]
pub fn quantise_inliers(row: &[f32], quants: &mut [i8], mut outlier: impl FnMut(usize)) -> f32 {
    /// Squares are summed in this many parts, so that the compiler vectorises that, and alike
    /// everywhere.
    const PARTS: usize = 16;
    let (largest, (whole, rest), mut parts) =
        (largest(row), row.as_chunks::<PARTS>(), [0.0; PARTS]);
    let coarse = factor(largest);
    for x in whole {
        parts = std::array::from_fn(|at| parts[at] + (x[at] * coarse).powi(2));
    }
    let squares: f32 = parts.into_iter().chain(rest.iter().map(|x| (x * coarse).powi(2))).sum();
    let bar = 6.0 * (squares / row.len() as f32).sqrt() / coarse;
    let factor = factor(if bar < largest { bar } else { largest });
    for (quant, &x) in quants.iter_mut().zip(row) {
        *quant = (if x.abs() > bar { 0.0 } else { x } * factor + ROUNDER).to_bits() as i8;
    }
    let has_any = |part: &[f32]| part.iter().fold(false, |any, x| any | (x.abs() > bar));
    let suspects = (0..whole.len()).filter(|&part| has_any(&whole[part])).chain([whole.len()]);
    for part in suspects.map(|part| part * PARTS..row.len().min((part + 1) * PARTS)) {
        part.filter(|&at| row[at].abs() > bar).for_each(&mut outlier);
    }
    factor.recip()
}

#[inline(always)]
fn largest(row: &[f32]) -> f32 {
    // Magnitudes order as their bits do, and a maximum of integers vectorises.
    f32::from_bits(row.iter().map(|x| x.abs().to_bits() as i32).fold(0, i32::max) as u32)
}

#[inline(always)]
fn factor(largest: f32) -> f32 {
    if largest < 1e-30 { 1.0 } else { 127.0 / largest }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_magnitude_becomes_127_and_halves_round_to_even() {
        let mut quants = [0; 5];
        let scale = quantise(&[-254.0, 1.0, 3.0, -5.0, 100.9], &mut quants);
        assert_eq!((quants, scale), ([-127, 0, 2, -2, 50], 2.0));
    }

    #[test]
    fn outliers_are_left_out_and_leave_finer_steps() {
        let (mut row, mut quants, mut outliers) = ([1.0; 403], [0; 403], Vec::new());
        (row[17], row[402]) = (300.0, -400.0);
        let scale = quantise_inliers(&row, &mut quants, |at| outliers.push(at));
        assert_eq!((outliers, quants[17], quants[402], quants[0]), (vec![17, 402], 0, 0, 1));
        let root_mean_square = ((250_000.0 + 401.0) / 403.0f32).sqrt();
        assert!((127.0 * scale / root_mean_square - 6.0).abs() < 1e-4);
    }

    #[test]
    fn a_row_of_zeros_stays_zeros() {
        let mut quants = [9; 3];
        assert!(quantise(&[0.0; 3], &mut quants).is_finite());
        assert_eq!(quants, [0; 3]);
    }
}
