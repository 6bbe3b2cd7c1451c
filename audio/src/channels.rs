//! Mixes or picks a block's channels, and notices when a mix loses what they hold.

use std::f64::consts::TAU;
use std::path::{Path, PathBuf};

use crate::Warnings;
use crate::block::Block;
use crate::layout::Layout;

/// How much audio is judged at a time, in seconds.
const STRETCH: f64 = 5.0;
/// The share of the power of unrelated channels below which a mix counts as cancelled: -10 dB.
const CANCELLED: f64 = 0.1;
/// The power below which a stretch is too quiet to judge: -70 dB of full scale.
const SILENT: f64 = 1e-7;
/// A channel for low-frequency effects ends at 120 Hz. One whose RMS frequency is above this many
/// hertz holds something else, if its power is above that of dither: -50 dB of full scale.
const HIGHEST_BASS: f64 = 300.0;
const AUDIBLE: f64 = 1e-5;

pub(crate) enum Selection {
    /// The watch is `None` once it has warned.
    Mix(Option<MixWatch>),
    One(usize),
    /// The name is `None` once there has been a warning of further channels.
    Split {
        channels: usize,
        name: Option<PathBuf>,
        warnings: Warnings,
    },
}

impl Selection {
    pub(crate) fn mix(name: &Path, warnings: Warnings) -> Self {
        Self::Mix(Some(MixWatch { name: name.to_owned(), warnings, ..Default::default() }))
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

    pub(crate) fn apply(&mut self, block: Block) -> Block {
        let channels = match self {
            Self::Mix(watch) => {
                let shares = block.layout.shares(block.channels.len());
                let mix = mix(&block, &shares);
                watch.take_if(|watch| watch.hear(&block, &shares, &mix));
                vec![mix]
            }
            Self::One(index) => vec![pick(&block, *index)],
            Self::Split { channels, name, warnings } => {
                if let Some(name) = name.take_if(|_| block.channels.len() > *channels) {
                    warnings.add(format!(
                        "{} goes from {channels} to {} channels; only a mix includes the new ones",
                        name.display(),
                        block.channels.len()
                    ));
                }
                (0..*channels).map(|index| pick(&block, index)).collect()
            }
        };
        Block { channels, rate: block.rate, layout: Layout::default() }
    }

    pub(crate) fn finish(&mut self) {
        if let Self::Mix(Some(watch)) = self {
            watch.judge();
        }
    }
}

fn mix(block: &Block, shares: &[f32]) -> Vec<f32> {
    let mut sums = vec![0.0; block.frames()];
    for (channel, share) in block.channels.iter().zip(shares) {
        sums.iter_mut().zip(channel).for_each(|(sum, sample)| *sum += share * sample);
    }
    sums
}

/// A recording can lose channels midway. Mono is then heard on all of them, as a player has it.
fn pick(block: &Block, index: usize) -> Vec<f32> {
    match &block.channels[..] {
        [mono] => mono.clone(),
        channels => channels.get(index).cloned().unwrap_or_else(|| vec![0.0; block.frames()]),
    }
}

/// Compares a mix with what unrelated channels would give, so that silent ones raise no alarm. It
/// also listens to a channel that is left out, since tools label any six microphones as 5.1.
#[derive(Default)]
pub(crate) struct MixWatch {
    name: PathBuf,
    warnings: Warnings,
    start: f64,
    stretch: Stretch,
}

/// Energies are power times seconds.
#[derive(Default)]
struct Stretch {
    seconds: f64,
    expected: f64,
    mixed: f64,
    /// The number of the channel that is left out, its energy, and that of its slope.
    dropped: (usize, f64, f64),
}

impl MixWatch {
    /// Returns whether it warned.
    fn hear(&mut self, block: &Block, shares: &[f32], mix: &[f32]) -> bool {
        let (stretch, rate) = (&mut self.stretch, f64::from(block.rate));
        if block.channels.len() > 1 {
            let energy =
                |samples: &[f32]| f64::from(samples.iter().map(|s| s * s).sum::<f32>()) / rate;
            for (index, (channel, &share)) in block.channels.iter().zip(shares).enumerate() {
                stretch.expected += energy(channel) * f64::from(share).powi(2);
                if share == 0.0 {
                    let steps = Vec::from_iter(channel.windows(2).map(|pair| pair[1] - pair[0]));
                    let (_, level, slope) = stretch.dropped;
                    stretch.dropped =
                        (index + 1, level + energy(channel), slope + energy(&steps) * rate * rate);
                }
            }
            stretch.mixed += energy(mix);
        }
        stretch.seconds += block.seconds();
        stretch.seconds >= STRETCH && self.judge()
    }

    fn judge(&mut self) -> bool {
        let Stretch { seconds, expected, mixed, dropped: (number, level, slope) } =
            std::mem::take(&mut self.stretch);
        let (name, start) = (self.name.display(), self.start);
        self.start += seconds;
        if expected > SILENT * seconds && mixed < CANCELLED * expected {
            self.warnings.add(format!(
                "the channels of {name} cancel each other from {start:.2} s, as they are in \
                 opposite phase; choose one channel instead of the mix"
            ));
        } else if level > AUDIBLE * seconds && slope > level * (TAU * HIGHEST_BASS).powi(2) {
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
