//! When a recording has voice.

use std::ops::Range;

/// The voiced times in order, in seconds on the recording's clock.
#[derive(Debug, Default)]
pub(crate) struct Voiced(Vec<Range<f64>>);

impl Extend<Range<f64>> for Voiced {
    /// A time that touches the last joins it.
    fn extend<T: IntoIterator<Item = Range<f64>>>(&mut self, times: T) {
        for time in times {
            match self.0.last_mut() {
                Some(last) if time.start <= last.end + 1e-6 => last.end = time.end,
                _ => self.0.push(time),
            }
        }
    }
}

impl Voiced {
    /// The voiced parts of `time`.
    pub(crate) fn within(&self, time: Range<f64>) -> impl Iterator<Item = Range<f64>> + Clone {
        let later = &self.0[self.0.partition_point(|run| run.end <= time.start)..];
        let parts = later.iter().map(move |run| run.start.max(time.start)..run.end.min(time.end));
        parts.take_while(|part| part.start < part.end)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Range<f64>> + Clone {
        self.0.iter().cloned()
    }

    /// How much of `time` is voiced.
    pub(crate) fn seconds(&self, time: Range<f64>) -> f64 {
        self.within(time).map(|part| part.end - part.start).sum()
    }
}
