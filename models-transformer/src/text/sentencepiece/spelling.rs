//! How pieces spell spaces, bytes and characters that the model lacks.

use super::SPACE;
use crate::text::piece_table::PieceTable;
use crate::text::segmenter::Piece;

/// Gives `parts` that are not in `known` as one piece for each byte, or else for each run of them.
pub(in crate::text) fn spell(parts: &[&str], known: &PieceTable, as_bytes: bool) -> Vec<Piece> {
    let mut pieces = Vec::with_capacity(parts.len());
    for &part in parts {
        if known.score(part).is_some() {
            pieces.push(Piece::Known(part.to_owned()));
        } else if as_bytes {
            pieces.extend(part.bytes().map(|byte| Piece::Known(format!("<0x{byte:02X}>"))));
        } else if let Some(Piece::Unknown(run)) = pieces.last_mut() {
            run.push_str(part);
        } else {
            pieces.push(Piece::Unknown(part.to_owned()));
        }
    }
    pieces
}

/// The text that `pieces` spell.
pub(in crate::text) fn text_of<'a>(pieces: impl Iterator<Item = &'a str>) -> String {
    let mut bytes = Vec::new();
    for piece in pieces {
        match byte_of(piece) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(piece.replace(SPACE, " ").bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn byte_of(piece: &str) -> Option<u8> {
    u8::from_str_radix(piece.strip_prefix("<0x")?.strip_suffix('>')?, 16).ok()
}
