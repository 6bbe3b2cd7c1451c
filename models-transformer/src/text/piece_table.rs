//! Scored pieces in sorted order: a trie's searches, without its memory or its time to build.

pub(super) struct PieceTable(Vec<(Box<str>, f64)>);

impl PieceTable {
    pub(super) fn score(&self, piece: &str) -> Option<f64> {
        let index = self.0.binary_search_by(|(entry, _)| (**entry).cmp(piece)).ok()?;
        Some(self.0[index].1)
    }

    /// The length and score of each piece that `text` starts with, shortest first.
    pub(super) fn prefixes(&self, text: &str) -> impl Iterator<Item = (usize, f64)> {
        let mut matching = self.0.as_slice();
        let narrowed = text.bytes().enumerate().map_while(move |(depth, byte)| {
            let byte_of = |(piece, _): &(Box<str>, f64)| piece.as_bytes().get(depth).copied();
            matching = &matching[matching.partition_point(|entry| byte_of(entry) < Some(byte))..];
            matching = &matching[..matching.partition_point(|entry| byte_of(entry) == Some(byte))];
            let (shortest, score) = matching.first()?;
            Some((shortest.len() == depth + 1).then_some((depth + 1, *score)))
        });
        narrowed.flatten()
    }

    /// The length of the longest piece that `text` starts with.
    pub(super) fn longest_prefix(&self, text: &str) -> Option<usize> {
        self.prefixes(text).last().map(|(length, _)| length)
    }
}

impl<S: Into<Box<str>>> FromIterator<(S, f64)> for PieceTable {
    fn from_iter<I: IntoIterator<Item = (S, f64)>>(pieces: I) -> Self {
        let mut entries: Vec<(Box<str>, f64)> =
            pieces.into_iter().map(|(piece, score)| (piece.into(), score)).collect();
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Self(entries)
    }
}
