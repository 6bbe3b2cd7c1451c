//! A second pass over a short recording in which the detector found no speech.
//!
//! The detector often scores a single short word below its threshold. Such a recording is mostly a
//! command, and costs little to decode, so the model is left to judge it if it has a vowel.

use super::{Slice, SpeechFilter, slices};
use crate::{TranscribeOptions, Window};

/// In seconds.
const LONGEST: f64 = 6.0;
/// What is added to each score. The window keeps the raised scores, so that its word counts as voiced.
const ALLOWANCE: f32 = 0.2;

/// The slices of a recording, for as long as it is short and has shown no speech.
pub(crate) struct QuietWord(Option<Vec<Slice>>);

impl QuietWord {
    pub(crate) fn new(options: &TranscribeOptions) -> Self {
        // Without the model's check, whatever passed here would get text.
        let is_checked = options.no_speech_threshold.is_some();
        Self((options.vad && is_checked).then(Vec::new))
    }

    pub(crate) fn add(&mut self, more: &[Slice]) {
        self.0.take_if(|all| all.len() + more.len() > slices(LONGEST));
        if let Some(all) = &mut self.0 {
            all.extend_from_slice(more);
        }
    }

    /// Is called once the detector has found speech.
    pub(crate) fn forget(&mut self) {
        self.0 = None;
    }

    /// The slices that may hold a word.
    pub(crate) fn find(&mut self, options: &TranscribeOptions) -> Vec<Slice> {
        let (mut filter, mut kept) = (SpeechFilter::new(options), Vec::new());
        for slice in self.0.take().into_iter().flatten() {
            filter.push(Slice { score: (slice.score + ALLOWANCE).min(1.0), ..slice }, &mut kept);
        }
        filter.close(&mut kept);
        let window = (!kept.is_empty()).then(|| Window::new(kept.clone(), options.vad_threshold));
        if window.is_some_and(|window| window.has_vowel(window.time())) { kept } else { Vec::new() }
    }
}
