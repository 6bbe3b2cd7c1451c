//! Converts a stream of mono samples to 16 kHz, with no delay and no change of duration.

use std::ops::RangeInclusive;
use std::sync::Arc;

use realfft::{RealFftPlanner, RealToComplex};
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler as _};

use crate::{ErrorKind, SAMPLE_RATE};

/// The accepted rates. The filter's size grows with the rate, so a damaged header must not set it.
pub(crate) const RATES: RangeInclusive<u32> = 4_000..=384_000;

/// The filter spans one chunk, and at this length it passes everything below 7.8 kHz.
const CHUNKS_PER_SECOND: u32 = 32;

pub(crate) fn check_rate(rate: u32) -> Result<(), ErrorKind> {
    match RATES.contains(&rate) {
        true => Ok(()),
        false => Err(ErrorKind::SampleRate(rate)),
    }
}

/// Plans a forward FFT of `len` real samples.
///
/// Every crate that names a planner compiles all of `rustfft` again. The resampler has compiled it
/// here, so other crates should call this.
#[inline(never)]
pub fn plan_real_fft(len: usize) -> Arc<dyn RealToComplex<f32>> {
    RealFftPlanner::new().plan_fft_forward(len)
}

/// Resamples from one rate. `n` samples in give `ceil(n * 16000 / rate)` out.
pub(crate) struct Resampler {
    rate: u32,
    filter: Fft<f32>,
    /// Input that does not fill a chunk yet.
    pending: Vec<f32>,
    /// Output still to be dropped, to cancel the filter's delay.
    delay: usize,
    input_len: u64,
    output_len: u64,
}

impl Resampler {
    pub(crate) fn new(rate: u32) -> Result<Self, ErrorKind> {
        check_rate(rate)?;
        // The delay is half a chunk. With an even number of periods in a chunk, that is a whole
        // number of samples at both rates.
        let period = rate / greatest_common_divisor(rate, SAMPLE_RATE);
        let chunk_len = (rate / CHUNKS_PER_SECOND).next_multiple_of(2 * period) as usize;
        let filter = Fft::new(rate as usize, SAMPLE_RATE as usize, chunk_len, 1, FixedSync::Both)
            .map_err(|_| ErrorKind::SampleRate(rate))?;
        Ok(Self {
            rate,
            delay: filter.output_delay(),
            filter,
            pending: Vec::new(),
            input_len: 0,
            output_len: 0,
        })
    }

    pub(crate) fn rate(&self) -> u32 {
        self.rate
    }

    /// Takes `samples`, and appends to `output` what they complete.
    pub(crate) fn push(&mut self, samples: &[f32], output: &mut Vec<f32>) {
        self.input_len += samples.len() as u64;
        self.pending.extend_from_slice(samples);
        while self.pending.len() >= self.filter.input_frames_next() {
            self.convert_chunk(output);
        }
    }

    /// Appends to `output` all that is still inside the filter.
    pub(crate) fn finish(mut self, output: &mut Vec<f32>) {
        let expected = (self.input_len * u64::from(SAMPLE_RATE)).div_ceil(u64::from(self.rate));
        while self.output_len < expected {
            self.pending.resize(self.filter.input_frames_next(), 0.0);
            self.convert_chunk(output);
        }
        output.truncate(output.len() - (self.output_len - expected) as usize);
    }

    fn convert_chunk(&mut self, output: &mut Vec<f32>) {
        let chunk_len = self.filter.input_frames_next();
        let input =
            InterleavedSlice::new(&self.pending[..], 1, chunk_len).expect("a chunk is pending");
        let converted = self.filter.process(&input, None);
        let converted = converted.expect("the input is one chunk").take_data();
        self.pending.drain(..chunk_len);

        let late = self.delay.min(converted.len());
        self.delay -= late;
        self.output_len += (converted.len() - late) as u64;
        output.extend_from_slice(&converted[late..]);
    }
}

fn greatest_common_divisor(a: u32, b: u32) -> u32 {
    match b {
        0 => a,
        _ => greatest_common_divisor(b, a % b),
    }
}
