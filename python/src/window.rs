//! Whisper's encoded windows. Each function takes a batch of them, and yields an item for each.

use latimer::window::{self, Alignment, Found, SearchOptions};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::floats::Floats;
use crate::load::model;
use crate::options::{self, named};
use crate::resident::Resident;
use crate::stream::{Producer, Stream};

named!(SearchOptions {
    beam_size: usize,
    patience: f32,
    hypotheses: usize,
    length_penalty: f32,
    repetition_penalty: f32,
    no_repeat_ngram_size: usize,
    max_length: usize,
    max_initial_timestamp_index: u32,
    suppress_blank: bool,
    suppress_usual: bool,
    suppress_tokens: Vec<u32>,
    top_k: usize,
    temperature: f32,
});

model! {
    /// A loaded Whisper, for work on single windows.
    Whisper {
        /// The codes of the languages, whether prompts name one, the mels and the encoder's width.
        fn describe(&self) -> PyResult<(Vec<String>, bool, usize, usize)> {
            let whisper = self.0.get()?;
            let languages = whisper.languages().into_iter().map(str::to_owned).collect();
            Ok((languages, whisper.is_multilingual(), whisper.mels(), whisper.width()))
        }

        /// Each id's token.
        fn vocabulary(&self) -> PyResult<Vec<String>> {
            Ok(self.0.get()?.vocabulary())
        }

        /// A `EncodedWindow` for each of `inputs`, which are features, or else `encoded` rows.
        fn encode(&self, inputs: Vec<Floats>, encoded: bool) -> PyResult<Stream> {
            let whisper = self.0.get()?;
            let submit = move |_, Floats(input), _: &Producer| match encoded {
                true => Ok(whisper.restore(input)),
                false => whisper.encode(&input),
            };
            Stream::of_pending(inputs, submit, EncodedWindow::new)
        }
    }
}

/// The encoder's output for one window, on a device.
#[pyclass(frozen, module = "latimer._native")]
pub(crate) struct EncodedWindow(Resident<window::EncodedWindow>);

impl EncodedWindow {
    pub(crate) fn new(window: window::EncodedWindow) -> Self {
        Self(Resident::new(window))
    }
}

#[pymethods]
impl EncodedWindow {
    /// One for each 20 ms.
    #[getter]
    fn rows(&self) -> PyResult<usize> {
        Ok(self.0.get()?.rows())
    }

    /// The rows, as a `bytearray`.
    #[staticmethod]
    fn read(windows: Vec<Py<Self>>) -> PyResult<Stream> {
        Stream::of_pending(handles(windows)?, |_, window, _| Ok(window.read()), Floats)
    }

    /// The languages' codes and probabilities.
    #[staticmethod]
    fn languages(windows: Vec<Py<Self>>) -> PyResult<Stream> {
        Stream::of_pending(handles(windows)?, |_, window, _| window.languages(), |ranked| ranked)
    }

    /// Each sequence's ids, each one's score, and the probability of no speech.
    #[staticmethod]
    fn search(
        windows: Vec<Py<Self>>,
        prompts: Vec<Vec<u32>>,
        seed: u64,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<Stream> {
        let options: SearchOptions = options::read(options)?;
        let inputs = handles(windows)?.into_iter().zip(prompts).collect();
        let submit = move |index,
                           (window, prompt): (window::EncodedWindow, Vec<u32>),
                           producer: &Producer| {
            let options = options.clone().seed(seed.wrapping_add(index));
            window.search(&prompt, &options.cancel_when(producer.watch()))
        };
        Stream::of_pending(inputs, submit, |Found { sequences, no_speech_prob, .. }| {
            let (ids, scores): (Vec<_>, Vec<_>) =
                sequences.into_iter().map(|sequence| (sequence.tokens, sequence.score)).unzip();
            (ids, scores, no_speech_prob)
        })
    }

    /// The pairs of a token's and a step's index on the path, and each token's probability. Each of
    /// `texts` comes with its frames.
    #[staticmethod]
    fn align(
        windows: Vec<Py<Self>>,
        instruction: Vec<u32>,
        texts: Vec<(Vec<u32>, usize)>,
        filter_width: usize,
    ) -> PyResult<Stream> {
        let inputs = handles(windows)?.into_iter().zip(texts).collect();
        let submit = move |_,
                           (window, (text, frames)): (window::EncodedWindow, (Vec<u32>, usize)),
                           _: &Producer| {
            window.align(&instruction, &text, frames, filter_width)
        };
        Stream::of_pending(inputs, submit, |Alignment { steps, probabilities, .. }| {
            let rows = steps.into_iter().enumerate();
            let path = rows.flat_map(|(token, steps)| steps.map(move |step| (token, step)));
            (path.collect::<Vec<_>>(), probabilities)
        })
    }
}

fn handles(windows: Vec<Py<EncodedWindow>>) -> PyResult<Vec<window::EncodedWindow>> {
    windows.iter().map(|window| window.get().0.get()).collect()
}
