//! Guesses at the next tokens, from what followed the same tokens earlier in the text.
//!
//! A step that is bound by reading the weights checks a few rows for little more than one. A guess
//! counts only if the search then chooses that very token, so the result is the same without.

use super::Job;
use crate::TokenId;
use crate::engine::pool::Pool;
use crate::select::Selected;

impl Job {
    /// Chooses what a step past the prompt feeds: the last token, and guesses for up to `spare` rows.
    pub(super) fn guess(&mut self, spare: usize) {
        self.guessed.clear();
        let Some(frontier) = self.frontier.as_ref().filter(|_| self.guesses && spare > 0) else {
            return;
        };
        let text = [&self.given, frontier.generated()].concat();
        let guesses = continuation(&text, spare.min(frontier.room() - 1));
        if !guesses.is_empty() {
            self.guessed.extend(text.last().into_iter().chain(&guesses));
        }
    }

    /// Takes the answer for each row up to the first wrong guess, and forgets the other rows.
    pub(super) fn check_guesses(&mut self, pool: &mut Pool, selected: &[Selected]) {
        self.feeding.end = self.feeding.start;
        for (index, selected) in selected.chunks(1).enumerate() {
            self.feeding.end += 1;
            let chosen = self.advance(selected, &[]);
            let is_right = matches!(chosen[..], [(_, chosen)] if Some(&chosen.token) == self.guessed.get(index + 1));
            match &mut self.frontier {
                Some(frontier) if is_right => frontier.skip_selection(),
                _ => break,
            }
        }
        pool.cut(&mut self.tables[0], self.feeding.end);
    }
}

/// Up to `most` tokens that followed the longest and latest earlier occurrence of the end of `text`.
/// The longer that is, the more are worth trying.
fn continuation(text: &[TokenId], most: usize) -> Vec<TokenId> {
    let shared = |end: usize| {
        let pairs = text[..end].iter().rev().zip(text.iter().rev());
        pairs.take(most + 1).take_while(|(a, b)| a == b).count()
    };
    let best = (1..text.len()).map(|end| (shared(end), end)).max();
    best.map_or_else(Vec::new, |(len, end)| {
        text[end..].iter().copied().cycle().take(len.saturating_sub(1)).collect()
    })
}
