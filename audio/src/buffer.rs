//! Decoded, planar samples at the recording's own rate.

use std::ops::Range;

use crate::layout::Layout;

/// Float recordings may pass full scale, and some are scaled like 16-bit integers. This limit
/// admits both and keeps a power spectrum far from overflow.
const MAX_AMPLITUDE: f32 = 32_768.0;

/// Finite samples in one or more channels of equal length.
pub(crate) struct AudioBuffer {
    pub(crate) channels: Vec<Vec<f32>>,
    pub(crate) rate: u32,
    pub(crate) layout: Layout,
}

impl AudioBuffer {
    /// Replaces NaN and the infinities with silence, since one would spread through a whole FFT.
    pub(crate) fn new(mut channels: Vec<Vec<f32>>, rate: u32) -> Self {
        for channel in &mut channels {
            for sample in channel {
                *sample = if sample.is_finite() {
                    sample.clamp(-MAX_AMPLITUDE, MAX_AMPLITUDE)
                } else {
                    0.0
                };
            }
        }
        Self { channels, rate, layout: Layout::default() }
    }

    pub(crate) fn with_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    pub(crate) fn frames(&self) -> usize {
        self.channels.first().map_or(0, Vec::len)
    }

    pub(crate) fn seconds(&self) -> f64 {
        self.frames() as f64 / f64::from(self.rate)
    }

    /// The frame nearest to a time, clamped to the buffer.
    pub(crate) fn frame_at(&self, seconds: f64) -> usize {
        ((seconds * f64::from(self.rate)).round() as usize).min(self.frames())
    }

    pub(crate) fn keep(&mut self, frames: Range<usize>) {
        for channel in &mut self.channels {
            channel.truncate(frames.end);
            channel.drain(..frames.start.min(frames.end));
        }
    }

    pub(crate) fn split_off(&mut self, frame: usize) -> Self {
        let channels = self.channels.iter_mut().map(|channel| channel.split_off(frame)).collect();
        Self { channels, ..*self }
    }
}

/// One of the `count` channels that are interleaved in `samples`.
pub(crate) fn deinterleave(samples: &[f32], count: usize, channel: usize) -> Vec<f32> {
    samples.chunks_exact(count).map(|frame| frame[channel]).collect()
}
