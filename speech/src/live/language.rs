//! Finds the language of live speech, whose first windows are too short to be trusted.

use crate::{Language, TranscribeOptions};

/// Detection ends with a window that has this many seconds of voice, and this probability.
const ENOUGH_VOICE: f64 = 3.0;
const SURE: f32 = 0.8;
/// Or with this many, and any language.
const MUCH_VOICE: f64 = 10.0;
/// Or with this many sure guesses of one language in a row, as short phrases give.
const MANY_GUESSES: usize = 10;

/// The state of a session's language detection.
pub(super) struct Detection {
    threshold: f32,
    /// The probability of the best guess, times its seconds of voice.
    evidence: f64,
    /// The latest sure guess, and how often it has been made in a row.
    streak: (String, usize),
    pub is_over: bool,
}

impl Detection {
    pub(super) fn new(options: &TranscribeOptions) -> Self {
        let threshold = options.language_detection_threshold.max(SURE);
        Self {
            threshold,
            evidence: 0.0,
            streak: Default::default(),
            is_over: options.language.is_some(),
        }
    }

    /// Whether `guess`, from `voice` seconds, is better than those before it.
    pub(super) fn accepts(&mut self, guess: &Language, voice: f64) -> bool {
        let evidence = f64::from(guess.probability) * voice;
        let is_sure = guess.probability > self.threshold;
        if is_sure {
            let before = if self.streak.0 == guess.code { self.streak.1 } else { 0 };
            self.streak = (guess.code.clone(), before + 1);
        }
        let is_enough = is_sure && (voice >= ENOUGH_VOICE || self.streak.1 >= MANY_GUESSES);
        self.is_over = is_enough || (voice >= MUCH_VOICE && evidence > 0.0);
        let is_better = is_enough || evidence >= self.evidence;
        self.evidence = self.evidence.max(evidence);
        is_better
    }
}
