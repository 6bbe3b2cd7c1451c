//! The filters that turn a spectrum into mel bands.

use realfft::num_complex::Complex;

use crate::SAMPLE_RATE;

/// A triangle over adjacent frequency bins.
pub(super) struct Filter {
    first_bin: usize,
    weights: Vec<f32>,
}

impl Filter {
    /// One of `bands` triangles of equal area, evenly spaced on Slaney's mel scale up to 8 kHz.
    pub(super) fn new(band: usize, bands: usize, fft_len: usize) -> Self {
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

    pub(super) fn power(&self, spectrum: &[Complex<f32>]) -> f32 {
        spectrum[self.first_bin..]
            .iter()
            .zip(&self.weights)
            .map(|(bin, weight)| bin.norm_sqr() * weight)
            .sum()
    }
}
