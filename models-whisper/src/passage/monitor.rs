//! Follows a speaker, for a caller that acts when they fall silent.

use super::pauses::Pauses;
use super::voice::{Level, SLICE, Slice, Voice};
use crate::TranscribeOptions;

/// Finds speech as a transcription with the same options does.
pub struct Monitor {
    voice: Voice,
    pauses: Pauses,
    /// Less than a slice.
    rest: Vec<f32>,
    /// The samples before those.
    position: usize,
    speech_end: Option<usize>,
}

impl Monitor {
    /// Starts on a recording.
    pub fn new(options: &TranscribeOptions) -> Self {
        let (voice, pauses) = (Voice::new(Level::default()), Pauses::new(options));
        Self { voice, pauses, rest: Vec::new(), position: 0, speech_end: None }
    }

    /// Hears the next 16 kHz samples. Returns how many of all so far precede the end of the last
    /// speech, if there has been any.
    pub fn hear(&mut self, samples: &[f32]) -> Option<usize> {
        self.rest.extend(samples);
        for samples in self.rest.chunks_exact(SLICE) {
            let (position, score) = (self.position as u64, self.voice.score(samples));
            self.pauses.push(Slice { position, samples: Vec::new(), score }, &mut Vec::new());
            self.position += SLICE;
            if self.pauses.is_speaking() {
                self.speech_end = Some(self.position);
            }
        }
        self.rest.drain(..self.rest.len() / SLICE * SLICE);
        self.speech_end
    }
}
