//! Cuts a window's words into runs that probably have one speaker, and has those embedded.

use std::ops::Range;

use latimer_engine_core::Result;
use latimer_engine_core::engine::Group;

use super::{SpeakerEmbedder, normalised};
use crate::format::{continues, ends_sentence};
use crate::{SAMPLE_RATE, Segment, Window, Word, edit};

/// A longer phrase is cut in two. This and the next three are in seconds.
const LONGEST: f64 = 2.7;
/// The middle of a phrase is embedded, with a margin at each end, for a time in this range.
const EMBEDDED: (f64, f64) = (0.3, 1.3);
const MARGIN: f64 = 0.05;
/// The least audio that a model takes.
const SHORTEST: f64 = 0.1;
/// The strength of a sentence's end. A phrase never crosses a boundary that is as strong.
pub(super) const SENTENCE_END: f64 = 0.3;
/// The strength of a clause's end, and of a segment's.
const WEAK_END: f64 = 0.1;
/// A cut through a long phrase gains this much for each second of its shorter part, up to `AMPLE`.
const BALANCE: f64 = 0.3;
const AMPLE: f64 = 1.6;

/// Some adjacent words of a track.
#[derive(Debug)]
pub(crate) struct Phrase {
    /// The number of words.
    pub words: usize,
    /// Those of its voice. A word that was timed in a silence has none.
    pub seconds: f64,
    /// The strength of the boundary before it: its pause in seconds, and more for punctuation.
    pub boundary: f64,
    /// Of length one. A phrase without usable audio has none.
    pub embedding: Option<Vec<f32>>,
}

/// The phrases of a window's `segments`. A segment without words is given estimated ones.
pub(crate) async fn embed(
    window: &Window,
    segments: &mut [Segment],
    model: &dyn SpeakerEmbedder,
    group: &Group,
) -> Result<Vec<Phrase>> {
    let (mut words, mut boundaries) = (Vec::<&Word>::new(), Vec::new());
    for segment in segments {
        if segment.words.is_empty() {
            segment.words = edit::spread(&segment.text, segment.start..segment.end, 1.0);
        }
        for (index, word) in segment.words.iter().enumerate() {
            let bonus = if index == 0 { WEAK_END } else { 0.0 };
            boundaries.push(words.last().map_or(SENTENCE_END, |last| strength(last, word) + bonus));
            words.push(word);
        }
    }
    let voiced = window.voiced_times();
    let submit = |run: Range<usize>| {
        let (start, end) = (words[run.start].start, words[run.end - 1].end);
        let (middle, seconds) = (f64::midpoint(start, end), voiced.seconds(start..end));
        let half = (end - start + 2.0 * MARGIN).clamp(EMBEDDED.0, EMBEDDED.1) / 2.0;
        let samples = window.samples_in(middle - half..middle + half);
        let is_usable = samples.len() as f64 >= SHORTEST * SAMPLE_RATE;
        let phrase =
            Phrase { words: run.len(), seconds, boundary: boundaries[run.start], embedding: None };
        (phrase, is_usable.then(|| model.embed(&samples, group)))
    };
    let mut phrases = Vec::new();
    for (mut phrase, pending) in Vec::from_iter(runs(&words, &boundaries).into_iter().map(submit)) {
        if let Some(pending) = pending {
            phrase.embedding = normalised(pending.await?);
        }
        phrases.push(phrase);
    }
    Ok(phrases)
}

fn strength(word: &Word, next: &Word) -> f64 {
    let punctuation = match () {
        () if continues(&word.text, &next.text) => return -1.0,
        () if ends_sentence(&word.text, &next.text) => SENTENCE_END,
        () if word.text.ends_with(char::is_alphanumeric) => 0.0,
        () => WEAK_END,
    };
    (next.start - word.end).clamp(0.0, 1.0) + punctuation
}

/// The words of each phrase, in order. `boundaries` has the strength before each word.
fn runs(words: &[&Word], boundaries: &[f64]) -> Vec<Range<usize>> {
    let (mut runs, mut uncut) = (Vec::new(), Vec::from_iter(Some(0..words.len())));
    while let Some(run) = uncut.pop().filter(|run| !run.is_empty()) {
        let (start, end) = (words[run.start].start, words[run.end - 1].end);
        let merit = |&cut: &usize| {
            let shorter = (words[cut].start - start).min(end - words[cut].start);
            boundaries[cut] + BALANCE * shorter.min(AMPLE)
        };
        let mut cuts = run.start + 1..run.end;
        let best = cuts.clone().max_by(|a, b| merit(a).total_cmp(&merit(b)));
        let strong = cuts.find(|&cut| boundaries[cut] >= SENTENCE_END);
        match strong.or(best.filter(|_| end - start > LONGEST)) {
            Some(cut) => uncut.extend([cut..run.end, run.start..cut]),
            None => runs.push(run),
        }
    }
    runs
}
