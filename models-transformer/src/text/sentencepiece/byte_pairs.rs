//! SentencePiece's byte-pair model: join the two neighbours that make the best piece, and repeat.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::text::piece_table::PieceTable;

/// A stretch of the text, in a list that is linked by indices.
struct Part {
    start: usize,
    end: usize,
    before: Option<usize>,
    /// `None` for the last part, and for one that has become the end of another.
    after: Option<usize>,
    is_symbol: bool,
}

/// Ordered by score, and then leftmost first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Join {
    score: i64,
    left: Reverse<usize>,
    /// Where the pair ended when it was scored. If it no longer does, this is out of date.
    end: usize,
}

/// Each part is a piece or one unknown character. User-defined `symbols` join with nothing.
pub(super) fn cut<'a>(text: &'a str, pieces: &PieceTable, symbols: &PieceTable) -> Vec<&'a str> {
    let mut parts = smallest_parts(text, symbols);
    let join_after = |parts: &[Part], left: usize| {
        let (first, second) = (&parts[left], &parts[parts[left].after?]);
        let score = pieces.score(&text[first.start..second.end])?;
        let join = Join { score: in_order(score), left: Reverse(left), end: second.end };
        (!first.is_symbol && !second.is_symbol).then_some(join)
    };

    let mut joins: BinaryHeap<_> = (0..parts.len()).filter_map(|i| join_after(&parts, i)).collect();
    while let Some(Join { left: Reverse(left), end, .. }) = joins.pop() {
        let Some(right) = parts[left].after.filter(|&right| parts[right].end == end) else {
            continue;
        };
        parts[left].end = end;
        parts[left].after = parts[right].after.take();
        if let Some(after) = parts[left].after {
            parts[after].before = Some(left);
        }
        joins.extend(parts[left].before.and_then(|before| join_after(&parts, before)));
        joins.extend(join_after(&parts, left));
    }
    let remaining = std::iter::successors(parts.first(), |part| Some(&parts[part.after?]));
    remaining.map(|part| &text[part.start..part.end]).collect()
}

fn smallest_parts(text: &str, symbols: &PieceTable) -> Vec<Part> {
    let (mut parts, mut start) = (Vec::new(), 0);
    while let Some(character) = text[start..].chars().next() {
        let symbol = symbols.longest_prefix(&text[start..]);
        let (index, end) = (parts.len(), start + symbol.unwrap_or(character.len_utf8()));
        let (before, after) = (index.checked_sub(1), (end < text.len()).then_some(index + 1));
        parts.push(Part { start, end, before, after, is_symbol: symbol.is_some() });
        start = end;
    }
    parts
}

/// An integer that sorts as `score` does.
fn in_order(score: f64) -> i64 {
    let magnitude = score.abs().to_bits().cast_signed();
    if score < 0.0 { -magnitude } else { magnitude }
}
