//! Log-mel features as Kaldi defines them, less each band's mean over the utterance.

use std::f64::consts::TAU;
use std::fmt;

use super::filter::FilterBank;
use super::{FRAME, HOP};

const FFT_LEN: usize = 512;
const PREEMPHASIS: f32 = 0.97;

/// Computes the features of whole utterances, without dither.
pub struct KaldiFeatures {
    bank: FilterBank,
}

impl KaldiFeatures {
    /// For a model that takes `mels` bands.
    pub fn new(mels: usize) -> Self {
        let hann = |at: usize| 0.5 - 0.5 * (TAU * at as f64 / (FRAME - 1) as f64).cos();
        let povey = (0..FRAME).map(|at| hann(at).powf(0.85) as f32).collect();
        Self { bank: FilterBank::of_kaldi(povey, FFT_LEN, mels) }
    }

    /// A row for each frame that lies wholly in `samples`.
    pub fn of(&self, samples: &[f32]) -> Vec<f32> {
        let mut frames = Vec::new();
        for frame in samples.windows(FRAME).step_by(HOP) {
            // Each frame loses its mean before it is emphasised.
            let offset = (1.0 - PREEMPHASIS) * frame.iter().sum::<f32>() / FRAME as f32;
            frames.push((1.0 - PREEMPHASIS) * frame[0] - offset);
            frames.extend(frame.array_windows().map(|[a, b]| b - PREEMPHASIS * a - offset));
        }
        let mut features =
            self.bank.analyse(frames.chunks(FRAME), |power| power.clamp(f32::EPSILON, f32::MAX));

        let (mels, count) = (self.bank.bands(), (frames.len() / FRAME) as f32);
        let mut sums = vec![0.0; mels];
        for row in features.chunks(mels) {
            sums.iter_mut().zip(row).for_each(|(sum, x)| *sum += x);
        }
        for row in features.chunks_mut(mels) {
            row.iter_mut().zip(&sums).for_each(|(x, sum)| *x -= sum / count);
        }
        features
    }
}

impl fmt::Debug for KaldiFeatures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KaldiFeatures").field("mels", &self.bank.bands()).finish_non_exhaustive()
    }
}
