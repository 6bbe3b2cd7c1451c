//! Puts a window's segments and words in order, gives each a length, and keeps them in the window.
//!
//! The model's timestamps can run past the audio, and its attention can give several words one
//! moment. Times that are sound already do not change.

use std::ops::Range;

use crate::speaking_rate::{FASTEST, letters};
use latimer_speech::Segment;

/// Times are in hundredths of a second.
const TICKS: f64 = 100.0;

/// A word, or a segment that has none.
struct Item<'a> {
    start: &'a mut f64,
    end: &'a mut f64,
    /// Its least length, in ticks.
    least: f64,
}

/// `window` is in seconds on the recording's clock, as the segments are.
pub(crate) fn put_in_order(segments: &mut [Segment], window: Range<f64>) {
    let (first, last) = ((window.start * TICKS).round(), (window.end * TICKS).round());
    let mut items = Vec::from_iter(segments.iter_mut().flat_map(items));
    let needed: f64 = items.iter().map(|item| item.least).sum();
    let scale = ((last - first) / needed).min(1.0);

    let mut reached = first;
    for item in &mut items {
        *item.start = (*item.start * TICKS).round().max(reached);
        *item.end = (*item.end * TICKS).round().max(*item.start + scale * item.least);
        reached = *item.end;
    }
    reached = last;
    for item in items.iter_mut().rev() {
        let end = item.end.min(reached);
        reached = item.start.min(end - scale * item.least).max(first);
        (*item.start, *item.end) = (reached / TICKS, end / TICKS);
    }
    for segment in segments {
        if let Some((first, last)) = segment.words.first().zip(segment.words.last()) {
            (segment.start, segment.end) = (first.start, last.end);
        }
    }
}

fn items(segment: &mut Segment) -> Vec<Item<'_>> {
    let Segment { start, end, text, words, .. } = segment;
    let is_hurried = letters(text) > FASTEST * (*end - *start);
    let least =
        |text: &str| if is_hurried { (letters(text) * TICKS / FASTEST).ceil() } else { 0.0 };
    let item = |start, end, text: &str| Item { start, end, least: least(text).max(1.0) };
    if words.is_empty() {
        return vec![item(start, end, text)];
    }
    words.iter_mut().map(|word| item(&mut word.start, &mut word.end, &word.text)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled(times: &[(f64, f64, &str)], window: Range<f64>) -> Vec<(f64, f64)> {
        let segment = |&(start, end, text): &(f64, f64, &str)| Segment::new(start..end, text);
        let mut segments = Vec::from_iter(times.iter().map(segment));
        put_in_order(&mut segments, window);
        segments.iter().map(|segment| (segment.start, segment.end)).collect()
    }

    #[test]
    fn sound_times_stay() {
        let times = [(0.07, 1.13, " One."), (2.0, 4.57, " Two.")];
        assert_eq!(settled(&times, 0.0..5.0), [(0.07, 1.13), (2.0, 4.57)]);
    }

    #[test]
    fn text_at_or_past_the_end_takes_its_time_from_what_comes_before() {
        let times = [(0.0, 5.0, " One."), (5.0, 5.0, " Twenty letters here"), (7.0, 9.0, " A")];
        assert_eq!(settled(&times, 0.0..5.0), [(0.0, 4.59), (4.59, 4.99), (4.99, 5.0)]);
    }
}
