//! Turns frames of samples into the logarithms of their mel bands.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2};
use std::sync::Arc;

use realfft::RealToComplex;

use crate::SAMPLE_RATE;

/// Bands are summed for this many frames at once, which the compiler keeps in vectors.
const LANES: usize = 8;

/// A window, a Fourier transform and the filters.
pub(super) struct FilterBank {
    fft: Arc<dyn RealToComplex<f32>>,
    window: Vec<f32>,
    filters: Vec<Filter>,
}

/// A triangle over adjacent frequency bins.
struct Filter {
    first_bin: usize,
    weights: Vec<f32>,
}

impl FilterBank {
    /// A windowed frame is padded with zeros to `fft_len`.
    pub(super) fn new(window: Vec<f32>, fft_len: usize, bands: usize) -> Self {
        let filters = (0..bands).map(|band| Filter::new(band, bands, fft_len)).collect();
        Self { fft: latimer_audio::plan_real_fft(fft_len), window, filters }
    }

    /// The same with Kaldi's filters.
    pub(super) fn of_kaldi(window: Vec<f32>, fft_len: usize, bands: usize) -> Self {
        let filters = (0..bands).map(|band| Filter::of_kaldi(band, bands, fft_len)).collect();
        Self { fft: latimer_audio::plan_real_fft(fft_len), window, filters }
    }

    pub(super) fn bands(&self) -> usize {
        self.filters.len()
    }

    /// A row for each of `frames`: the natural logarithm of what `raise` makes of each band's power,
    /// which must be a normal number above zero, or NaN.
    pub(super) fn analyse<'a>(
        &self,
        mut frames: impl Iterator<Item = &'a [f32]>,
        raise: impl Fn(f32) -> f32,
    ) -> Vec<f32> {
        let (mut windowed, mut scratch) = (self.fft.make_input_vec(), self.fft.make_scratch_vec());
        let mut spectrum = self.fft.make_output_vec();
        let mut powers = vec![[0.0; LANES]; spectrum.len()];
        let mut rows = Vec::with_capacity(frames.size_hint().0 * self.bands());
        loop {
            let mut count = 0;
            for frame in frames.by_ref().take(LANES) {
                for ((out, sample), weight) in windowed.iter_mut().zip(frame).zip(&self.window) {
                    *out = sample * weight;
                }
                windowed[self.window.len()..].fill(0.0);
                self.fft
                    .process_with_scratch(&mut windowed, &mut spectrum, &mut scratch)
                    .expect("the plan made its own buffers");
                powers
                    .iter_mut()
                    .zip(&spectrum)
                    .for_each(|(lanes, bin)| lanes[count] = bin.norm_sqr());
                count += 1;
            }
            if count == 0 {
                break;
            }
            let start = rows.len();
            rows.resize(start + count * self.bands(), 0.0);
            for (band, filter) in self.filters.iter().enumerate() {
                let places = rows[start..].chunks_exact_mut(self.bands());
                places.zip(filter.sum(&powers)).for_each(|(row, power)| row[band] = power);
            }
        }
        rows.iter_mut().for_each(|power| *power = ln(raise(*power)));
        rows
    }
}

impl Filter {
    /// One of `bands` triangles of equal area, evenly spaced on Slaney's mel scale up to 8 kHz.
    fn new(band: usize, bands: usize, fft_len: usize) -> Self {
        // The scale is linear up to 15 mels at 1 kHz, and then takes 27 mels to rise 6.4-fold.
        let top = 15.0 + 27.0 * (SAMPLE_RATE / 2000.0).log(6.4);
        let hertz = |mel: f64| {
            if mel < 15.0 { mel * 1000.0 / 15.0 } else { 1000.0 * 6.4f64.powf((mel - 15.0) / 27.0) }
        };
        let [low, peak, high] =
            [0, 1, 2].map(|step| hertz(top * (band + step) as f64 / (bands + 1) as f64));

        let spacing = SAMPLE_RATE / fft_len as f64;
        let weight = |bin: usize| {
            let frequency = bin as f64 * spacing;
            let height = ((frequency - low) / (peak - low)).min((high - frequency) / (high - peak));
            (height.max(0.0) * 2.0 / (high - low)) as f32
        };
        let first_bin = (low / spacing) as usize;
        Self { first_bin, weights: (first_bin..=(high / spacing) as usize).map(weight).collect() }
    }

    /// One of `bands` triangles of height one, evenly spaced on HTK's mel scale from 20 Hz to 8 kHz.
    fn of_kaldi(band: usize, bands: usize, fft_len: usize) -> Self {
        let mel = |hertz: f64| (hertz / 700.0).ln_1p();
        let step = (mel(SAMPLE_RATE / 2.0) - mel(20.0)) / (bands + 1) as f64;
        let peak = mel(20.0) + step * (band + 1) as f64;
        let weight =
            |bin: usize| 1.0 - (mel(bin as f64 * SAMPLE_RATE / fft_len as f64) - peak).abs() / step;
        let bins = Vec::from_iter((0..fft_len / 2).filter(|&bin| weight(bin) > 0.0));
        let weights = bins.iter().map(|&bin| weight(bin) as f32).collect();
        Self { first_bin: bins.first().copied().unwrap_or(0), weights }
    }

    fn sum(&self, powers: &[[f32; LANES]]) -> [f32; LANES] {
        let mut sums = [0.0; LANES];
        for (powers, weight) in powers[self.first_bin..].iter().zip(&self.weights) {
            sums.iter_mut().zip(powers).for_each(|(sum, power)| *sum += power * weight);
        }
        sums
    }
}

/// Unlike a call to the C library, this can be vectorised. It splits off a power of two that leaves
/// `m` near one, and sums the series of ln m = 2 artanh((m - 1) / (m + 1)).
fn ln(x: f32) -> f32 {
    let exponent = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()).cast_signed() >> 23;
    let m = f32::from_bits(x.to_bits().wrapping_sub((exponent << 23).cast_unsigned()));
    let t = (m - 1.0) / (m + 1.0);
    let series = [7.0, 5.0, 3.0, 1.0].iter().fold(2.0 / 9.0, |sum, n| sum * (t * t) + 2.0 / n);
    // The last term keeps a NaN.
    exponent as f32 * LN_2 + t * series + 0.0 * x
}

#[cfg(test)]
mod tests {
    use super::ln;

    #[test]
    fn the_logarithm_is_that_of_the_standard_library_to_two_bits() {
        for x in
            (f32::MIN_POSITIVE.to_bits()..=f32::MAX.to_bits()).step_by(9973).map(f32::from_bits)
        {
            let expected = f64::from(x).ln();
            assert!((f64::from(ln(x)) - expected).abs() <= 3e-7 * expected.abs(), "{x}");
        }
        assert!(ln(f32::NAN).is_nan());
    }
}
