//! Log-mel features as Whisper defines them.

use std::collections::VecDeque;
use std::f32::consts::LOG10_E;
use std::f64::consts::TAU;
use std::ops::Range;

use super::filter::FilterBank;
use super::{FRAME, HOP};

/// Values more than this many powers of ten below the largest so far are raised to that.
const DYNAMIC_RANGE: f32 = 8.0;

/// The features of 16 kHz samples, which may arrive in chunks of any size.
pub struct Spectrogram {
    bank: FilterBank,
    /// The samples from the start of the next frame on.
    pending: Vec<f32>,
    /// Whether the first frames have been given the mirrored samples that precede the recording.
    started: bool,
    samples: usize,
    /// `[frame][mel]`, from frame `forgotten` on.
    values: VecDeque<f32>,
    forgotten: usize,
    largest: f32,
}

impl Spectrogram {
    /// Starts a recording, for a model that takes `mels` bands.
    pub fn new(mels: usize) -> Self {
        let hann = |index: usize| (0.5 - 0.5 * (TAU * index as f64 / FRAME as f64).cos()) as f32;
        Self {
            bank: FilterBank::new((0..FRAME).map(hann).collect(), FRAME, mels),
            pending: Vec::new(),
            started: false,
            samples: 0,
            values: VecDeque::new(),
            forgotten: 0,
            largest: f32::MIN,
        }
    }

    /// Takes the next samples.
    pub fn push(&mut self, samples: &[f32]) {
        self.samples += samples.len();
        self.analyse(samples);
    }

    /// Ends the recording, which silence is taken to follow.
    pub fn finish(&mut self) {
        self.analyse(&[0.0; FRAME / 2 + 1]);
    }

    /// The number of frames that are complete.
    pub fn frames(&self) -> usize {
        self.analysed().min(self.samples / HOP)
    }

    /// The features of `frames`, row-major, followed by zeros to make `count` frames.
    pub fn window(&self, frames: Range<usize>, count: usize) -> Vec<f32> {
        let mels = self.bank.bands();
        let place = |frame: usize| (frame.min(self.frames()) - self.forgotten) * mels;
        let floor = self.largest - DYNAMIC_RANGE;
        let present = self.values.range(place(frames.start)..place(frames.end));
        let mut window = Vec::with_capacity(count * mels);
        window.extend(present.map(|value| (value.max(floor) + 4.0) / 4.0));
        window.resize(count * mels, 0.0);
        window
    }

    /// Frees the frames before `frame`, which no window may then include.
    pub fn forget(&mut self, frame: usize) {
        let count = frame.min(self.frames()).saturating_sub(self.forgotten);
        self.values.drain(..count * self.bank.bands());
        self.forgotten += count;
    }

    fn analysed(&self) -> usize {
        self.forgotten + self.values.len() / self.bank.bands()
    }

    fn analyse(&mut self, samples: &[f32]) {
        self.pending.extend(samples);
        if !self.started {
            let Some(mirrored) = self.pending.get(1..=FRAME / 2).map(<[f32]>::to_vec) else {
                return;
            };
            self.pending.splice(..0, mirrored.into_iter().rev());
            self.started = true;
        }

        // The frame that the recording ends in is never used, but counts towards the largest value.
        let wanted = (self.samples / HOP + 1).saturating_sub(self.analysed());
        let frames = self.pending.windows(FRAME).step_by(HOP).take(wanted);
        let consumed = frames.len() * HOP;
        let mut values = self.bank.analyse(frames, |power| power.clamp(1e-10, f32::MAX));
        values.iter_mut().for_each(|value| *value *= LOG10_E);
        self.largest = values.iter().copied().fold(self.largest, f32::max);
        self.values.extend(values);
        self.pending.drain(..consumed);
    }
}
