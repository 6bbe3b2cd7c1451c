//! Vectors for texts and tokens. Each method takes a batch, and yields an item for each input.

use latimer::{EmbedOptions, Embedding, HiddenStates};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::exception;
use crate::floats::Floats;
use crate::load::model;
use crate::options::{self, named};
use crate::stream::{Producer, Stream};

named!(EmbedOptions { prefix: String, dimensions: usize, normalise: bool });

model! {
    /// A loaded encoder-only model.
    Encoder {
        /// Each id's token.
        fn vocabulary(&self) -> PyResult<Vec<String>> {
            Ok(self.0.get()?.vocabulary().map_err(exception)?.to_vec())
        }

        /// The numbers in a vector, and the tokens that a text is cut down to.
        fn describe(&self) -> PyResult<(usize, usize)> {
            self.0.get().map(|encoder| (encoder.dimensions(), encoder.max_tokens()))
        }

        /// The vector, its number of tokens, whether the text was cut short, and the warnings.
        fn embed(
            &self,
            py: Python<'_>,
            texts: Vec<String>,
            options: &Bound<'_, PyDict>,
        ) -> PyResult<Stream> {
            let (encoder, options) = (self.0.get()?, options::read::<EmbedOptions>(options)?.grouped());
            py.detach(|| encoder.check(&options)).map_err(exception)?;
            let submit = move |_, text: String, _: &Producer| encoder.submit(&text, &options);
            Stream::of_pending(texts, submit, |embedding| {
                let Embedding { vector, tokens, truncated, warnings, .. } = embedding;
                (Floats(vector.to_vec()), tokens, truncated, warnings)
            })
        }

        /// For ids and their types: the states with their number of rows, and the pooler's output.
        fn states(&self, sequences: Vec<(Vec<u32>, Vec<u32>)>) -> PyResult<Stream> {
            let encoder = self.0.get()?;
            let submit = move |_, (ids, types): (Vec<u32>, Vec<u32>), _: &Producer| {
                encoder.submit_states(&ids, &types)
            };
            Stream::of_pending(sequences, submit, |HiddenStates { states, pooled, .. }| {
                (Floats::of_matrix(states), pooled.map(|pooled| Floats(pooled.to_vec())))
            })
        }
    }
}
