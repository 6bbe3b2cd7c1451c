//! Log-mel features as Whisper defines them.

use std::collections::VecDeque;
use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use realfft::RealToComplex;

use super::filter::Filter;
use super::{FRAME, HOP};

/// Values more than this many powers of ten below the largest so far are raised to that.
const DYNAMIC_RANGE: f32 = 8.0;

/// The features of 16 kHz samples, which may arrive in chunks of any size.
pub struct Spectrogram {
    fft: Arc<dyn RealToComplex<f32>>,
    window: Vec<f32>,
    filters: Vec<Filter>,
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
            fft: latimer_audio::plan_real_fft(FRAME),
            window: (0..FRAME).map(hann).collect(),
            filters: (0..mels).map(|band| Filter::new(band, mels, FRAME)).collect(),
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
        let mels = self.filters.len();
        let place = |frame: usize| (frame.min(self.frames()) - self.forgotten) * mels;
        let floor = self.largest - DYNAMIC_RANGE;
        let present = self.values.range(place(frames.start)..place(frames.end));
        let scaled = present.map(|value| (value.max(floor) + 4.0) / 4.0);
        scaled.chain(std::iter::repeat(0.0)).take(count * mels).collect()
    }

    /// Frees the frames before `frame`, which no window may then include.
    pub fn forget(&mut self, frame: usize) {
        let count = frame.min(self.frames()).saturating_sub(self.forgotten);
        self.values.drain(..count * self.filters.len());
        self.forgotten += count;
    }

    fn analysed(&self) -> usize {
        self.forgotten + self.values.len() / self.filters.len()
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

        let (mut windowed, mut scratch) = (self.fft.make_input_vec(), self.fft.make_scratch_vec());
        let mut spectrum = self.fft.make_output_vec();
        let mut consumed = 0;
        // The frame that the recording ends in is never used, but counts towards the largest value.
        let wanted = (self.samples / HOP + 1).saturating_sub(self.analysed());
        for frame in self.pending.windows(FRAME).step_by(HOP).take(wanted) {
            for ((windowed, sample), weight) in windowed.iter_mut().zip(frame).zip(&self.window) {
                *windowed = sample * weight;
            }
            self.fft
                .process_with_scratch(&mut windowed, &mut spectrum, &mut scratch)
                .expect("the plan made its own buffers");
            for filter in &self.filters {
                let value = filter.power(&spectrum).clamp(1e-10, f32::MAX).log10();
                self.largest = self.largest.max(value);
                self.values.push_back(value);
            }
            consumed += HOP;
        }
        self.pending.drain(..consumed);
    }
}
