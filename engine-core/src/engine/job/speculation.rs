//! Speculative decoding by prompt lookup: the draft is what followed the same tokens earlier.
//!
//! A step that is bound by reading the weights verifies a few rows for little more than one. A draft
//! token is accepted only if the search chooses it, so the result is the same without.

use super::Job;
use crate::TokenId;
use crate::engine::kv_cache::KvCache;
use crate::select::Selected;

impl Job {
    /// Chooses what a step past the prompt feeds: the last token, and a draft of up to `spare` rows.
    pub(super) fn draft(&mut self, spare: usize) {
        self.drafted.clear();
        let Some(frontier) = self.frontier.as_ref().filter(|_| self.speculates && spare > 0) else {
            return;
        };
        let text = [&self.given, frontier.generated()].concat();
        let draft = continuation(&text, spare.min(frontier.room() - 1));
        if !draft.is_empty() {
            self.drafted.extend(text.last().into_iter().chain(&draft));
        }
    }

    /// Takes the answer for each row up to the first rejected draft token, and forgets the other rows.
    pub(super) fn verify_draft(&mut self, kv_cache: &mut KvCache, selected: &[Selected]) {
        self.feeding.end = self.feeding.start;
        for (index, selected) in selected.chunks(1).enumerate() {
            self.feeding.end += 1;
            let chosen = self.advance(selected, &[]);
            let is_right = matches!(chosen[..], [(_, chosen)] if Some(&chosen.token) == self.drafted.get(index + 1));
            match &mut self.frontier {
                Some(frontier) if is_right => frontier.skip_selection(),
                _ => break,
            }
        }
        kv_cache.cut(&mut self.tables[0], self.feeding.end);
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
