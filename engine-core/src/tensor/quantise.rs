//! Symmetric 8-bit quantisation of a row: the one definition that int8 backends share.

/// Adding this leaves a small number, rounded, in the low bits of the sum.
pub const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// Writes `row` as integers between -127 and 127, and returns their scale.
///
/// Its largest magnitude becomes 127, and halves round to even, as in CTranslate2. It is written
/// so that the compiler vectorises it for whichever instruction set it is inlined into.
#[inline(always)]
pub fn quantise(row: &[f32], quants: &mut [i8]) -> f32 {
    // Magnitudes order as their bits do, and a maximum of integers vectorises.
    let largest = row.iter().map(|x| x.abs().to_bits() as i32).fold(0, i32::max);
    let largest = f32::from_bits(largest as u32);
    let factor = if largest < 1e-30 { 1.0 } else { 127.0 / largest };
    for (quant, x) in quants.iter_mut().zip(row) {
        *quant = (x * factor + ROUNDER).to_bits() as i8;
    }
    factor.recip()
}

#[cfg(test)]
mod tests {
    use super::quantise;

    #[test]
    fn the_largest_magnitude_becomes_127_and_halves_round_to_even() {
        let mut quants = [0; 5];
        let scale = quantise(&[-254.0, 1.0, 3.0, -5.0, 100.9], &mut quants);
        assert_eq!((quants, scale), ([-127, 0, 2, -2, 50], 2.0));
    }

    #[test]
    fn a_row_of_zeros_stays_zeros() {
        let mut quants = [9; 3];
        assert!(quantise(&[0.0; 3], &mut quants).is_finite());
        assert_eq!(quants, [0; 3]);
    }
}
