//! The bytes that a single token stands for.

use latimer_engine_core::{Result, TokenId};

use super::Tokenizer;

impl Tokenizer {
    /// What `token` adds to a text, which may be part of a character. A special token gives its name.
    pub fn token_bytes(&self, token: TokenId) -> Result<Vec<u8>> {
        // At the start of a text, a token may lose its space.
        let before = self.tokenize("a", false)?.ids;
        let (start, whole) =
            (self.decode(&before)?, self.decode(&[&before, &[token][..]].concat())?);
        let text = whole.strip_prefix(&start).unwrap_or(&whole);
        if !text.is_empty() && !text.contains(char::REPLACEMENT_CHARACTER) {
            return Ok(text.into());
        }
        let name = self.vocabulary()?.token(token).unwrap_or_default();
        let bytes = match name.strip_prefix("<0x").and_then(|rest| rest.strip_suffix('>')) {
            Some(digits) => u8::from_str_radix(digits, 16).ok().map(|byte| vec![byte]),
            None if text.is_empty() => None,
            None => name.chars().map(byte_of).collect(),
        };
        Ok(bytes.unwrap_or_else(|| name.into()))
    }
}

/// A byte-level tokenizer spells a printable byte as itself, and the others from U+0100 on.
fn byte_of(letter: char) -> Option<u8> {
    let mut others =
        (0..=u8::MAX).filter(|byte| !matches!(byte, 0x21..=0x7E | 0xA1..=0xAC | 0xAE..));
    u8::try_from(letter).ok().or_else(|| others.nth(letter as usize - 0x100))
}
