//! How fast people speak, in letters to the second.

/// Nobody says more than this, even in a recording that has been sped up.
pub(crate) const FASTEST: f64 = 50.0;
/// Shorter text is not judged by its pace, since its times are too coarse.
const LEAST_LETTERS: f64 = 16.0;
/// From here on, Unicode has the scripts of Chinese, Japanese and Korean.
const FIRST_SYLLABIC: char = '\u{2E80}';

/// The length of `text`. Spaces count, marks do not, and a character for a syllable counts twice.
pub(crate) fn letters(text: &str) -> f64 {
    let counted = text.chars().filter(|&c| c.is_alphanumeric() || c == ' ');
    counted.map(|c| if c >= FIRST_SYLLABIC { 2.0 } else { 1.0 }).sum()
}

/// Whether so many `letters` in so many `seconds` are faster than `pace`.
pub(crate) fn is_faster(letters: f64, seconds: f64, pace: f64) -> bool {
    letters >= LEAST_LETTERS && letters > pace * seconds
}
