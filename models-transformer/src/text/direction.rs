//! Encodes and decodes the text of one pair of languages.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use latimer_engine_core::Result;

use super::reserved::{Reserved, UNKNOWN};
use super::segmenter::{Piece, Segmenter};
use super::target::TargetSegmenter;

/// Pegasus's token for a line break.
const NEW_LINE: &str = "<n>";
/// In bytes. Nothing longer is a word.
const LONGEST_SPELLED: usize = 1024;

/// What all of a tokenizer's directions share.
pub(super) struct Codec {
    pub(super) segmenter: Segmenter,
    pub(super) target: Option<TargetSegmenter>,
    pub(super) reserved: Reserved,
    /// The model's tokens, which for Marian and M2M-100 are not exactly the segmenter's pieces.
    pub(super) vocabulary: Option<HashSet<String>>,
    /// Whether an unknown token is given as its text, and not as `<unk>`.
    pub(super) keeps_unknown_text: bool,
    /// Whether the model has each ASCII character.
    pub(super) ascii: OnceLock<[bool; 128]>,
}

/// The special tokens around the source, and those that start the target.
#[derive(Clone, Debug)]
pub(super) struct Frame {
    pub(super) opening: Vec<String>,
    pub(super) closing: Vec<String>,
    pub(super) target_prefix: Vec<String>,
}

impl Frame {
    pub(super) fn new(opening: &[&str], closing: &[&str], target_prefix: &[&str]) -> Self {
        let [opening, closing, target_prefix] = [opening, closing, target_prefix]
            .map(|tokens| tokens.iter().map(|&token| token.to_owned()).collect());
        Self { opening, closing, target_prefix }
    }
}

/// A tokenizer with its languages chosen. It is cheap to clone.
#[derive(Clone)]
pub struct Direction {
    codec: Arc<Codec>,
    frame: Frame,
}

impl Direction {
    pub(super) fn new(codec: Arc<Codec>, frame: Frame) -> Self {
        Self { codec, frame }
    }

    /// The source's tokens, with the special ones that the engine does not add itself.
    ///
    /// Text stays text: `</s>` in it is spelled out, and does not end the sentence.
    pub fn encode(&self, text: &str) -> Result<Vec<String>> {
        let words = self.tokens(&self.codec.segmenter, self.codec.vocabulary.as_ref(), text)?;
        Ok([&self.frame.opening[..], &words, &self.frame.closing].concat())
    }

    /// The [forced tokens](Self::target_prefix), and then those of `text` in the target language.
    pub fn encode_target(&self, text: &str) -> Result<Vec<String>> {
        let mut tokens = self.frame.target_prefix.clone();
        if !text.is_empty() {
            let own = self.codec.target.as_ref().map(TargetSegmenter::get).transpose()?;
            tokens.extend(self.tokens(own.unwrap_or(&self.codec.segmenter), None, text)?);
        }
        Ok(tokens)
    }

    fn tokens(
        &self,
        segmenter: &Segmenter,
        vocabulary: Option<&HashSet<String>>,
        text: &str,
    ) -> Result<Vec<String>> {
        let Codec { reserved, keeps_unknown_text, .. } = &*self.codec;
        let mut tokens = Vec::new();
        let mut push = |token: String, is_piece: bool| {
            let is_known = vocabulary.map_or(is_piece, |all| all.contains(&token));
            tokens.push(if is_known || *keeps_unknown_text { token } else { UNKNOWN.to_owned() });
        };
        for piece in segmenter.cut(text)? {
            match piece {
                Piece::Known(piece) if reserved.contains(&piece) => {
                    piece.chars().for_each(|character| push(character.into(), true));
                }
                Piece::Known(piece) => push(piece, true),
                Piece::Unknown(run) if reserved.contains(&run) => push(UNKNOWN.to_owned(), false),
                Piece::Unknown(run) => push(run, false),
            }
        }
        Ok(tokens)
    }

    /// Whether the source's vocabulary has tokens for all of `word`.
    pub(crate) fn can_encode(&self, word: &str) -> bool {
        let has_tokens = |word: &str| {
            let Codec { segmenter, vocabulary, .. } = &*self.codec;
            let is_known = |piece: &Piece| match (piece, vocabulary) {
                (Piece::Known(token) | Piece::Unknown(token), Some(all)) => all.contains(token),
                (piece, None) => matches!(piece, Piece::Known(_)),
            };
            // SentencePiece's normalisation deletes the replacement character.
            !word.contains(char::REPLACEMENT_CHARACTER)
                && segmenter.cut(word).is_ok_and(|pieces| pieces.iter().all(is_known))
        };
        let ascii = self.codec.ascii.get_or_init(|| {
            std::array::from_fn(|code| has_tokens(&char::from(code as u8).to_string()))
        });
        word.bytes().all(|byte| ascii.get(usize::from(byte)) == Some(&true))
            || (word.len() <= LONGEST_SPELLED && has_tokens(word))
    }

    /// Whether the model lacks one of a source's `tokens`.
    pub(crate) fn has_unknown(&self, tokens: &[String]) -> bool {
        let listed = self.codec.vocabulary.as_ref().filter(|_| self.codec.keeps_unknown_text);
        tokens
            .iter()
            .any(|token| token == UNKNOWN || listed.is_some_and(|all| !all.contains(token)))
    }

    /// The tokens that the decoder is forced to start with.
    pub fn target_prefix(&self) -> &[String] {
        &self.frame.target_prefix
    }

    /// A hypothesis as one line, without special tokens and with no space at either end.
    pub fn decode(&self, tokens: &[String]) -> String {
        let Codec { segmenter, reserved, .. } = &*self.codec;
        let pieces = tokens.iter().filter(|token| !reserved.contains(token));
        let text =
            segmenter.text_of(pieces.map(|piece| if piece == NEW_LINE { "\n" } else { piece }));
        let lines = text.split(breaks_line).map(str::trim).filter(|line| !line.is_empty());
        Vec::from_iter(lines).join(" ")
    }
}

fn breaks_line(character: char) -> bool {
    matches!(character, '\n'..='\r' | '\u{1c}'..='\u{1e}' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

impl fmt::Debug for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Direction").field("frame", &self.frame).finish_non_exhaustive()
    }
}
