//! What a model is given for some samples: those themselves, or Wav2Vec2-BERT's filter-bank features.

use latimer_engine_core::Result;
use latimer_speech::mel::{FRAME, HOP, KaldiFeatures};

use crate::import::Config;

/// Is added to a variance.
const EPSILON: f64 = 1e-7;

#[derive(Debug)]
pub(super) enum Input {
    /// The model may have been trained on samples with a mean of zero and a variance of one.
    Samples { normalises: bool },
    /// Each band is standardised, and a row holds `stacked` frames.
    Features { bank: Box<KaldiFeatures>, mels: usize, stacked: usize },
}

impl Input {
    /// For a model whose input rows are `width` wide.
    pub(super) fn read(settings: &Config, width: usize) -> Result<Self> {
        if width == 1 {
            return Ok(Self::Samples { normalises: settings.get_or("do_normalize", true)? });
        }
        let (mels, stacked): (usize, usize) =
            (settings.get_or("num_mel_bins", 80)?, settings.get_or("stride", 2)?);
        if mels.checked_mul(stacked) != Some(width) {
            return Err(
                settings.error(format!("num_mel_bins times stride must be the model's {width}"))
            );
        }
        Ok(Self::Features { bank: KaldiFeatures::new(mels).into(), mels, stacked })
    }

    /// The samples from one row to the next, and in the first.
    pub(super) fn hop_and_field(&self) -> (usize, usize) {
        match *self {
            Self::Samples { .. } => (1, 1),
            Self::Features { stacked, .. } => (stacked * HOP, FRAME + (stacked - 1) * HOP),
        }
    }

    pub(super) fn of(&self, mut samples: Vec<f32>) -> Vec<f32> {
        match *self {
            Self::Samples { normalises: false } => samples,
            Self::Samples { normalises: true } => {
                standardise(&mut samples, 1, 0);
                samples
            }
            Self::Features { ref bank, mels, stacked } => {
                // The floor of Kaldi's logarithm is meant for 16-bit samples.
                samples.iter_mut().for_each(|x| *x *= 32_768.0);
                let mut features = bank.of(&samples);
                (0..mels).for_each(|band| standardise(&mut features[band..], mels, 1));
                features.truncate(features.len() - features.len() % (stacked * mels));
                features
            }
        }
    }
}

/// Gives every `step`-th number a mean of zero and a variance of one, with `lost` degrees of freedom.
fn standardise(numbers: &mut [f32], step: usize, lost: usize) {
    let count = numbers.len().div_ceil(step);
    let sum_of = |term: &dyn Fn(f64) -> f64| -> f64 {
        numbers.iter().step_by(step).map(|&x| term(x.into())).sum()
    };
    let mean = sum_of(&|x| x) / count as f64;
    let variance = sum_of(&|x| (x - mean).powi(2)) / count.saturating_sub(lost).max(1) as f64;
    let deviation = (variance + EPSILON).sqrt();
    numbers.iter_mut().step_by(step).for_each(|x| *x = ((f64::from(*x) - mean) / deviation) as f32);
}
