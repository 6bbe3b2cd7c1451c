//! Voice activity detection. The `detector` scores slices of 16 ms, `blocks` runs it over a recording,
//! and the `filter` keeps the slices that are speech.

mod blocks;
mod detector;
mod filter;

pub(crate) use blocks::{Block, Next, Scores};
pub(crate) use detector::{Detector, Level, SLICE, Slice, slices};
pub(crate) use filter::SpeechFilter;
