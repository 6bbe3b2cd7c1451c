//! A second look at a short recording in which the detector found no speech.
//!
//! The detector often scores a single short word below its threshold. Such a recording is mostly a
//! command, and costs little to decode, so the model is left to judge it if it has a vowel.

use super::Passage;
use super::pauses::Pauses;
use super::voice::{Slice, slices};
use crate::transcription::Crew;

/// In seconds.
const LONGEST: f64 = 6.0;
/// What is added to each score.
const ALLOWANCE: f32 = 0.2;

/// The slices of a recording, for as long as it is short.
pub(super) struct Faint(Option<Vec<Slice>>);

impl Faint {
    pub(super) fn new(crew: &Crew) -> Self {
        let options = &crew.options;
        // Without the model's check, whatever passed here would get text.
        let is_checked = options.no_speech_threshold.is_some();
        Self((options.vad && is_checked && !options.live).then(Vec::new))
    }

    pub(super) fn add(&mut self, heard: &[Slice]) {
        self.0.take_if(|all| all.len() + heard.len() > slices(LONGEST));
        if let Some(all) = &mut self.0 {
            all.extend_from_slice(heard);
        }
    }

    /// Is called once the detector has found speech.
    pub(super) fn forget(&mut self) {
        self.0 = None;
    }

    /// The slices that may hold a word, with their raised scores.
    pub(super) fn word(&mut self, crew: &Crew) -> Vec<Slice> {
        let (mut pauses, mut kept) = (Pauses::new(&crew.options), Vec::new());
        for slice in self.0.take().into_iter().flatten() {
            pauses.push(Slice { score: (slice.score + ALLOWANCE).min(1.0), ..slice }, &mut kept);
        }
        pauses.close(&mut kept);
        let has_vowel = |passage: Passage| passage.has_vowel(passage.time());
        if !kept.is_empty() && has_vowel(Passage::of(kept.clone(), crew)) {
            kept
        } else {
            Vec::new()
        }
    }
}
