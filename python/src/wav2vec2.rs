//! wav2vec2's logits.

use pyo3::prelude::*;

use crate::floats::Floats;
use crate::load::model;
use crate::stream::{Producer, Stream};

model! {
    /// A loaded wav2vec2.
    Wav2Vec2 {
        fn input_width(&self) -> PyResult<usize> {
            Ok(self.0.get()?.input_width())
        }

        /// For each recording's samples or features, the logits and their number of rows.
        fn logits(&self, recordings: Vec<Floats>) -> PyResult<Stream> {
            let model = self.0.get()?;
            let submit = move |_, Floats(samples), _: &Producer| model.submit_logits(samples);
            Stream::of_pending(recordings, submit, Floats::of_matrix)
        }
    }
}
