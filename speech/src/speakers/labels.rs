//! Gives each phrase a voice, and divides segments where that changes.

use std::collections::{HashMap, VecDeque};

use latimer_engine_core::{Result, ensure_request};

use super::clusters::{Voices, voices};
use super::phrases::SENTENCE_END;
use super::{Phrase, Speakers, dot, normalised};
use crate::{Segment, Transcript};

/// What a change of speaker costs: within a sentence, after one, and after a long pause. A second of
/// speech in the wrong voice costs about one.
const CHANGE: [f32; 3] = [0.8, 0.2, 0.08];
/// The strength of the boundary at such a pause.
const LONG_PAUSE: f64 = 0.8;
/// A phrase counts as its seconds and this many more, up to the limit.
const LEAST_WEIGHT: f64 = 0.2;
const MOST_WEIGHT: f64 = 2.0;
const MAX_NAME_CHARACTERS: usize = 100;

pub(crate) fn check_names(names: &[String]) -> Result<()> {
    for name in names.iter().map(|name| name.trim()) {
        ensure_request!(
            (1..=MAX_NAME_CHARACTERS).contains(&name.chars().count()),
            "a speaker's name must have 1 to {MAX_NAME_CHARACTERS} characters"
        );
    }
    Ok(())
}

/// Labels the segments of all `tracks`. `phrases` have their words, track after track.
pub(crate) fn label(
    tracks: &mut [&mut VecDeque<Segment>],
    phrases: &[Phrase],
    speakers: Speakers,
    names: &[String],
) {
    // The second pass has the voices of all phrases, and not only those of the long ones.
    let mut voices = voices(phrases, speakers);
    let first = best_path(phrases, &voices);
    voices.sums.iter_mut().for_each(|sum| sum.fill(0.0));
    for (phrase, &voice) in phrases.iter().zip(&first) {
        if let Some(embedding) = &phrase.embedding {
            let sum = voices.sums[voice].iter_mut();
            sum.zip(embedding).for_each(|(sum, x)| *sum += weight(phrase) * x);
        }
    }
    let path = best_path(phrases, &voices).into_iter().zip(phrases);
    let mut of_words = path.flat_map(|(voice, phrase)| std::iter::repeat_n(voice, phrase.words));

    let mut last = 0;
    for track in tracks.iter_mut() {
        for segment in std::mem::take(*track) {
            let own = Vec::from_iter(of_words.by_ref().take(segment.words.len()));
            track.extend(divide(segment, &own, last));
            last = own.last().copied().unwrap_or(last);
        }
    }
    let mut all = Vec::from_iter(tracks.iter_mut().flat_map(|track| track.iter_mut()));
    all.sort_by(|a, b| a.start.total_cmp(&b.start));
    rename(all, |number, _| {
        names.get(number).cloned().unwrap_or_else(|| format!("Speaker {}", number + 1))
    });
}

impl Transcript {
    /// Gives the speakers these names, in the order in which they first speak. Any others keep theirs.
    pub fn name_speakers(&mut self, names: &[String]) -> Result<()> {
        check_names(names)?;
        rename(&mut self.segments, |number, old| {
            names.get(number).map_or(old, String::as_str).into()
        });
        Ok(())
    }
}

/// `name` is given a speaker's number in order of appearance, and the old name.
fn rename<'a>(
    segments: impl IntoIterator<Item = &'a mut Segment>,
    name: impl Fn(usize, &str) -> String,
) {
    let mut numbers = HashMap::new();
    let speakers = segments.into_iter().filter_map(|segment| segment.speaker.as_mut());
    for speaker in speakers.filter(|speaker| !speaker.is_empty()) {
        let next = numbers.len();
        *speaker = name(*numbers.entry(speaker.clone()).or_insert(next), speaker).trim().into();
    }
}

fn weight(phrase: &Phrase) -> f32 {
    (phrase.seconds + LEAST_WEIGHT).min(MOST_WEIGHT) as f32
}

/// The voice of each phrase, by the Viterbi algorithm.
fn best_path(phrases: &[Phrase], voices: &Voices) -> Vec<usize> {
    let centres = Vec::from_iter(voices.sums.iter().cloned().filter_map(normalised));
    let mut totals = vec![0.0; centres.len().max(1)];
    let best = |totals: &[f32]| {
        (0..totals.len()).max_by(|&a, &b| totals[a].total_cmp(&totals[b])).unwrap_or(0)
    };
    // For each phrase, the best voice before it, and a bit for each voice that is reached from that.
    let mut steps = Vec::with_capacity(phrases.len());
    for phrase in phrases {
        let change =
            CHANGE[[SENTENCE_END, LONG_PAUSE].partition_point(|&least| least <= phrase.boundary)];
        let (leader, mut changes) = (best(&totals), 0u64);
        let lead = totals[leader];
        for (voice, total) in totals.iter_mut().enumerate() {
            changes |= u64::from(*total - lead < -change) << voice;
            let cosine = phrase.embedding.as_ref().zip(centres.get(voice)).map(|(a, b)| dot(a, b));
            *total = (*total - lead).max(-change)
                + weight(phrase) * cosine.unwrap_or(0.0) / voices.spread;
        }
        steps.push((leader, changes));
    }
    let (mut path, mut voice) = (vec![0; phrases.len()], best(&totals));
    for (own, (leader, changes)) in path.iter_mut().zip(steps).rev() {
        *own = voice;
        voice = if changes >> voice & 1 == 1 { leader } else { voice };
    }
    path
}

/// A segment for each run of words with one of the `voices`. Without words, it has the voice `before`.
fn divide(mut segment: Segment, voices: &[usize], before: usize) -> Vec<Segment> {
    let runs = Vec::from_iter(voices.chunk_by(|a, b| a == b));
    if runs.len() <= 1 {
        segment.speaker = Some(voices.first().unwrap_or(&before).to_string());
        return vec![segment];
    }
    let mut words = std::mem::take(&mut segment.words).into_iter();
    let mut tokens = std::mem::take(&mut segment.tokens);
    let part = |run: &[usize]| {
        let words = Vec::from_iter(words.by_ref().take(run.len()));
        Segment {
            start: words[0].start,
            end: words[words.len() - 1].end,
            text: words.iter().map(|word| &*word.text).collect(),
            tokens: std::mem::take(&mut tokens),
            speaker: Some(run[0].to_string()),
            words,
            ..segment.clone()
        }
    };
    runs.into_iter().map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Word;

    /// Each turn is a voice and its number of phrases, which are as noisy as a real model's.
    fn labels(turns: &[(usize, usize)], repeats: usize, speakers: Speakers) -> Vec<usize> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut direction = || normalised((0..192).map(|_| random.f32() - 0.5).collect()).unwrap();
        let voices = Vec::from_iter((0..8).map(|_| direction()));
        let mut said = Vec::new();
        for &(voice, count) in turns {
            for index in 0..count {
                let noisy = voices[voice].iter().zip(direction()).map(|(x, noise)| x + 0.9 * noise);
                said.push((normalised(noisy.collect()), if index == 0 { 1.0 } else { 0.0 }));
            }
        }
        let phrase = |(embedding, boundary)| Phrase { words: 1, seconds: 1.5, boundary, embedding };
        let all = said.iter().cycle().take(repeats * said.len());
        let phrases = Vec::from_iter(all.cloned().map(phrase));
        let word = |index| Word::new(index as f64..index as f64 + 1.0, " a", 1.0);
        let words = (0..phrases.len()).map(word).collect();
        let mut track = VecDeque::from([Segment { words, ..Segment::default() }]);
        label(&mut [&mut track], &phrases, speakers, &[]);
        let number = |it: &Segment| it.speaker.as_ref().unwrap()[8..].parse().unwrap();
        track.iter().map(number).collect()
    }

    #[test]
    fn voices_are_counted_and_numbered_as_they_appear() {
        assert_eq!(labels(&[(5, 1)], 1, Speakers::AUTO), [1]);
        assert_eq!(labels(&[(5, 300)], 1, Speakers::AUTO), [1]);
        let turns = [(3, 4), (0, 9), (3, 1), (7, 2), (1, 30), (0, 3), (2, 5)];
        assert_eq!(labels(&turns, 1, Speakers::AUTO), [1, 2, 1, 3, 4, 2, 5]);
    }

    #[test]
    fn a_voice_keeps_its_label_through_hours_of_the_same_audio() {
        assert_eq!(labels(&[(0, 9), (1, 7), (2, 4)], 200, Speakers::AUTO), [1, 2, 3].repeat(200));
    }

    #[test]
    fn a_given_number_or_range_is_kept_to() {
        let turns = [(0, 9), (1, 7), (2, 8), (0, 5)];
        let count = |speakers: Speakers| labels(&turns, 1, speakers).into_iter().max().unwrap();
        assert_eq!([1, 2, 3].map(|it| count(it.into())), [1, 2, 3]);
        assert_eq!([1..=2, 2..=9].map(|it| count(it.into())), [2, 3]);
        assert_eq!(labels(&[(0, 1)], 1, 4.into()), [1]);
    }
}
