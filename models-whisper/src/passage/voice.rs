//! Scores short slices of audio for voice.
//!
//! The detector's score depends on the level: it misses quiet speech and takes loud noise for
//! voice. So it hears every recording with its recent peaks at one level.

use earshot::Detector;

use crate::mel::{HOP, SAMPLE_RATE};

/// The samples in a slice.
pub(super) const SLICE: usize = 256;
/// The level that peaks are brought to, as the root mean square of a slice.
const LEVEL: f32 = 0.05;
/// Quieter peaks than this, 80 dB below full scale, are not raised all the way.
const QUIETEST: f32 = 1e-4;
/// What a peak fades to with each slice: 5 dB a second.
const FADE: f32 = 0.99;

/// [`SLICE`] samples, or fewer at the end of a clip.
#[derive(Clone, Debug)]
pub(super) struct Slice {
    /// That of its first sample in the recording.
    pub position: u64,
    pub samples: Vec<f32>,
    /// From 0 to 1.
    pub score: f32,
}

impl Slice {
    /// Whether nothing was dropped between `earlier` and this.
    pub(super) fn follows(&self, earlier: &Self) -> bool {
        earlier.position + SLICE as u64 == self.position
    }
}

/// The whole slices in a window of `frames`.
pub(super) fn slices_in(frames: usize) -> usize {
    frames * HOP / SLICE
}

/// The number of slices in `seconds`.
pub(super) fn slices(seconds: f64) -> usize {
    (seconds * SAMPLE_RATE / SLICE as f64).round() as usize
}

pub(super) struct Voice {
    detector: Box<Detector>,
    peak: f32,
}

impl Voice {
    pub(super) fn new() -> Self {
        Self { detector: Detector::default_boxed(), peak: 0.0 }
    }

    pub(super) fn score(&mut self, position: u64, samples: Vec<f32>) -> Slice {
        let mean = samples.iter().sum::<f32>() / samples.len() as f32;
        let power = samples.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / samples.len() as f32;
        // A float file can hold any number, and one absurd sample must not deafen the rest.
        self.peak = (self.peak * FADE).max(power.sqrt().min(1e5)).max(QUIETEST);
        let mut levelled = [0.0; SLICE];
        for (levelled, sample) in levelled.iter_mut().zip(&samples) {
            let raised = (sample - mean) * LEVEL / self.peak;
            *levelled = if raised.is_nan() { 0.0 } else { raised.clamp(-1.0, 1.0) };
        }
        Slice { position, samples, score: self.detector.predict_f32(&levelled) }
    }
}
