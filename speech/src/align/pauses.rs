//! Moves the ends of words to the pauses in the voice. A model's own times reach into those.

use std::ops::Range;

use super::timing::Timed;
use super::units::Unit;
use crate::vad::Voiced;

/// In seconds, as are the rest. A shorter silence may lie inside a word.
const SHORTEST_PAUSE: f64 = 0.17;
/// Less voice than this between two pauses is a click or a breath.
const LEAST_VOICE: f64 = 0.1;
/// How far from a pause the boundary between two words may be, or twice a short pause's length.
const REACH: f64 = 0.6;
/// How much nearer a boundary is taken to be after a sentence, and after a clause.
const PULL: [f64; 2] = [0.4, 0.2];
/// What each word gets at least, where there is room.
const SHORTEST_WORD: f64 = 0.06;

/// Afterwards times never go back.
pub(super) fn fit(written: &[Unit], times: &mut [Timed], voiced: &Voiced) {
    let spoken = Vec::from_iter((0..times.len()).filter(|&at| times[at].is_spoken));
    let mut words = Vec::from_iter(spoken.iter().map(|&at| times[at].time.clone()));
    let pull = |boundary: usize| match boundary.checked_sub(1).map(|last| &written[spoken[last]]) {
        Some(unit) if !unit.ends_sentence && unit.text.ends_with(char::is_alphanumeric) => 0.0,
        Some(unit) if !unit.ends_sentence => PULL[1],
        _ => PULL[0],
    };

    // A word that starts a sentence and was not heard, such as a speaker's name, stays with the next.
    let is_tied = |boundary: usize| {
        boundary.checked_sub(1).map(|last| spoken[last]).is_some_and(|at| {
            times[at].probability == 0.0
                && !written[at].ends_sentence
                && (at == 0 || written[at - 1].ends_sentence)
        })
    };

    // For each boundary, from before the first word to after the last: the pauses that end the word
    // before it, and that the next follows.
    let mut chosen = vec![[None::<Range<f64>>, None]; words.len() + 1];
    let mut earliest = 0;
    for pause in pauses(voiced) {
        let gap = |at: usize| {
            let start = at.checked_sub(1).map_or(f64::NEG_INFINITY, |last| words[last].end);
            start..words.get(at).map_or(f64::INFINITY, |next| next.start)
        };
        let distance = |at: usize| (gap(at).start - pause.end).max(pause.start - gap(at).end);
        let first = words.partition_point(|word| word.start < pause.start - REACH).max(earliest);
        let reach = REACH.min(2.0 * (pause.end - pause.start));
        let near = (first..=words.len()).take_while(|&at| gap(at).start <= pause.end + reach);
        let near = near.filter(|&at| distance(at) <= reach && !is_tied(at));
        let is_free = |at: usize| chosen[at][1].is_none();
        let cost = |&at: &usize| distance(at).max(-0.1) - if is_free(at) { pull(at) } else { 0.0 };
        let Some(best) = near.min_by(|a, b| cost(a).total_cmp(&cost(b))) else { continue };
        // Between two words that are far apart there may be other speech, with pauses of its own.
        let [after, before] = &mut chosen[best];
        if after.is_none() && pause.start <= gap(best).start + REACH {
            *after = Some(pause.clone());
        }
        if pause.end.is_finite() && pause.end >= gap(best).end - REACH {
            *before = Some(pause.clone());
        }
        earliest = best;
    }

    let mut first = 0;
    for end in (1..=words.len()).filter(|&at| at == spoken.len() || chosen[at] != [None, None]) {
        let start = chosen[first][1].as_ref().map_or(words[first].start, |pause| pause.end);
        let stop = chosen[end][0].as_ref().map_or(words[end - 1].end, |pause| pause.start);
        confine(&mut words[first..end], start..stop.max(start));
        first = end;
    }

    let (mut words, mut reached) = (words.into_iter(), 0.0_f64);
    for timed in times {
        let time = timed.is_spoken.then(|| words.next()).flatten().unwrap_or(reached..reached);
        timed.time = time.start.max(reached)..time.end.max(reached);
        reached = timed.time.end;
    }
}

/// With those before the first voice and after the last, if there is any.
fn pauses(voiced: &Voiced) -> Vec<Range<f64>> {
    let mut speech = Vec::<Range<f64>>::new();
    for run in voiced.all() {
        match speech.last_mut() {
            Some(last) if run.start - last.end < SHORTEST_PAUSE => last.end = run.end,
            _ => speech.push(run),
        }
    }
    speech.retain(|run| run.end - run.start >= LEAST_VOICE);
    let starts = [f64::NEG_INFINITY].into_iter().chain(speech.iter().map(|run| run.end));
    let ends = speech.iter().map(|run| run.start).chain([f64::INFINITY]);
    starts.zip(ends).filter(|_| !speech.is_empty()).map(|(start, end)| start..end).collect()
}

/// Makes `words` begin and end with `time`, and moves those between no more than they must.
fn confine(words: &mut [Range<f64>], time: Range<f64>) {
    let (count, mut reached) = (words.len(), time.start);
    let least = SHORTEST_WORD.min((time.end - time.start) / count as f64);
    for (index, word) in words.iter_mut().enumerate() {
        let latest = time.end - least * (count - 1 - index) as f64;
        let start = if index == 0 { reached } else { word.start.min(latest - least).max(reached) };
        reached = if index == count - 1 { latest } else { word.end.min(latest).max(start + least) };
        *word = start..reached;
    }
}
