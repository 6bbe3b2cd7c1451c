//! Arranges words into subtitles and their lines, by segments or by the limits that were given.

use std::ops::Range;

use super::{FormatOptions, Voice, joining, one_line};
use crate::{Segment, Word};

/// Words that start further apart than this, in seconds, do not share a filled subtitle.
const LONG_PAUSE: f64 = 3.0;

/// One subtitle. No line is empty, but for a first that has only the voice's label.
#[derive(Debug)]
pub(super) struct Cue {
    pub lines: Vec<Vec<Span>>,
    pub voice: Voice,
    /// Whether its spans are words. Otherwise it has one, which is a whole segment.
    pub has_words: bool,
    /// When it is shown, if that is not simply while it is spoken.
    pub time: Option<Range<f64>>,
}

#[derive(Debug)]
pub(super) struct Span {
    pub text: String,
    pub time: Range<f64>,
}

#[derive(Debug, Default)]
pub(super) struct Cues {
    pub finished: Vec<Cue>,
    open: Option<Cue>,
}

impl Cues {
    pub(super) fn add(&mut self, segment: &Segment, options: &FormatOptions) {
        let (voice, has_words) = (Voice::of(segment), !segment.words.is_empty());
        let filling =
            has_words && options.max_line_width.is_some() && options.max_line_count.is_some();
        if !filling || self.open.as_ref().is_some_and(|open| open.voice != voice) {
            self.close();
        }
        let spans = match has_words {
            true => whole_words(&segment.words),
            false => {
                vec![Span { text: one_line(segment.text.trim()), time: segment.start..segment.end }]
            }
        };
        for (index, span) in
            spans.into_iter().filter(|span| !span.text.trim().is_empty()).enumerate()
        {
            let counted_out = options
                .max_words_per_line
                .is_some_and(|most| index > 0 && index.is_multiple_of(most));
            let paused = self
                .last_start()
                .is_some_and(|last| filling && span.time.start - last > LONG_PAUSE);
            if counted_out || paused {
                self.close();
            }
            self.place(
                span,
                options,
                Cue { lines: Vec::new(), voice: voice.clone(), has_words, time: None },
            );
        }
        if !filling {
            self.close();
        }
    }

    pub(super) fn close(&mut self) {
        self.finished.extend(self.open.take());
    }

    fn last_start(&self) -> Option<f64> {
        Some(self.open.as_ref()?.lines.last()?.last()?.time.start)
    }

    /// Puts `span` on the last line, on a new one, or at the start of the empty cue `next`.
    fn place(&mut self, mut span: Span, options: &FormatOptions, next: Cue) {
        let width = |span: &Span| span.text.chars().count();
        if let Some(open) = &mut self.open {
            let line = open.lines.last_mut().expect("an open cue has a line");
            let needed = line.iter().map(width).sum::<usize>() + width(&span);
            if options.max_line_width.is_none_or(|most| needed <= most) {
                return line.push(span);
            }
            if options.max_line_count.is_some_and(|most| open.lines.len() >= most) {
                self.close();
            }
        }
        span.text = span.text.trim_start().into();
        self.open.get_or_insert(next).lines.push(vec![span]);
    }
}

/// A span for each word that a reader sees, which lasts as long as its pieces.
pub(super) fn whole_words(pieces: &[Word]) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    for piece in pieces {
        let text = one_line(&piece.text);
        match spans.last_mut() {
            Some(word) if joining::continues(&word.text, &text) => {
                word.text += &text;
                word.time.end = word.time.end.max(piece.end);
            }
            _ => spans.push(Span { text, time: piece.start..piece.end }),
        }
    }
    spans
}
