//! Tokenizes only the start of a text. A tokenizer takes over a hundred bytes for each of its
//! input's, so a long text is read in windows that double until they hold enough tokens.

use latimer_engine_core::Result;

use super::{Tokenized, Tokenizer, failure};

/// The tokens at a window's end that the text after it could change. A word has at most a hundred
/// word pieces.
const UNSETTLED_TOKENS: usize = 256;
/// The first window's size for each token that is wanted.
const BYTES_PER_TOKEN: usize = 6;
/// A window of this size that has few tokens for it is condensed before it grows.
const SPARSE_BYTES: usize = 32 << 10;
const SPARSE_BYTES_PER_TOKEN: usize = 16;
/// What is kept of each end of a stretch that is one token or none: more than a word can have.
const KEPT_BYTES: usize = 512;

impl Tokenizer {
    /// The tokens of `text` and true, or those of a start of it and false. The first `most` are
    /// then the same as the whole text's.
    pub(crate) fn tokenize_start(
        &self,
        text: impl Iterator<Item = char>,
        framed: bool,
        most: usize,
    ) -> Result<(Tokenized, bool)> {
        let (mut text, mut window) = (text.peekable(), String::new());
        let wanted = most.saturating_add(UNSETTLED_TOKENS);
        loop {
            let size = (2 * window.len()).max(wanted.saturating_mul(BYTES_PER_TOKEN));
            while let Some(next) = text.next_if(|_| window.len() < size) {
                window.push(next);
            }
            let (tokenized, is_whole) = (self.tokenize(&window, framed)?, text.peek().is_none());
            if is_whole || tokenized.ids.len() >= wanted {
                return Ok((tokenized, is_whole));
            }
            if window.len() > SPARSE_BYTES.max(SPARSE_BYTES_PER_TOKEN * tokenized.ids.len()) {
                window = self.condense(&window)?;
                // A text that condensing changes is cut here, since it could not be read further.
                if self.tokenize(&window, framed)?.ids != tokenized.ids {
                    return Ok((tokenized, false));
                }
            }
        }
    }

    /// `text` without the middle of each long stretch that is one token or none, such as a run of
    /// spaces or an unknown word.
    fn condense(&self, text: &str) -> Result<String> {
        let encoding = self.tokenizer()?.encode(text, false).map_err(|error| failure(&error))?;
        let edges = encoding.get_offsets().iter().flat_map(|&(start, end)| [start, end]);
        let (mut condensed, mut from) = (String::new(), 0);
        for edge in edges.chain([text.len()]) {
            let to = text.ceil_char_boundary(edge).max(from);
            let stretch = &text[std::mem::replace(&mut from, to)..to];
            if stretch.len() > 2 * KEPT_BYTES {
                condensed += &stretch[..stretch.floor_char_boundary(KEPT_BYTES)];
                condensed += &stretch[stretch.ceil_char_boundary(stretch.len() - KEPT_BYTES)..];
            } else {
                condensed += stretch;
            }
        }
        Ok(condensed)
    }
}
