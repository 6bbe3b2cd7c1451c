//! Whether a window's voice has the pitch of speech.
//!
//! Every word has a vowel, which is periodic at a low pitch. A bark, a crow or a baby's cry is
//! higher, and a sneeze is mostly not periodic. Periods are found by YIN's difference function.

use std::ops::Range;

use super::Window;
use crate::SAMPLE_RATE;
use crate::vad::SLICE;

/// In hertz. Children speak at about 300.
const HIGHEST_PITCH: f64 = 350.0;
/// The periods that are tried, in samples: from 2 kHz down to 63 Hz.
const PERIODS: Range<usize> = 8..SLICE;
/// The samples that are compared with those a period later.
const COMPARED: usize = 2 * SLICE;
/// A sound is periodic if its least difference is below this share of the mean difference.
const PERIODIC: f32 = 0.4;
/// Multiples of a period differ as little as it does, so the shortest within this much is taken.
const TOLERANCE: f32 = 0.1;
/// Only sound with this share of the loudest moment's power counts.
const LOUD: f32 = 0.1;
/// In a word, vowels take at least this share of that.
const LEAST_VOWEL: f32 = 1.0 / 3.0;

impl Window {
    /// Whether the loud part of the voice in `time` has a vowel at a speaking pitch.
    pub fn has_vowel(&self, time: Range<f64>) -> bool {
        let runs = self.slices[self.indices(time)].windows(COMPARED / SLICE + 1);
        let frames = Vec::from_iter(
            (runs.filter(|run| run.iter().any(|slice| self.is_voiced(slice))))
                .map(|run| Vec::from_iter(run.iter().flat_map(|slice| &slice.samples).copied()))
                .filter(|frame| frame.len() == COMPARED + SLICE),
        );
        let peak = frames.iter().map(|frame| power(frame)).fold(0.0, f32::max);
        let loud = Vec::from_iter(frames.iter().filter(|frame| power(frame) >= LOUD * peak));
        let vowels =
            loud.iter().filter(|frame| pitch(frame).is_some_and(|pitch| pitch < HIGHEST_PITCH));
        vowels.count() as f32 >= LEAST_VOWEL * loud.len() as f32
    }
}

fn power(frame: &[f32]) -> f32 {
    let mean = frame.iter().sum::<f32>() / frame.len() as f32;
    frame.iter().map(|sample| (sample - mean).powi(2)).sum()
}

/// In hertz, if `frame` is periodic.
fn pitch(frame: &[f32]) -> Option<f64> {
    let mut total = 0.0;
    let differences = Vec::from_iter((0..PERIODS.end).map(|lag| {
        let pairs = frame[..COMPARED].iter().zip(&frame[lag..]);
        let difference: f32 = pairs.map(|(early, late)| (early - late).powi(2)).sum();
        total += difference;
        difference * lag as f32 / total
    }));
    let least = differences[PERIODS].iter().copied().fold(1.0, f32::min);
    let is_dip = |&lag: &usize| {
        differences[lag] <= least + TOLERANCE
            && differences.get(lag + 1).is_none_or(|&next| next >= differences[lag])
    };
    let period = PERIODS.clone().find(is_dip).filter(|_| least < PERIODIC)?;
    Some(SAMPLE_RATE / period as f64)
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;
    use crate::vad::Slice;

    /// A window of tones, each with its pitch, its level and its number of slices.
    fn tones(parts: &[(f64, f64, usize)]) -> Window {
        let samples = Vec::from_iter(parts.iter().flat_map(|&(hertz, level, slices)| {
            (0..slices * SLICE)
                .map(move |at| (level * (TAU * hertz * at as f64 / SAMPLE_RATE).sin()) as f32)
        }));
        let slices = (0..)
            .step_by(SLICE)
            .zip(samples.chunks(SLICE))
            .map(|(position, samples)| Slice { position, samples: samples.to_vec(), score: 1.0 });
        Window::new(slices.collect(), 0.5)
    }

    #[test]
    fn a_vowel_is_low_and_among_the_loudest_sounds() {
        let has_vowel = |parts| tones(parts).has_vowel(0.0..f64::MAX);
        assert!(has_vowel(&[(3000.0, 0.3, 10), (120.0, 0.3, 12)]));
        assert!(has_vowel(&[(300.0, 0.001, 12)]));
        assert!(!has_vowel(&[(600.0, 0.3, 12)]));
        assert!(!has_vowel(&[(100.0, 0.01, 60), (600.0, 0.3, 12)]));
    }

    #[test]
    fn a_tone_has_its_fundamental_s_pitch_even_without_it_and_noise_has_none() {
        let frame = |sample: &mut dyn FnMut(f64) -> f64| {
            Vec::from_iter((0..COMPARED + SLICE).map(|at| sample(at as f64 / SAMPLE_RATE) as f32))
        };
        for hertz in [80.0, 210.0, 330.0, 640.0] {
            let harmonics = |time: f64| [2.0, 3.0, 4.0].map(|nth| (TAU * nth * hertz * time).sin());
            let found = pitch(&frame(&mut |time| harmonics(time).iter().sum())).unwrap();
            assert!((found / hertz - 1.0).abs() < 0.03, "{found} for {hertz}");
        }
        let mut random = fastrand::Rng::with_seed(1);
        assert_eq!(pitch(&frame(&mut |_| random.f64())), None);
        assert_eq!(pitch(&frame(&mut |_| 0.0)), None);
    }
}
