//! Turns tokens into text as they come, and watches it for stop sequences.
//!
//! A token's text depends on its neighbours: it may be part of a character, or lose its space at
//! the start of a text. So new tokens are decoded together with those before them.

use latimer_engine_core::{Result, TokenId};

use crate::text::Tokenizer;

/// Tokens that still end in a broken character after this many are shown as they are.
const MAX_UNSPELT: usize = 32;

#[derive(Default)]
pub(super) struct Detokenizer {
    /// The tokens that were shown last, and their text on its own.
    before: (Vec<TokenId>, String),
    unspelt: Vec<TokenId>,
    /// Text that may be the start of a stop sequence.
    held: String,
}

impl Detokenizer {
    /// For text that goes on from that of `prompt`.
    pub(super) fn after(tokenizer: &Tokenizer, prompt: &[TokenId]) -> Result<Self> {
        for &token in prompt.iter().rev().take(MAX_UNSPELT) {
            let text = tokenizer.decode(&[token])?;
            if !text.is_empty() && !text.contains(char::REPLACEMENT_CHARACTER) {
                return Ok(Self { before: (vec![token], text), ..Self::default() });
            }
        }
        Ok(Self::default())
    }

    /// The text that `token` settles, and whether that has come to one of `stops`. With the `last`,
    /// nothing is held back.
    pub(super) fn add(
        &mut self,
        tokenizer: &Tokenizer,
        token: Option<TokenId>,
        last: bool,
        stops: &[String],
    ) -> Result<(String, bool)> {
        self.unspelt.extend(token);
        let text = tokenizer.decode(&[&self.before.0[..], &self.unspelt].concat())?;
        let is_open =
            text.len() == self.before.1.len() || text.ends_with(char::REPLACEMENT_CHARACTER);
        if last || !is_open || self.unspelt.len() >= MAX_UNSPELT {
            let alone = tokenizer.decode(&self.unspelt)?;
            self.held += text.strip_prefix(&self.before.1).unwrap_or(&alone);
            self.before = (std::mem::take(&mut self.unspelt), alone);
        }
        Ok(self.release(last, stops))
    }

    fn release(&mut self, last: bool, stops: &[String]) -> (String, bool) {
        let held = &self.held;
        let stop = stops.iter().filter_map(|stop| held.find(stop)).min();
        let may_start =
            |&at: &usize| !last && stops.iter().any(|stop| stop.starts_with(&held[at..]));
        let open = || held.char_indices().map(|(at, _)| at).find(may_start).unwrap_or(held.len());
        let settled = stop.unwrap_or_else(open);
        (self.held.drain(..settled).collect(), stop.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_ends_at_the_first_stop_however_it_is_cut() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut word = |most| {
            String::from_iter((0..rng.usize(1..=most)).filter_map(|_| rng.choice(['a', 'b', 'é'])))
        };
        for _ in 0..2000 {
            let (stop, pieces) = (word(4), [(); 5].map(|()| word(3)));
            let (mut detokenizer, mut text) = (Detokenizer::default(), String::new());
            let stopped = pieces.iter().enumerate().any(|(index, piece)| {
                detokenizer.held += piece;
                let (settled, stopped) =
                    detokenizer.release(index == 4, std::slice::from_ref(&stop));
                text += &settled;
                stopped
            });
            let whole = pieces.concat();
            assert_eq!((Some(&*text), stopped), (whole.split(&stop).next(), whole.contains(&stop)));
        }
    }
}
