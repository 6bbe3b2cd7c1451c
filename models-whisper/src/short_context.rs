//! How far a window is padded, and when the text from short padding cannot be trusted.
//!
//! Whisper was trained on windows that are padded to 30 seconds, and the encoder's work is in
//! proportion to that. With less padding the model mostly finds the same words. When it does not,
//! it tends to miss the end of the audio and start over.

use std::collections::HashSet;

use crate::fallback::Attempt;
use crate::model::FRAMES_PER_TIMESTAMP;
use crate::vocabulary::Vocabulary;
use latimer_speech::TranscribeOptions;

/// The least padding of a short window, and its least length, in frames.
const PADDING: usize = 300;
const SHORTEST: usize = 768;
/// Lengths are multiples of this, since a GPU prepares its work anew for each.
const STEP: usize = 128;
/// A stricter bound than a whole window's.
const LEAST_LOG_PROB: f32 = -0.8;
/// No run of this many tokens may come twice.
const REFRAIN: usize = 3;

#[derive(Clone, Copy)]
pub(crate) enum Padding {
    Full,
    Short,
}

impl Padding {
    /// What is tried first.
    pub(crate) fn first(options: &TranscribeOptions) -> Self {
        if options.short_context { Self::Short } else { Self::Full }
    }

    /// The frames that `audio` frames are padded to, for a model that takes `whole`.
    pub(crate) fn frames(self, audio: usize, whole: usize) -> usize {
        let short = (audio + PADDING).max(SHORTEST).next_multiple_of(STEP);
        match self {
            // A smaller saving would not pay for the windows that are encoded twice.
            Self::Short if 3 * short <= 2 * whole => short,
            _ => whole,
        }
    }
}

/// More tokens than `frames` of speech have, so that a loop ends soon.
pub(crate) fn most_tokens(frames: usize) -> usize {
    12 + frames / 10
}

/// What is wrong with `attempt` at a short window that holds `frames` of audio.
pub(crate) fn fault(
    attempt: &Attempt,
    frames: usize,
    vocabulary: &Vocabulary,
    options: &TranscribeOptions,
) -> Option<&'static str> {
    let (text, zero) = (vocabulary.text_only(&attempt.tokens), vocabulary.first_timestamp());
    let mut runs = HashSet::new();
    let times = attempt.tokens.iter().filter_map(|token| token.index().checked_sub(zero.index()));
    let end = times.max().unwrap_or(0) * FRAMES_PER_TIMESTAMP;
    let faults = [
        (attempt.truncated, "has too many tokens"),
        (text.is_empty() || attempt.doubts_speech(options), "may have no speech"),
        (attempt.avg_logprob < LEAST_LOG_PROB, "has improbable text"),
        (!text.windows(REFRAIN).all(|run| runs.insert(run)), "repeats itself"),
        (end > frames + PADDING, "has text after its audio"),
    ];
    faults.into_iter().find_map(|(present, fault)| present.then_some(fault))
}
