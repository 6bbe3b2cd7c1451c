//! Gives each word of a script a time: its partner's, or a share of the voice between its neighbours.

use std::ops::Range;

use super::matching::{Fate, Matches};
use super::units::Unit;
use crate::vad::Voiced;

/// In seconds, for a recording in which nothing is paired.
const USUAL_LETTER: f64 = 0.06;
/// A passage without partners was still spoken if the voice there would last from this share of its
/// time to that multiple.
const PLAUSIBLE: Range<f64> = 0.55..1.8;
/// Where the model heard other words there, that holds only up to these many. It misheard them.
const MOST_MISHEARD: usize = 12;

#[derive(Clone, Debug, Default)]
pub(super) struct Timed {
    /// That of a word that was not spoken is empty.
    pub time: Range<f64>,
    /// It is zero without a partner.
    pub probability: f32,
    pub is_spoken: bool,
}

pub(super) fn of(
    written: &[Unit],
    heard: &[Unit],
    matches: &Matches,
    voiced: &Voiced,
) -> Vec<Timed> {
    let partner =
        |at: usize| if let Fate::Paired(other) = matches.fates[at] { Some(other) } else { None };
    let pairs = Vec::from_iter((0..written.len()).filter_map(|at| Some((at, partner(at)?))));
    let mut times = vec![Timed::default(); written.len()];
    let (mut seconds, mut letters) = (USUAL_LETTER, 1.0);
    for &(at, other) in &pairs {
        let Unit { time, probability, .. } = &heard[other];
        let probability = probability * written[at].likeness(&heard[other]);
        times[at] = Timed { time: time.clone(), probability, is_spoken: true };
        (seconds, letters) = (seconds + voiced.seconds(time.clone()), letters + written[at].length);
    }
    let letter = seconds / letters;

    let (mut first, mut first_heard) = (0_usize, 0);
    for (end, end_heard) in pairs.iter().copied().chain([(written.len(), heard.len())]) {
        let start = first.checked_sub(1).map_or(0.0, |last| times[last].time.end);
        let gap = start..times.get(end).map_or(f64::INFINITY, |next| next.time.start).max(start);
        let expected = letter * written[first..end].iter().map(|unit| unit.length).sum::<f64>();
        let is_all_spoken = PLAUSIBLE.contains(&(voiced.seconds(gap.clone()) / expected))
            && end_heard - first_heard <= MOST_MISHEARD
            && !pairs.is_empty();
        for (timed, fate) in times[first..end].iter_mut().zip(&matches.fates[first..end]) {
            let is_spoken = is_all_spoken || *fate == Fate::Unpaired;
            *timed = Timed { time: start..start, probability: 0.0, is_spoken };
        }
        if is_all_spoken {
            share(&written[first..end], &mut times[first..end], voiced.within(gap));
        } else if first < end {
            beside_neighbours(written, &mut times, first..end, gap, letter);
        }
        (first, first_heard) = (end + 1, end_heard + 1);
    }
    times
}

/// Divides the `parts` of the recording among `units`, by their lengths.
fn share(units: &[Unit], times: &mut [Timed], mut parts: impl Iterator<Item = Range<f64>> + Clone) {
    let total: f64 = parts.clone().map(|part| part.end - part.start).sum();
    let letter = total / units.iter().map(|unit| unit.length).sum::<f64>();
    let Some(mut part) = parts.next() else { return };
    for (unit, timed) in units.iter().zip(times) {
        let (start, mut left) = (part.start, letter * unit.length);
        while left > part.end - part.start
            && let Some(next) = parts.next()
        {
            (left, part) = (left - (part.end - part.start), next);
        }
        part.start = (part.start + left).min(part.end);
        timed.time = start..part.start;
    }
}

/// Times the spoken words among the unpaired ones in `run`, which lie in `gap`. Those that end the
/// sentence before follow it, and the rest lead up to the next word. A `letter` takes so many seconds.
fn beside_neighbours(
    written: &[Unit],
    times: &mut [Timed],
    run: Range<usize>,
    gap: Range<f64>,
    letter: f64,
) {
    let is_cut = |&at: &usize| at == 0 || written[at - 1].ends_sentence || !times[at].is_spoken;
    let cut = run.clone().find(is_cut).filter(|_| gap.end.is_finite()).unwrap_or(run.end);
    let seconds = |at: usize| if times[at].is_spoken { letter * written[at].length } else { 0.0 };
    let seconds = Vec::from_iter(run.clone().map(seconds));
    let scale = ((gap.end - gap.start) / seconds.iter().sum::<f64>()).min(1.0);
    let mut reached = gap.start;
    for (at, own) in run.clone().zip(&seconds) {
        if at == cut {
            reached = gap.end - scale * seconds[cut - run.start..].iter().sum::<f64>();
        }
        times[at].time = reached..reached + scale * own;
        reached += scale * own;
    }
}
