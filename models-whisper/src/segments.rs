//! Turns a window's phrases into segments on the recording's clock.

use std::ops::Range;

use crate::context::Context;
use crate::ordering::put_in_order;
use crate::vocabulary::Vocabulary;
use crate::words::{Phrase, is_final};
use latimer_speech::Window;
use latimer_speech::{Segment, Word};

/// A word that is moved past a pause starts this many seconds before the first syllable.
const LEAD: f64 = 0.15;
/// And lasts at least this long.
const MOVED: f64 = 0.15;
/// Just under half a hundredth of a second. Taking it off makes a time round down.
const ROUNDING: f64 = 0.0049;

/// `phrases` account for `time` of their window. `template` has what all segments of the window
/// share.
pub(crate) fn segments(
    cx: &Context<'_>,
    phrases: Vec<Phrase>,
    window: &Window,
    time: Range<f64>,
    template: &Segment,
) -> Vec<Segment> {
    let (vocabulary, options) = (&cx.model.vocabulary, cx.options());
    let timeline = window.timeline();
    let moment = |time: f64| timeline.place(time..time).start;
    let bounds = moment(time.start)..moment(time.end - ROUNDING);
    if bounds.is_empty() {
        return Vec::new();
    }
    let place = |Phrase { time, tokens, words }| {
        let words: Vec<Word> = (words.into_iter())
            .map(|(word, _): (Word, _)| {
                Word::new(timeline.place(word.start..word.end), word.text, word.probability)
            })
            .collect();
        let spoken = words.first().zip(words.last()).map(|(first, last)| first.start..last.end);
        let time = spoken.unwrap_or_else(|| timeline.place(time));
        let mut segment = template.clone();
        (segment.start, segment.end, segment.words) = (time.start, time.end, words);
        segment.text = vocabulary.decode(&tokens);
        segment.tokens = tokens.iter().map(|token| token.0).collect();
        segment
    };
    let phrases = phrases.into_iter().flat_map(|phrase| split_at_gaps(phrase, window, vocabulary));
    let mut segments: Vec<Segment> = phrases.map(place).collect();
    if let Some(silence) = options.hallucination_silence_threshold {
        drop_inventions(&mut segments, silence);
    }
    put_in_order(&mut segments, bounds);
    if options.word_timestamps != Some(true) {
        segments.iter_mut().for_each(|segment| segment.words.clear());
    }
    segments
}

/// A phrase for each stretch that `phrase` has words in, so that none lasts through a pause that
/// was left out of the window.
fn split_at_gaps(mut phrase: Phrase, window: &Window, vocabulary: &Vocabulary) -> Vec<Phrase> {
    let stretch = |(word, _): &(Word, usize)| window.timeline().stretch(&(word.start..word.end));
    for at in (1..phrase.words.len()).rev() {
        let later = stretch(&phrase.words[at]);
        if stretch(&phrase.words[at - 1]) < later {
            let gap = window.timeline().start_of(later);
            move_past_gap(&mut phrase.words[..=at], gap, window.pause_around(gap));
        }
    }
    let words = &phrase.words;
    let cuts = (1..words.len()).filter(|&at| stretch(&words[at - 1]) != stretch(&words[at]));
    let cuts = Vec::from_iter(cuts);
    phrase.split(&cuts, vocabulary)
}

/// Only the last of `words` lies after the `gap` in a `pause`. The first word after a pause is often
/// given the pause instead of its own time, so the word before is moved too if it looks like that.
fn move_past_gap(words: &mut [(Word, usize)], gap: f64, pause: Range<f64>) {
    let [earlier @ .., (word, _), (next, _)] = words else { return };
    let opens = earlier.last().is_none_or(|(before, _)| is_final(&before.text));
    let is_in_pause = if opens { word.end > pause.start } else { word.start >= pause.start };
    if is_in_pause && !is_final(&word.text) {
        word.start = (pause.end - LEAD).min(next.end - 2.0 * MOVED).max(gap);
        word.end = word.end.max(word.start + MOVED);
        next.start = next.start.max(word.end);
        next.end = next.end.max(next.start);
    }
}

/// Drops the segments that look invented and are more than `silence` from any in their window that
/// does not.
fn drop_inventions(segments: &mut Vec<Segment>, silence: f64) {
    let sound: Vec<_> = (segments.iter().filter(|segment| !looks_invented(&segment.words)))
        .map(|segment| segment.start..segment.end)
        .collect();
    segments.retain(|segment| {
        sound.iter().any(|other| {
            other.start - segment.end <= silence && segment.start - other.end <= silence
        })
    });
}

/// Whether at least half of `words` are improbable, or too short or long to have been spoken.
fn looks_invented(words: &[Word]) -> bool {
    let is_odd =
        |word: &&Word| word.probability < 0.15 || !(0.05..2.0).contains(&(word.end - word.start));
    2 * words.iter().filter(is_odd).count() >= words.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_that_was_given_a_pause_moves_past_its_gap_and_one_spoken_before_it_stays() {
        let start_after_move = |text: &str, start, end| {
            let word = |text: &str, start, end| (Word::new(start..end, text, 1.0), 1);
            let mut words = [word(text, start, end), word(" so", end, 12.1)];
            move_past_gap(&mut words, 11.1, 10.7..11.5);
            assert!(words[0].0.end <= words[1].0.start);
            words[0].0.start
        };
        assert!(start_after_move(" And", 10.4, 10.8) >= 11.1);
        assert_eq!(start_after_move(" And", 10.4, 10.6), 10.4);
        assert_eq!(start_after_move(" Well,", 10.4, 11.2), 10.4);
    }

    #[test]
    fn an_odd_segment_is_dropped_only_if_it_stands_alone() {
        let segment = |(start, probability): (f64, f32)| {
            let mut segment = Segment::new(start..start + 1.0, "");
            segment.words.push(Word::new(start..start + 1.0, "", probability));
            segment
        };
        let mut segments = [(0.0, 0.9), (1.5, 0.1), (9.0, 0.1), (20.0, 0.9)].map(segment).to_vec();
        drop_inventions(&mut segments, 2.0);
        assert!(segments.iter().map(|segment| segment.start).eq([0.0, 1.5, 20.0]));
    }
}
