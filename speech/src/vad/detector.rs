//! Scores short slices of audio for voice.
//!
//! The detector's score depends on the level: it misses quiet speech and takes loud noise for
//! voice. So it is given every recording with its recent peaks brought to one level.

use crate::SAMPLE_RATE;

/// The samples in a slice.
pub(crate) const SLICE: usize = 256;
pub(crate) const SLICE_SECONDS: f64 = SLICE as f64 / SAMPLE_RATE;
/// The level that peaks are brought to, as the root mean square of a slice.
const LEVEL: f32 = 0.05;
/// Quieter peaks than this, 80 dB below full scale, are not raised all the way.
const QUIETEST: f32 = 1e-4;
/// What a peak fades to with each slice: 5 dB a second.
const FADE: f32 = 0.99;

/// [`SLICE`] samples, or fewer at the end of a clip.
#[derive(Clone, Debug)]
pub(crate) struct Slice {
    /// That of its first sample in the recording.
    pub position: u64,
    pub samples: Vec<f32>,
    /// From 0 to 1.
    pub score: f32,
}

impl Slice {
    /// The position after its last sample.
    pub(crate) fn end(&self) -> u64 {
        self.position + self.samples.len() as u64
    }

    /// Whether nothing was dropped between `earlier` and this.
    pub(crate) fn follows(&self, earlier: &Self) -> bool {
        earlier.position + SLICE as u64 == self.position
    }
}

/// The number of slices in `seconds`.
pub(crate) fn slices(seconds: f64) -> usize {
    (seconds * SAMPLE_RATE / SLICE as f64).round() as usize
}

/// The recent peak of a recording, as the root mean square of a slice.
#[derive(Clone, Copy, Default)]
pub(crate) struct Level(f32);

impl Level {
    /// Takes the next slice into account.
    pub(crate) fn follow(&mut self, samples: &[f32]) {
        // A float file can hold any number, and one absurd sample must not silence the rest.
        self.0 = (self.0 * FADE).max(deviation(samples).min(1e5)).max(QUIETEST);
    }
}

pub(crate) struct Detector {
    network: Box<earshot::Detector>,
    level: Level,
}

impl Detector {
    /// `level` is that of what came before the first slice.
    pub(crate) fn new(level: Level) -> Self {
        Self { network: earshot::Detector::default_boxed(), level }
    }

    /// Scores the next slice.
    pub(crate) fn score(&mut self, samples: &[f32]) -> f32 {
        self.level.follow(samples);
        let (mean, mut levelled) = (mean_of(samples, |x| x), [0.0; SLICE]);
        for (levelled, sample) in levelled.iter_mut().zip(samples) {
            let raised = (sample - mean) * LEVEL / self.level.0;
            *levelled = if raised.is_nan() { 0.0 } else { raised.clamp(-1.0, 1.0) };
        }
        self.network.predict_f32(&levelled)
    }
}

/// The root mean square of `samples`, less any offset.
pub(crate) fn deviation(samples: &[f32]) -> f32 {
    let mean = mean_of(samples, |x| x);
    mean_of(samples, |x| (x - mean).powi(2)).sqrt()
}

/// Several sums side by side, which the compiler can keep in a vector.
fn mean_of(samples: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (groups, rest) = samples.as_chunks::<16>();
    let mut sums = [0.0; 16];
    for group in groups {
        sums.iter_mut().zip(group).for_each(|(sum, &x)| *sum += term(x));
    }
    sums.into_iter().chain(rest.iter().map(|&x| term(x))).sum::<f32>() / samples.len() as f32
}
