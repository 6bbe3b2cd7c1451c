//! Cuts a window's tokens into pieces at its timestamps, and says where the next window starts.

use std::ops::Range;

use latimer_engine_core::TokenId;

use crate::model::FRAMES_PER_TIMESTAMP;

/// More speech than this after a window's last piece was passed over, and gets a window of its own.
const MAX_SKIPPED_FRAMES: usize = 200;
/// The same, if the model opened another piece.
pub(crate) const MAX_OPENED_FRAMES: usize = 60;

/// A segment within its window.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Piece<'a> {
    pub frames: Range<usize>,
    pub tokens: &'a [TokenId],
}

/// A window's tokens, and how to read them.
pub(crate) struct Splitter<'a, F> {
    pub tokens: &'a [TokenId],
    pub first_timestamp: TokenId,
    /// Whether a token starts in the middle of a character.
    pub continues: F,
    /// The frames of audio in the window.
    pub frames: usize,
}

impl<'a, F: Fn(TokenId) -> bool> Splitter<'a, F> {
    /// For a window that may end in mid-sentence: its finished pieces, and the frames that they
    /// account for. Text that the window cut short is left to the next.
    pub(crate) fn sequential(&self) -> (Vec<Piece<'a>>, usize) {
        let mut runs = self.runs();
        if runs.len() < 2 {
            let last = self.tokens.iter().rev().find_map(|&token| self.frame(token));
            let end = last.filter(|&end| end > 0).unwrap_or(self.frames);
            return (vec![Piece { frames: 0..end, tokens: self.tokens }], self.frames);
        }
        let complete = self.is_closed();
        if !complete {
            runs.pop();
        }
        let pieces: Vec<_> = runs.into_iter().map(|run| self.piece(run)).collect();
        let resume =
            pieces.last().map(|piece| piece.frames.end).filter(|&end| !complete && end > 0);
        (pieces, resume.unwrap_or(self.frames))
    }

    /// The same for a window that ends at a pause, and whose speech ends at frame `speech_end`.
    /// Its last piece counts even if it is open, unless the limit on tokens `truncated` it.
    pub(crate) fn whole(&self, speech_end: usize, truncated: bool) -> (Vec<Piece<'a>>, usize) {
        let mut runs = self.runs();
        let opened = runs.len() > 1
            && !self.is_closed()
            && runs.pop_if(|last| truncated || last.len() == 1).is_some();
        let within = |frame: usize| frame.min(self.frames);
        let pieces: Vec<_> = (runs.into_iter().map(|run| self.piece(run)))
            .map(|Piece { frames, tokens }| Piece {
                frames: within(frames.start)..within(frames.end),
                tokens,
            })
            .collect();
        let slack = if opened { MAX_OPENED_FRAMES } else { MAX_SKIPPED_FRAMES };
        let reached = pieces.last().map(|piece| piece.frames.end);
        let resume = reached.filter(|&end| end > 0 && end + slack < speech_end);
        (pieces, resume.unwrap_or(self.frames))
    }

    /// Whether the last piece has its closing timestamp, which says that no speech follows.
    pub(crate) fn is_closed(&self) -> bool {
        matches!(*self.tokens, [.., before, last] if before < self.first_timestamp && last >= self.first_timestamp)
    }

    /// Two timestamps in a row close one run and open the next, but never inside a character.
    fn runs(&self) -> Vec<&'a [TokenId]> {
        let tokens = self.tokens;
        let is_time = |index: usize| tokens[index] >= self.first_timestamp;
        let splits_character =
            |cut: usize| tokens.get(cut + 1).is_some_and(|&next| (self.continues)(next));
        let inner = (1..tokens.len())
            .filter(|&cut| is_time(cut - 1) && is_time(cut) && !splits_character(cut));
        let cuts: Vec<usize> = [0].into_iter().chain(inner).chain([tokens.len()]).collect();
        cuts.windows(2).map(|run| &tokens[run[0]..run[1]]).collect()
    }

    fn piece(&self, tokens: &'a [TokenId]) -> Piece<'a> {
        let time = |token: Option<&TokenId>| self.frame(*token?);
        Piece {
            frames: time(tokens.first()).unwrap_or(0)..time(tokens.last()).unwrap_or(self.frames),
            tokens,
        }
    }

    fn frame(&self, token: TokenId) -> Option<usize> {
        Some(token.index().checked_sub(self.first_timestamp.index())? * FRAMES_PER_TIMESTAMP)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Cut = (Vec<(Range<usize>, usize)>, usize);

    /// Splits tokens of which those from 100 on are timestamps, and 99 continues a character, in a
    /// window of 3,000 frames. With `whole`, that is where speech ends and whether tokens ran out.
    fn split(ids: &[u32], whole: Option<(usize, bool)>) -> Cut {
        let tokens: Vec<TokenId> = ids.iter().copied().map(TokenId).collect();
        let continues = |token| token == TokenId(99);
        let splitter =
            Splitter { tokens: &tokens, first_timestamp: TokenId(100), continues, frames: 3000 };
        let (pieces, advance) = whole.map_or_else(
            || splitter.sequential(),
            |(end, truncated)| splitter.whole(end, truncated),
        );
        (pieces.into_iter().map(|piece| (piece.frames, piece.tokens.len())).collect(), advance)
    }

    fn cut(ids: &[u32]) -> Cut {
        split(ids, None)
    }

    #[test]
    fn a_character_is_never_split() {
        let ids = [100, 1, 150, 150, 99, 200, 200, 2, 250];
        assert_eq!(cut(&ids).0, [(0..200, 6), (200..300, 3)]);
    }

    #[test]
    fn before_a_pause_an_open_segment_counts_unless_tokens_ran_out() {
        let ids = [100, 1, 150, 160, 3, 4];
        assert_eq!(split(&ids, Some((3000, false))), (vec![(0..100, 3), (120..3000, 3)], 3000));
        assert_eq!(split(&ids, Some((3000, true))), (vec![(0..100, 3)], 100));
    }

    #[test]
    fn speech_after_the_last_segment_gets_another_window() {
        let resume = |ids: &[u32], speech_end| split(ids, Some((speech_end, false))).1;
        assert_eq!([resume(&[100, 1, 150], 250), resume(&[100, 1, 150], 400)], [3000, 100]);
        assert_eq!(
            [resume(&[100, 1, 150, 150], 140), resume(&[100, 1, 150, 150], 250)],
            [3000, 100]
        );
    }

    #[test]
    fn a_closed_last_segment_accounts_for_the_whole_window() {
        assert_eq!(cut(&[100, 1, 2, 150, 160, 3, 200]), (vec![(0..100, 4), (120..200, 3)], 3000));
    }

    #[test]
    fn an_open_last_segment_is_left_to_the_next_window() {
        assert_eq!(cut(&[100, 1, 150, 160, 3, 4]), (vec![(0..100, 3)], 100));
        assert_eq!(cut(&[100, 1, 150, 160]), (vec![(0..100, 3)], 100));
    }

    #[test]
    fn a_lone_segment_runs_from_the_start_to_its_timestamp_or_the_window_s_end() {
        assert_eq!(cut(&[105, 1, 150]), (vec![(0..100, 3)], 3000));
        assert_eq!(cut(&[100, 1, 2]), (vec![(0..3000, 3)], 3000));
    }

    #[test]
    fn a_window_always_advances() {
        assert_eq!(cut(&[100, 100, 1]).1, 3000);
        assert_eq!(cut(&[]).1, 3000);
    }
}
