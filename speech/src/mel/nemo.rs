//! Log-mel features as NVIDIA's NeMo defines them, each band normalised over the utterance.

use std::f64::consts::TAU;
use std::fmt;

use super::filter::FilterBank;
use super::{FRAME, HOP};

/// Is added to each band's power, so that silence has a logarithm.
const GUARD: f32 = 1.0 / (1 << 24) as f32;
/// Is added to each band's standard deviation.
const EPSILON: f64 = 1e-5;

/// Computes the features of whole utterances.
pub struct NemoFeatures {
    bank: FilterBank,
    preemphasis: f32,
}

impl NemoFeatures {
    /// The length of each frame's Fourier transform.
    pub const FFT_LEN: usize = 512;

    /// For a model that takes `mels` bands. `preemphasis` times each sample is taken from the next.
    pub fn new(mels: usize, preemphasis: f32) -> Self {
        let hann = |at: usize| (0.5 - 0.5 * (TAU * at as f64 / (FRAME - 1) as f64).cos()) as f32;
        Self {
            bank: FilterBank::new((0..FRAME).map(hann).collect(), Self::FFT_LEN, mels),
            preemphasis,
        }
    }

    /// The bands of a frame.
    pub fn mels(&self) -> usize {
        self.bank.bands()
    }

    /// A row for each whole hop of `samples`.
    pub fn of(&self, samples: &[f32]) -> Vec<f32> {
        let mut padded = vec![0.0; samples.len() + FRAME];
        let before = [0.0].iter().chain(samples);
        for ((out, sample), before) in padded[FRAME / 2..].iter_mut().zip(samples).zip(before) {
            *out = sample - self.preemphasis * before;
        }
        let frames = padded.windows(FRAME).step_by(HOP).take(samples.len() / HOP);
        let mut features = self.bank.analyse(frames, |power| power.min(f32::MAX) + GUARD);
        normalise(&mut features, self.mels());
        features
    }
}

/// Gives each column a mean of zero and an unbiased standard deviation of one.
fn normalise(features: &mut [f32], mels: usize) {
    let frames = (features.len() / mels) as f64;
    let (mut means, mut squares) = (vec![0.0; mels], vec![0.0; mels]);
    for row in features.chunks(mels) {
        means.iter_mut().zip(row).for_each(|(sum, &x)| *sum += f64::from(x));
    }
    means.iter_mut().for_each(|sum| *sum /= frames);
    for row in features.chunks(mels) {
        for ((sum, mean), &x) in squares.iter_mut().zip(&means).zip(row) {
            *sum += (f64::from(x) - mean).powi(2);
        }
    }
    let factor = |sum: f64| ((sum / (frames - 1.0).max(1.0)).sqrt() + EPSILON).recip();
    let factors = Vec::from_iter(squares.into_iter().map(factor));
    for row in features.chunks_mut(mels) {
        for ((x, mean), factor) in row.iter_mut().zip(&means).zip(&factors) {
            *x = ((f64::from(*x) - mean) * factor) as f32;
        }
    }
}

impl fmt::Debug for NemoFeatures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NemoFeatures").field("mels", &self.mels()).finish_non_exhaustive()
    }
}
