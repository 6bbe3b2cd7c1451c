//! Places decoded audio in time: applies the track's edits, and fills gaps with silence.
//!
//! Times are in seconds. A track's own time starts at its first decoded sample, so it includes
//! the encoder's delay.

use std::collections::VecDeque;
use std::mem;

use crate::buffer::AudioBuffer;

/// A shorter gap is taken for the jitter of a recorder's timestamps.
const JITTER: f64 = 0.1;
/// The threshold at the start and after damage, which allows only for rounded timestamps.
const ROUNDING: f64 = 0.002;
/// Lost data can show in this many timestamps, as a codec may need a packet to recover.
const STRICT_TIMESTAMPS: u8 = 3;

/// The budget for inserted silence, which bounds the effect of a corrupt timestamp. It grows with
/// the audio decoded and with the bytes lost.
const INITIAL_BUDGET: f64 = 600.0;
const BUDGET_PER_SECOND: f64 = 10.0;
const BUDGET_PER_LOST_BYTE: f64 = 0.002;

/// The samples in a buffer of silence, over all channels.
const SILENCE_LEN: usize = 16_384;

/// A range of a track that is played after `pause` seconds of silence, as in an MP4 edit list.
#[derive(Clone, Copy)]
pub(crate) struct Edit {
    pub(crate) pause: f64,
    pub(crate) start: f64,
    pub(crate) end: f64,
}

impl Edit {
    pub(crate) fn from(start: f64) -> Self {
        Self { pause: 0.0, start, end: f64::INFINITY }
    }
}

#[derive(Default)]
pub(crate) struct Timeline {
    edits: VecDeque<Edit>,
    /// The container's timestamp for the track's time zero.
    origin: Option<f64>,
    strict_timestamps: u8,
    latest_gap: f64,
    /// The track's time at the end of the input so far, and of the output.
    received: f64,
    passed: f64,
    /// Pending output, in this order.
    remainder: Option<AudioBuffer>,
    silence: f64,
    buffer: Option<AudioBuffer>,
    /// The channels and the rate of the latest buffer, which inserted silence copies.
    shape: Option<(usize, u32)>,
    /// What has been added to [`INITIAL_BUDGET`], less what has been spent.
    budget: f64,
    elapsed: f64,
}

impl Timeline {
    /// Starts a track. Its edits are in order and do not overlap.
    pub(crate) fn begin(&mut self, edits: &[Edit]) {
        self.edits.clear();
        for &edit in edits {
            let pause = if self.spend_budget(edit.pause) { edit.pause } else { 0.0 };
            self.edits.push_back(Edit { pause, ..edit });
        }
        (self.origin, self.received, self.passed) = (None, 0.0, 0.0);
        // The first timestamp sets the origin, and the second may show that the audio starts later.
        self.strict_timestamps = 2;
    }

    /// Drops the start of a track whose container declared no delay.
    pub(crate) fn assume_delay(&mut self, seconds: f64) {
        if let Some(edit) = self.edits.front_mut().filter(|edit| edit.start == 0.0) {
            edit.start = seconds;
        }
    }

    /// The length of the output so far, over all tracks.
    pub(crate) fn elapsed(&self) -> f64 {
        self.elapsed
    }

    pub(crate) fn has_audio(&self) -> bool {
        self.shape.is_some()
    }

    /// Takes a buffer, once [`Self::pop`] has returned `None`.
    pub(crate) fn push(&mut self, buffer: AudioBuffer) {
        self.received += buffer.seconds();
        self.budget += BUDGET_PER_SECOND * buffer.seconds();
        self.shape = Some((buffer.channels.len(), buffer.rate));
        self.buffer = Some(buffer);
    }

    /// Notes that `bytes` could not be read, and that they held at least `seconds`.
    pub(crate) fn record_loss(&mut self, bytes: u64, seconds: f64) {
        self.origin.get_or_insert(0.0);
        self.strict_timestamps = STRICT_TIMESTAMPS;
        self.budget += BUDGET_PER_LOST_BYTE * bytes as f64;
        self.fill(seconds);
    }

    /// Takes the next packet's timestamp. Returns a gap that exceeds the silence budget.
    pub(crate) fn sync_to(&mut self, timestamp: f64) -> Option<f64> {
        let gap = timestamp - *self.origin.get_or_insert(timestamp - self.received) - self.received;
        // One timestamp may be damaged, so a gap without lost data must show in two in a row.
        let gap = match self.strict_timestamps {
            0 => Some(gap.min(mem::replace(&mut self.latest_gap, gap))).filter(|&gap| gap > JITTER),
            _ => Some(gap).filter(|&gap| gap > ROUNDING),
        };
        self.strict_timestamps = self.strict_timestamps.saturating_sub(1);
        let gap = gap?;
        self.latest_gap = 0.0;
        let is_too_long = !self.fill(gap);
        if is_too_long {
            self.origin = Some(timestamp - self.received);
        }
        is_too_long.then_some(gap)
    }

    /// Takes the timestamp after which the track holds only the encoder's padding.
    pub(crate) fn end_at(&mut self, timestamp: f64) {
        let end = timestamp - self.origin.unwrap_or(0.0);
        if let Some(edit) = self.edits.back_mut().filter(|_| end >= self.received - JITTER) {
            edit.end = end;
        }
    }

    pub(crate) fn pop(&mut self) -> Option<AudioBuffer> {
        let shape = self.shape?;
        while let Some(edit) = self.edits.front_mut() {
            let buffer = match take_silence(&mut edit.pause, shape) {
                Some(pause) => pause,
                None => {
                    let edit = *edit;
                    let buffer = (self.remainder.take())
                        .or_else(|| take_silence(&mut self.silence, shape))
                        .or_else(|| self.buffer.take())?;
                    self.cut(buffer, edit)
                }
            };
            if buffer.frames() > 0 {
                self.elapsed += buffer.seconds();
                return Some(buffer);
            }
        }
        (self.remainder, self.silence, self.buffer) = (None, 0.0, None);
        None
    }

    fn cut(&mut self, mut buffer: AudioBuffer, edit: Edit) -> AudioBuffer {
        let [start, end] = [edit.start, edit.end].map(|time| buffer.frame_at(time - self.passed));
        if end < buffer.frames() {
            self.remainder = Some(buffer.split_off(end));
            self.edits.pop_front();
        }
        self.passed += buffer.seconds();
        buffer.keep(start..end);
        buffer
    }

    fn fill(&mut self, seconds: f64) -> bool {
        let allowed = self.spend_budget(seconds);
        if allowed {
            self.silence += seconds;
            self.received += seconds;
        }
        allowed
    }

    fn spend_budget(&mut self, seconds: f64) -> bool {
        let allowed = seconds <= INITIAL_BUDGET + self.budget;
        if allowed {
            self.budget -= seconds;
        }
        allowed
    }
}

fn take_silence(seconds: &mut f64, (channels, rate): (usize, u32)) -> Option<AudioBuffer> {
    let frames = ((*seconds * f64::from(rate)).round() as usize).min(SILENCE_LEN / channels);
    *seconds -= frames as f64 / f64::from(rate);
    (frames > 0).then(|| AudioBuffer::new(vec![vec![0.0; frames]; channels], rate))
}
