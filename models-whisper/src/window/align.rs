//! Where in one window each token of a caller's text is spoken.

use std::ops::Range;

use latimer_engine_core::engine::Pending;
use latimer_engine_core::{Result, TokenId, ensure_request};

use super::EncodedWindow;
use crate::model::FRAMES_PER_TIMESTAMP;
use crate::words::ForcedDecoding;

const MAX_FILTER_WIDTH: usize = 255;

/// How a text lies in a window.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Alignment {
    /// For each token and then the end of the text, its steps of 20 ms. Two neighbours may share
    /// one. There are none if the audio is shorter than a step.
    pub steps: Vec<Range<usize>>,
    /// The probability of each token, among those that are text.
    pub probabilities: Vec<f32>,
}

impl EncodedWindow {
    /// Aligns `text`, which follows `instruction`, with the first `frames` of the window. Attention
    /// is smoothed by a median over `filter_width` steps.
    pub fn align(
        &self,
        instruction: &[u32],
        text: &[u32],
        frames: usize,
        filter_width: usize,
    ) -> Result<Pending<Alignment>> {
        ensure_request!(
            filter_width % 2 == 1 && filter_width <= MAX_FILTER_WIDTH,
            "a median filter's width must be odd and at most {MAX_FILTER_WIDTH}, not {filter_width}"
        );
        let [instruction, text] =
            [instruction, text].map(|ids| ids.iter().copied().map(TokenId).collect::<Vec<_>>());
        let (reading, request) =
            ForcedDecoding::request(&self.model.vocabulary, &instruction, &text);
        let rows = self.rows();
        let keys = rows.min(frames / FRAMES_PER_TIMESTAMP);
        Ok(self.decode(request).map(move |decoded| Alignment {
            steps: reading.steps(&decoded, rows, keys, filter_width / 2),
            probabilities: ForcedDecoding::probabilities(&decoded),
        }))
    }
}
