//! Turns phrases into boosts for a greedy search.
//!
//! A state is the start of some phrase, and a boost is any token that continues it. So a phrase is
//! favoured however the model would divide it into tokens.

use std::collections::{BTreeMap, HashMap};

use latimer_engine_core::biasing::Boost;

use crate::vocabulary::Vocabulary;

/// The bonus of a phrase's first token is small, since it competes at the start of every word.
const FIRST_BONUS: f32 = 2.0;
const LATER_BONUS: f32 = 6.0;
/// A longer phrase is a sentence, and the rest of it is not favoured.
const MAX_LETTERS: usize = 64;

/// The boosts of each state for the phrases in `list`, and those that the model cannot spell.
pub(crate) fn boosts<'a>(
    list: &'a str,
    vocabulary: &Vocabulary,
) -> (Vec<Vec<Boost>>, Vec<&'a str>) {
    let ids = HashMap::<_, _>::from_iter(vocabulary.pieces().map(|(token, piece)| (piece, token)));
    let has_capitals = ids.keys().any(|piece| piece.contains(char::is_uppercase));
    let longest = ids.keys().map(|piece| piece.chars().count()).max().unwrap_or(0);
    let (mut children, mut unknown) = (HashMap::new(), Vec::new());
    let mut states = vec![BTreeMap::new()];
    for phrase in list.split([',', ';', '\n']).map(str::trim).filter(|it| !it.is_empty()) {
        let words = phrase.trim_end_matches('.').split_whitespace();
        let text: String =
            words.flat_map(|word| " ".chars().chain(word.chars())).take(MAX_LETTERS).collect();
        let text = if has_capitals { text } else { text.to_lowercase() };
        // Each letter's place in the text, and the state before it.
        let mut path = vec![(0, 0)];
        for (at, letter) in text.char_indices() {
            let next = *children.entry((path[path.len() - 1].1, letter)).or_insert(states.len());
            states.resize_with(states.len().max(next + 1), BTreeMap::new);
            path.push((at + letter.len_utf8(), next));
        }
        let mut is_reached = vec![false; path.len()];
        is_reached[0] = true;
        for (from, &(start, state)) in path.iter().enumerate() {
            for (to, &(end, next)) in path.iter().enumerate().skip(from + 1).take(longest) {
                let Some(&token) = ids.get(&text[start..end]).filter(|_| is_reached[from]) else {
                    continue;
                };
                is_reached[to] = true;
                // Until it has two letters, hardly anything has been matched.
                let bonus = if from <= 2 { FIRST_BONUS } else { LATER_BONUS };
                states[state].insert(token, Boost { token, bonus, next });
            }
        }
        if !is_reached[path.len() - 1] {
            unknown.push(phrase);
        }
    }
    (states.into_iter().map(|boosts| boosts.into_values().collect()).collect(), unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_division_of_a_phrase_is_boosted_and_one_that_has_none_is_named() {
        let pieces = [" ro", " room", "om", "ba", "b", "a", " hue", "x", ""];
        let (states, unknown) = boosts("Roomba,, living  hue; ROOM hue.", &Vocabulary::of(&pieces));
        assert_eq!(unknown, ["living  hue"]);
        let is_boosted = |tokens: &[usize]| {
            let step = |state: usize, &token: &usize| {
                states[state].iter().find(|it| it.token.index() == token).map(|it| it.next)
            };
            tokens.iter().try_fold(0, step).is_some()
        };
        assert!([&[0, 2, 3][..], &[1, 4, 5], &[1, 6]].into_iter().all(is_boosted));
        assert!(![&[2][..], &[0, 3], &[1, 7], &[6]].into_iter().any(is_boosted));
    }
}
