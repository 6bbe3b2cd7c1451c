//! Downmixes or selects channels, and warns when the downmix loses audio.

use std::f64::consts::TAU;
use std::path::{Path, PathBuf};

use crate::Warnings;
use crate::buffer::AudioBuffer;
use crate::layout::Layout;

/// How much audio is checked at a time.
const CHECK_SECONDS: f64 = 5.0;
/// The share of the power of unrelated channels below which a mix counts as cancelled: -10 dB.
const CANCELLED: f64 = 0.1;
/// The power below which audio is too quiet to check: -70 dB of full scale.
const SILENT: f64 = 1e-7;
/// A channel for low-frequency effects ends at 120 Hz. One whose RMS frequency is above this many
/// hertz holds something else, if its power is above that of dither: -50 dB of full scale.
const MAX_BASS_HERTZ: f64 = 300.0;
const AUDIBLE: f64 = 1e-5;

pub(crate) enum ChannelSelection {
    /// The check is `None` once it has warned.
    Mix(Option<MixCheck>),
    One(usize),
    /// The name is `None` once there has been a warning of further channels.
    Split {
        channels: usize,
        name: Option<PathBuf>,
        warnings: Warnings,
    },
}

impl ChannelSelection {
    pub(crate) fn mix(name: &Path, warnings: Warnings) -> Self {
        Self::Mix(Some(MixCheck { name: name.to_owned(), warnings, ..Default::default() }))
    }

    pub(crate) fn split(name: &Path, channels: usize, warnings: Warnings) -> Self {
        Self::Split { channels, name: Some(name.to_owned()), warnings }
    }

    pub(crate) fn outputs(&self) -> usize {
        match self {
            Self::Mix(_) | Self::One(_) => 1,
            Self::Split { channels, .. } => *channels,
        }
    }

    pub(crate) fn apply(&mut self, buffer: AudioBuffer) -> AudioBuffer {
        let channels = match self {
            Self::Mix(check) => {
                let weights = buffer.layout.weights(buffer.channels.len());
                let mix = mix(&buffer, &weights);
                check.take_if(|check| check.observe(&buffer, &weights, &mix));
                vec![mix]
            }
            Self::One(index) => vec![pick(&buffer, *index)],
            Self::Split { channels, name, warnings } => {
                if let Some(name) = name.take_if(|_| buffer.channels.len() > *channels) {
                    warnings.add(format!(
                        "{} goes from {channels} to {} channels; only a mix includes the new ones",
                        name.display(),
                        buffer.channels.len()
                    ));
                }
                (0..*channels).map(|index| pick(&buffer, index)).collect()
            }
        };
        AudioBuffer { channels, rate: buffer.rate, layout: Layout::default() }
    }

    pub(crate) fn finish(&mut self) {
        if let Self::Mix(Some(check)) = self {
            check.warn_if_lossy();
        }
    }
}

fn mix(buffer: &AudioBuffer, weights: &[f32]) -> Vec<f32> {
    let mut sums = vec![0.0; buffer.frames()];
    for (channel, weight) in buffer.channels.iter().zip(weights) {
        sums.iter_mut().zip(channel).for_each(|(sum, sample)| *sum += weight * sample);
    }
    sums
}

/// A recording can lose channels midway. Mono is then copied to all of them, as players do.
fn pick(buffer: &AudioBuffer, index: usize) -> Vec<f32> {
    match &buffer.channels[..] {
        [mono] => mono.clone(),
        channels => channels.get(index).cloned().unwrap_or_else(|| vec![0.0; buffer.frames()]),
    }
}

/// Detects phase cancellation, by comparing the mix's energy with that of uncorrelated channels.
/// Also detects speech in the dropped LFE channel, since tools label any six microphones as 5.1.
#[derive(Default)]
pub(crate) struct MixCheck {
    name: PathBuf,
    warnings: Warnings,
    start: f64,
    energies: Energies,
}

/// Sums over up to [`CHECK_SECONDS`], in power times seconds.
#[derive(Default)]
struct Energies {
    seconds: f64,
    expected: f64,
    mixed: f64,
    /// The number of the channel that is left out, its energy, and that of its derivative.
    dropped: (usize, f64, f64),
}

impl MixCheck {
    /// Returns whether it warned.
    fn observe(&mut self, buffer: &AudioBuffer, weights: &[f32], mix: &[f32]) -> bool {
        let (energies, rate) = (&mut self.energies, f64::from(buffer.rate));
        if buffer.channels.len() > 1 {
            let energy =
                |samples: &[f32]| f64::from(samples.iter().map(|s| s * s).sum::<f32>()) / rate;
            for (index, (channel, &weight)) in buffer.channels.iter().zip(weights).enumerate() {
                energies.expected += energy(channel) * f64::from(weight).powi(2);
                if weight == 0.0 {
                    let steps = Vec::from_iter(channel.windows(2).map(|pair| pair[1] - pair[0]));
                    let (_, level, slope) = energies.dropped;
                    energies.dropped =
                        (index + 1, level + energy(channel), slope + energy(&steps) * rate * rate);
                }
            }
            energies.mixed += energy(mix);
        }
        energies.seconds += buffer.seconds();
        energies.seconds >= CHECK_SECONDS && self.warn_if_lossy()
    }

    fn warn_if_lossy(&mut self) -> bool {
        let Energies { seconds, expected, mixed, dropped: (number, level, slope) } =
            std::mem::take(&mut self.energies);
        let (name, start) = (self.name.display(), self.start);
        self.start += seconds;
        if expected > SILENT * seconds && mixed < CANCELLED * expected {
            self.warnings.add(format!(
                "the channels of {name} cancel each other from {start:.2} s, as they are in \
                 opposite phase; choose one channel instead of the mix"
            ));
        } else if level > AUDIBLE * seconds && slope > level * (TAU * MAX_BASS_HERTZ).powi(2) {
            self.warnings.add(format!(
                "channel {number} of {name} is labelled as low-frequency effects and is not in the \
                 mix, but holds more than bass from {start:.2} s; split the channels to hear it"
            ));
        } else {
            return false;
        }
        true
    }
}
