//! From a time in a window, whose pauses have been taken out, to the recording's clock.

use std::ops::Range;

/// A window's unbroken stretches, in order.
#[derive(Clone, Debug)]
pub struct Timeline(Vec<Stretch>);

/// When a stretch starts, in seconds.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    in_window: f64,
    in_recording: f64,
}

impl Timeline {
    pub(crate) fn starting_at(in_recording: f64) -> Self {
        Self(vec![Stretch { in_window: 0.0, in_recording }])
    }

    pub(crate) fn jump(&mut self, in_window: f64, in_recording: f64) {
        self.0.push(Stretch { in_window, in_recording });
    }

    /// Whether any pause was taken out.
    pub fn has_gaps(&self) -> bool {
        self.0.len() > 1
    }

    /// The index of the stretch that holds the middle of `time`.
    pub fn stretch(&self, time: &Range<f64>) -> usize {
        let middle = f64::midpoint(time.start, time.end);
        self.0[1..].partition_point(|stretch| stretch.in_window <= middle)
    }

    /// When the stretch at `index` starts in the window.
    pub fn start_of(&self, index: usize) -> f64 {
        self.0[index].in_window
    }

    /// The part of `time` that lies in that stretch, on the recording's clock, to a hundredth.
    pub fn place(&self, time: Range<f64>) -> Range<f64> {
        let index = self.stretch(&time);
        let Stretch { in_window, in_recording } = self.0[index];
        let end = self.0.get(index + 1).map_or(f64::INFINITY, |next| next.in_window);
        let place = |time: f64| {
            ((time.clamp(in_window, end) - in_window + in_recording) * 100.0).round() / 100.0
        };
        place(time.start)..place(time.end)
    }

    /// The window's time for `time` on the recording's clock. One that was left out is at its gap.
    pub(crate) fn in_window(&self, time: f64) -> f64 {
        let index = self.0[1..].partition_point(|stretch| stretch.in_recording <= time);
        let Stretch { in_window, in_recording } = self.0[index];
        let end = self.0.get(index + 1).map_or(f64::INFINITY, |next| next.in_window);
        (time - in_recording + in_window).clamp(in_window, end)
    }

    /// All of `time` on the recording's clock, with any pauses that were taken out of it.
    pub fn span(&self, time: Range<f64>) -> Range<f64> {
        // A time that ends where a stretch starts belongs to the stretch before.
        let last = (time.end - 0.001).max(time.start);
        self.place(time.start..time.start).start..self.place(last..time.end).end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_placed_in_a_removed_pause() {
        let mut timeline = Timeline::starting_at(5.0);
        timeline.jump(2.0, 70.0);
        assert_eq!(timeline.place(0.5..1.0), 5.5..6.0);
        assert_eq!(timeline.place(1.5..2.1), 6.5..7.0);
        assert_eq!(timeline.place(1.9..2.5), 70.0..70.5);
        assert_eq!([timeline.span(1.0..2.0), timeline.span(1.0..3.0)], [6.0..7.0, 6.0..71.0]);
    }
}
