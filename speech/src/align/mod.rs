//! Times a known text by what a model has heard.
//!
//! The words of both are compared (`matching`), the text's take the times of their matches
//! (`timing`), and are then moved to fit the recording's `pauses`.

mod matching;
mod pauses;
mod timing;
mod units;

use std::ops::Range;

use timing::Timed;
use units::Unit;

use crate::vad::Voiced;
use crate::{Segment, Word};

/// A longer sentence, in seconds, is divided at its next pause, and at twice that anywhere.
const LONG_SEGMENT: f64 = 20.0;
const PAUSE: f64 = 0.3;
/// Fewer words that are not in the text are not worth a warning.
const LEAST_EXTRA_WORDS: usize = 8;

/// The segments of `script`, and warnings about where it differs from what was `heard`.
pub(crate) fn align(
    script: &str,
    heard: &[Segment],
    voiced: &Voiced,
) -> (Vec<Segment>, Vec<String>) {
    let (written, spoken) = (units::of_script(script), units::of_segments(heard));
    let matches = matching::find(&written, &spoken);
    let mut times = timing::of(&written, &spoken, &matches, voiced);
    pauses::fit(&written, &mut times, voiced);

    let mut segments = Vec::<Segment>::new();
    let (mut unspoken, mut is_open) = (Vec::new(), false);
    for (unit, Timed { time, probability, is_spoken }) in written.iter().zip(times) {
        let [start, end] = [time.start, time.end].map(|seconds| (seconds * 100.0).round() / 100.0);
        let goes_on = |last: &Segment| {
            let most = LONG_SEGMENT * if start - last.end >= PAUSE { 1.0 } else { 2.0 };
            last.unspoken != is_spoken && start - last.start < most
        };
        if !(is_open && segments.last().is_some_and(goes_on)) {
            let source = nearest(heard, f64::midpoint(start, end));
            let (id, speaker) = (segments.len(), source.and_then(|it| it.speaker.clone()));
            let language = source.map(|it| it.language.clone()).unwrap_or_default();
            segments.push(Segment {
                id,
                start,
                speaker,
                language,
                unspoken: !is_spoken,
                ..Segment::default()
            });
        }
        let segment = segments.last_mut().expect("one is open");
        segment.text += &unit.text;
        segment.end = end;
        segment.words.push(Word::new(start..end, &unit.text, probability));
        unspoken.extend((!is_spoken).then_some(unit.line));
        is_open = !unit.ends_sentence;
    }

    let extra = matches.extra.iter().filter(|run| run.len() >= LEAST_EXTRA_WORDS);
    (segments, warnings(&unspoken, &Vec::from_iter(extra.map(|run| span(&spoken[run.clone()])))))
}

fn nearest(segments: &[Segment], time: f64) -> Option<&Segment> {
    segments.get(segments.partition_point(|segment| segment.end < time)).or(segments.last())
}

fn span(units: &[Unit]) -> Range<f64> {
    units[0].time.start..units[units.len() - 1].time.end
}

/// `unspoken` has the line of each such word.
fn warnings(unspoken: &[usize], extra: &[Range<f64>]) -> Vec<String> {
    let missing = unspoken.first().map(|line| {
        format!("{} word(s) of the text were not heard, the first in line {line}", unspoken.len())
    });
    let added = extra.first().map(|Range { start, end }| {
        let count = extra.len();
        format!("{count} stretch(es) of speech are not in the text, the first from {start:.1} to {end:.1} s")
    });
    missing.into_iter().chain(added).collect()
}
