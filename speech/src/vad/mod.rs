//! Voice activity detection. The `detector` scores slices of 16 ms, `blocks` runs it over a recording,
//! and the `filter` keeps the slices that are speech.

mod blocks;
mod detector;
mod filter;
mod quiet_word;
mod voiced;

pub(crate) use blocks::{Block, Next, Scores};
pub(crate) use detector::{Detector, Level, SLICE, SLICE_SECONDS, Slice, deviation, slices};
pub(crate) use filter::SpeechFilter;
pub(crate) use quiet_word::QuietWord;
pub(crate) use voiced::Voiced;
