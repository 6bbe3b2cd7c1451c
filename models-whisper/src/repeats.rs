//! Finds text that repeats itself, and keeps the copies that there was voice for.

use std::ops::Range;

use crate::speaking_rate::{is_faster, letters};
use crate::vocabulary::Vocabulary;
use crate::words::Phrase;
use latimer_speech::Window;

/// Copies with fewer letters, as in "I mean, I mean", are how people talk.
const LEAST_REPEATED: f64 = 20.0;
/// The share of a text that copies take when it is little else.
const MOSTLY_REPEATED: f64 = 1.0 / 3.0;
/// A copy with more letters than this to a second of voice was not spoken.
const FASTEST_COPY: f64 = 35.0;

/// Some words, and their copies right after them. The last copy may be incomplete.
#[derive(Debug, PartialEq)]
struct Run {
    words: Range<usize>,
    period: usize,
}

/// How much of a text is copies of the words right before them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Repetition {
    Little,
    /// Enough to check against the audio.
    Some,
    /// So much that the model has probably lost count.
    Much,
}

impl Repetition {
    pub(crate) fn of<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        let keys = Vec::from_iter(words.map(key).filter(|key| !key.is_empty()));
        let length = |keys: &[String]| keys.iter().map(|key| letters(key)).sum::<f64>();
        let copies = runs(&keys).into_iter().map(|run| &keys[run.words][run.period..]);
        match copies.map(length).sum::<f64>() {
            repeated if repeated > MOSTLY_REPEATED * length(&keys) => Self::Much,
            repeated if repeated >= LEAST_REPEATED => Self::Some,
            _ => Self::Little,
        }
    }
}

/// Takes the [`unspoken`] words out of `phrases`.
pub(crate) fn drop_unspoken(
    phrases: &mut Vec<Phrase>,
    window: &Window,
    endless: bool,
    vocabulary: &Vocabulary,
) {
    let mut kept = unspoken(phrases, window, endless).into_iter().map(|is_unspoken| !is_unspoken);
    phrases.retain_mut(|phrase| {
        phrase.retain_words(kept.by_ref().take(phrase.words.len()).collect(), vocabulary);
        !phrase.words.is_empty()
    });
}

/// For each word of timed `phrases`, whether it is in a copy that `window` has too little voice
/// for. The copies of a loop that was `endless` share out all the time there is, so only its first
/// counts as spoken.
pub(crate) fn unspoken(phrases: &[Phrase], window: &Window, endless: bool) -> Vec<bool> {
    let words = Vec::from_iter(phrases.iter().flat_map(|phrase| &phrase.words).map(|(it, _)| it));
    let mut marks = vec![false; words.len()];
    for run in runs(&Vec::from_iter(words.iter().map(|word| key(&word.text)))) {
        let starts = run.words.clone().step_by(run.period);
        let copies = Vec::from_iter(starts.map(|at| at..run.words.end.min(at + run.period)));
        let length = |copy: &Range<usize>| -> f64 {
            words[copy.clone()].iter().map(|word| letters(&word.text)).sum()
        };
        let voiced =
            |copy: &Range<usize>| window.voiced(words[copy.start].start..words[copy.end - 1].end);
        let is_endless = endless && run.words.end + 1 >= words.len();
        let is_unspoken =
            |copy: &&Range<_>| is_endless || length(copy) > FASTEST_COPY * voiced(copy);
        let mut unspoken = Vec::from_iter(copies.iter().filter(is_unspoken));
        if unspoken.len() == copies.len() {
            unspoken.remove(0);
        }
        let (count, seconds) = (unspoken.iter()).fold((0.0, 0.0), |(count, seconds), copy| {
            (count + length(copy), seconds + voiced(copy))
        });
        if is_endless || is_faster(count, seconds, FASTEST_COPY) {
            unspoken.into_iter().for_each(|copy| marks[copy.clone()].fill(true));
        }
    }
    marks
}

/// What the copies of a word have in common.
fn key(word: &str) -> String {
    word.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn runs(keys: &[String]) -> Vec<Run> {
    let (mut runs, mut start) = (Vec::new(), 0);
    while start < keys.len() {
        let rest = &keys[start..];
        let run = |period: usize| {
            let matched = rest.iter().zip(&rest[period..]).take_while(|(a, b)| a == b).count();
            (matched >= period).then_some(Run { words: start..start + period + matched, period })
        };
        // Of equals, the last is taken, which has the shortest period.
        let longest = (1..=rest.len() / 2).rev().filter_map(run).max_by_key(|run| run.words.end);
        start = longest.as_ref().map_or(start + 1, |run| run.words.end);
        runs.extend(longest);
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_has_its_shortest_period_and_its_unfinished_copy() {
        let keys = Vec::from_iter("So, go on. Go on, go on, go ON! Go home".split(' ').map(key));
        assert_eq!(runs(&keys), [Run { words: 1..10, period: 2 }]);
    }

    #[test]
    fn a_stammer_is_little_repetition_and_a_command_said_twice_is_much() {
        let judge = |text: &str| Repetition::of(text.split(' '));
        assert_eq!(judge("I mean, I mean the the ferry leaves at nine"), Repetition::Little);
        assert_eq!(judge(""), Repetition::Little);
        let aside =
            "The ferry leaves at nine. The ferry leaves at nine, unless the fog is too thick";
        assert_eq!(judge(aside), Repetition::Some);
        assert_eq!(judge("Stop. Stop!"), Repetition::Much);
    }
}
