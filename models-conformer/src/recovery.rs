//! Finds the speech that a search has skipped, and the words that it has invented. Times are in
//! seconds, on a window's clock.

use std::ops::Range;

use latimer_speech::{Pause, SAMPLE_RATE, TimedWord, Window};

/// A stretch with this much voice and no word has been skipped.
const SKIPPED: f64 = 1.0;
/// What is kept on each side of its voice.
const MARGIN: f64 = 0.25;
/// A longer skipped stretch is divided at its pauses, since the model tends to skip the same stretch again.
const LONGEST_UNDIVIDED: f64 = 5.0;
/// A shorter pause may lie inside a word.
const SHORTEST_PAUSE: f64 = 0.12;
/// The least voice in each part of such a stretch, and in a window that can get a warning for its words.
const PHRASE: f64 = 2.0;
/// A window with this much skipped voice in a row has not been understood.
const MUCH_SKIPPED: f64 = 4.0;
/// Nobody starts this many words in this time.
const CRAMMED: (usize, f64) = (4, 0.2);

/// Words whose tokens have a lower mean probability than this may be invented.
const GUESSED: f32 = 0.5;
/// A window whose tokens have a lower one gets a warning.
const DOUBTFUL: f32 = 0.7;
/// Words whose tokens have at least this are kept without other evidence.
const SURE: f32 = 0.85;

/// The stretches of `window` to search again. If it has no `words` at all, any voice will do.
pub(crate) fn skipped(window: &Window, words: &[TimedWord]) -> Vec<Range<f64>> {
    let least = if words.is_empty() { MARGIN } else { SKIPPED };
    let voiced = gaps(window, words).filter(|gap| window.voiced(gap.clone()) >= least);
    let pieces = voiced.flat_map(|gap| divided(window, trimmed(window, gap)));
    pieces.map(|piece| trimmed(window, piece)).filter(|piece| !piece.is_empty()).collect()
}

/// The parts to search next, of a stretch that gave no word even by itself. A short one has none.
pub(crate) fn last_resort(window: &Window, time: Range<f64>) -> Vec<Range<f64>> {
    if window.voiced(time.clone()) < MUCH_SKIPPED {
        return Vec::new();
    }
    let (pauses, middle) = (window.divisions(time.clone()), time.start.midpoint(time.end));
    if pauses.is_empty() {
        return vec![time.start..middle, middle..time.end];
    }
    cut(window, time, &pauses)
        .into_iter()
        .map(|part| trimmed(window, part))
        .filter(|it| !it.is_empty())
        .collect()
}

/// Whether the words that were `found` in a skipped stretch are to be kept. Music is skipped too,
/// and a piece of it often gives a word or two.
pub(crate) fn are_credible(found: &[TimedWord], is_whole_window: bool) -> bool {
    confidence(found) >= if is_whole_window { GUESSED } else { SURE }
}

/// Removes improbable words that come all at once, which is how the model invents a sentence.
pub(crate) fn drop_crammed(words: &mut Vec<TimedWord>) {
    let (count, time) = CRAMMED;
    let is_crammed = |run: &[TimedWord]| {
        run.len() >= count && run.windows(count).any(|it| it[count - 1].start - it[0].start < time)
    };
    let runs = words.chunk_by(|a, b| b.start - a.start < time);
    let kept = runs.filter(|run| !is_crammed(run) || confidence(run) >= GUESSED);
    *words = kept.flatten().cloned().collect();
}

/// A short sound can come out as a word or two, such as "Yeah." Unless those are sure, they need a vowel.
pub(crate) fn are_a_sound(window: &Window, words: &[TimedWord]) -> bool {
    let ([first] | [first, _]) = words else { return false };
    let time = (first.start - MARGIN).max(0.0)..words[words.len() - 1].end + MARGIN;
    confidence(words) < GUESSED || (confidence(words) < SURE && !window.has_vowel(time))
}

/// Whether `words` seem to be what was said in `window`.
pub(crate) fn is_understood(window: &Window, words: &[TimedWord]) -> bool {
    (confidence(words) >= DOUBTFUL || window.voiced(window.time()) < PHRASE)
        && gaps(window, words).all(|gap| window.voiced(gap) < MUCH_SKIPPED)
}

fn gaps(window: &Window, words: &[TimedWord]) -> impl Iterator<Item = Range<f64>> {
    let starts = [0.0].into_iter().chain(words.iter().map(|word| word.end));
    let ends = words.iter().map(|word| word.start).chain([window.time().end]);
    starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty())
}

/// `time` without the silence at its ends.
fn trimmed(window: &Window, Range { start, end }: Range<f64>) -> Range<f64> {
    let first = window.pause_around(start).end - MARGIN;
    start.max(first)..end.min(window.pause_around(end).start + MARGIN)
}

fn divided(window: &Window, time: Range<f64>) -> Vec<Range<f64>> {
    if time.end - time.start <= LONGEST_UNDIVIDED {
        return vec![time];
    }
    cut(window, time.clone(), &window.longest_pauses(time, SHORTEST_PAUSE, PHRASE))
}

fn cut(window: &Window, time: Range<f64>, pauses: &[Pause]) -> Vec<Range<f64>> {
    let mut start = time.start;
    let place = |part: &Window| {
        let end = time.end.min(start + part.samples().len() as f64 / SAMPLE_RATE);
        std::mem::replace(&mut start, end)..end
    };
    window.parts(time.clone(), pauses).iter().map(place).collect()
}

/// The mean probability of the tokens of `words`, or zero if there are none.
fn confidence(words: &[TimedWord]) -> f32 {
    let tokens = words.iter().flat_map(|word| &word.tokens);
    tokens.clone().map(|token| token.1).sum::<f32>() / tokens.count().max(1) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_that_are_both_crammed_and_improbable_are_dropped() {
        let run = |start: f64, step: f64, probability| {
            (0..5).map(move |index| TimedWord {
                tokens: vec![(0, probability)],
                start: start + step * f64::from(index),
                ..TimedWord::default()
            })
        };
        let (slow, sure) = (run(0.0, 0.16, 0.1), run(4.0, 0.0, 0.9));
        let mut words = Vec::from_iter(slow.clone().chain(run(2.0, 0.0, 0.1)).chain(sure.clone()));
        drop_crammed(&mut words);
        assert_eq!(words, Vec::from_iter(slow.chain(sure)));
    }
}
