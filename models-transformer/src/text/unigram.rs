//! The unigram model: the cut of a text whose pieces' scores have the highest sum.

use super::piece_table::PieceTable;

/// How far below the rarest piece an unknown character scores.
const UNKNOWN_PENALTY: f64 = 10.0;

/// The type that sums are kept in. Rounding decides between cuts such as `-` `--` and `--` `-`.
#[derive(Clone, Copy)]
pub(super) enum Precision {
    Single,
    Double,
}

pub(super) struct Unigram {
    pieces: PieceTable,
    unknown_score: f64,
    precision: Precision,
}

/// The best cut of the text up to some position.
#[derive(Clone, Copy)]
struct Cut {
    score: f64,
    last_piece: usize,
}

impl Unigram {
    pub(super) fn new(pieces: PieceTable, lowest_score: f64, precision: Precision) -> Self {
        Self { pieces, unknown_score: lowest_score - UNKNOWN_PENALTY, precision }
    }

    pub(super) fn pieces(&self) -> &PieceTable {
        &self.pieces
    }

    /// Each part is a piece, or one unknown character.
    pub(super) fn cut<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let mut best: Vec<Option<Cut>> = vec![None; text.len() + 1];
        for (start, character) in text.char_indices() {
            let so_far = best[start].map_or(0.0, |cut| cut.score);
            let mut pieces = self.pieces.prefixes(&text[start..]).peekable();
            let width = character.len_utf8();
            let is_unknown = pieces.peek().is_none_or(|&(length, _)| length != width);
            for (length, score) in pieces.chain(is_unknown.then_some((width, self.unknown_score))) {
                let score = match self.precision {
                    Precision::Single => f64::from(so_far as f32 + score as f32),
                    Precision::Double => so_far + score,
                };
                if best[start + length].is_none_or(|rival| score > rival.score) {
                    best[start + length] = Some(Cut { score, last_piece: start });
                }
            }
        }

        let (mut parts, mut end) = (Vec::new(), text.len());
        while let Some(cut) = best[end] {
            parts.push(&text[cut.last_piece..end]);
            end = cut.last_piece;
        }
        parts.reverse();
        parts
    }
}
