//! Decides which slices to keep: speech, the short pauses in it, and some padding around it.

use std::collections::VecDeque;

use super::{Slice, slices};
use crate::TranscribeOptions;

/// Speech has this many slices whose score is *clear*: part of the way from the threshold to 1.
/// Birdsong and noise cross the threshold now and then, but stay below that.
const CLEAR_SLICES: usize = 3;
const CLEAR_SHARE: f32 = 0.4;
/// The most seconds that are held back while it is unclear whether they are speech.
const MAX_HELD: f64 = 90.0;

pub(crate) struct SpeechFilter {
    starts_at: f32,
    stops_at: f32,
    /// In slices.
    min_speech: usize,
    min_silence: usize,
    padding: usize,
    /// The slices that are neither kept nor dropped yet.
    held: VecDeque<Slice>,
    stretch: Option<Stretch>,
}

/// The slices since the last long pause.
#[derive(Default)]
struct Stretch {
    voiced: usize,
    clear: usize,
    /// The slices since the last voiced one.
    silent: usize,
    is_speech: bool,
}

impl SpeechFilter {
    pub(crate) fn new(options: &TranscribeOptions) -> Self {
        Self {
            starts_at: options.vad_threshold,
            stops_at: options.vad_neg_threshold.unwrap_or((options.vad_threshold - 0.15).max(0.01)),
            min_speech: slices(options.vad_min_speech),
            min_silence: slices(options.min_silence()).max(1),
            padding: slices(options.vad_speech_pad),
            held: VecDeque::new(),
            stretch: None,
        }
    }

    /// Takes the next slice, and adds to `kept` those that are now known to be wanted. Returns
    /// whether a stretch of speech has just ended.
    pub(crate) fn push(&mut self, slice: Slice, kept: &mut Vec<Slice>) -> bool {
        let speaking = self.stretch.as_ref().is_some_and(|stretch| stretch.silent == 0);
        let score = slice.score;
        if self.held.len() == slices(MAX_HELD) {
            self.held.pop_front();
        }
        self.held.push_back(slice);
        if score >= if speaking { self.stops_at } else { self.starts_at } {
            let stretch = self.stretch.get_or_insert_default();
            stretch.voiced += 1;
            stretch.clear +=
                usize::from(score >= self.starts_at + CLEAR_SHARE * (1.0 - self.starts_at));
            stretch.silent = 0;
            stretch.is_speech = stretch.clear >= CLEAR_SLICES && stretch.voiced >= self.min_speech;
            if stretch.is_speech {
                kept.extend(self.held.drain(..));
            }
            return false;
        }
        if let Some(stretch) = &mut self.stretch {
            stretch.silent += 1;
            if stretch.silent < self.min_silence {
                return false;
            }
        }
        self.close(kept)
    }

    /// Whether the last slice was voiced, and part of speech.
    pub(crate) fn is_speaking(&self) -> bool {
        self.stretch.as_ref().is_some_and(|stretch| stretch.is_speech && stretch.silent == 0)
    }

    /// Ends the current stretch. Returns whether it was speech.
    pub(crate) fn close(&mut self, kept: &mut Vec<Slice>) -> bool {
        let was_speech = self.stretch.take().is_some_and(|stretch| stretch.is_speech);
        if was_speech {
            kept.extend(self.held.drain(..self.padding.min(self.held.len())));
        }
        self.held.drain(..self.held.len().saturating_sub(self.padding));
        was_speech
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which slices are kept of those scored `#` (0.9), `+` (0.6), `-` (0.4) and `.` (0.1), with
    /// two slices of padding and pauses of five.
    fn kept(scores: &str, min_speech: f64) -> String {
        let options = TranscribeOptions::default().vad_speech_pad(0.032).vad_min_silence(0.08);
        let (mut filter, mut kept) =
            (SpeechFilter::new(&options.vad_min_speech(min_speech)), Vec::new());
        for (position, mark) in (0..).zip(scores.chars()) {
            let score = [0.1, 0.4, 0.6, 0.9][".-+#".find(mark).unwrap()];
            filter.push(Slice { position, samples: Vec::new(), score }, &mut kept);
        }
        filter.close(&mut kept);
        let is_kept = |position| kept.iter().any(|slice| slice.position == position);
        (0..)
            .zip(scores.chars())
            .map(|(position, mark)| if is_kept(position) { mark } else { ' ' })
            .collect()
    }

    #[test]
    fn speech_keeps_its_padding_and_its_short_pauses() {
        assert_eq!(kept("....+###--....+.......###.", 0.0), "  ..+###--....+..   ..###.");
    }

    #[test]
    fn what_is_never_clear_or_is_too_short_is_dropped() {
        assert_eq!(kept("..++++##++......----..", 0.0).trim(), "");
        assert_eq!(kept("###......#####", 0.08), "       ..#####");
    }
}
