//! Whisper one window at a time, as CTranslate2 offers it.
//!
//! This is for a program that makes its own features and prompts, and has its own way through a
//! recording. Every request returns at once, and those that are under way together are batched.
//!
//! ```no_run
//! use latimer::window::SearchOptions;
//!
//! let whisper = latimer::Whisper::load("base")?;
//! let window = whisper.encode(&vec![0.0; whisper.mels() * 3000])?.wait()?;
//! let found = window.search(&[50258, 50259, 50359], &SearchOptions::default())?.wait()?;
//! println!("{:?}", found.sequences[0].tokens);
//! # Ok::<(), latimer::Error>(())
//! ```

use latimer_models_whisper::window as inner;
pub use latimer_models_whisper::window::{Alignment, Found, SearchOptions, Sequence};

use crate::{Error, Pending, Result, Whisper};

/// The encoder's output for up to 30 seconds, on the model's device. Clones share it, and it keeps
/// its model loaded.
#[derive(Clone, Debug)]
pub struct EncodedWindow(inner::EncodedWindow);

/// Working on single [`EncodedWindow`]s.
impl Whisper {
    /// Encodes log-mel `features`: [`mels`](Self::mels) bands, one after another, each of the same
    /// number of frames.
    pub fn encode(&self, features: &[f32]) -> Result<Pending<EncodedWindow>> {
        let encoded = inner::EncodedWindow::encode(self.models.idlest(), features);
        Pending::of(encoded.map(|pending| pending.map(EncodedWindow)))
    }

    /// Makes a window of what [`EncodedWindow::read`] gave.
    pub fn restore(&self, rows: Vec<f32>) -> Pending<EncodedWindow> {
        Pending::new(inner::EncodedWindow::restore(self.models.idlest(), rows).map(EncodedWindow))
    }

    /// The mel bands that the model takes.
    pub fn mels(&self) -> usize {
        self.models.first().mels()
    }

    /// The columns of the encoder's output.
    pub fn width(&self) -> usize {
        self.models.first().width()
    }

    /// Each id's token, as vocabulary files write it.
    pub fn vocabulary(&self) -> Vec<String> {
        self.models.first().tokens()
    }

    /// Whether a prompt names a language and a task. An English-only model's does not.
    pub fn is_multilingual(&self) -> bool {
        self.models.first().is_multilingual()
    }
}

impl EncodedWindow {
    /// The number of rows, one for each 20 ms.
    pub fn rows(&self) -> usize {
        self.0.rows()
    }

    /// Copies the rows from the device.
    pub fn read(&self) -> Pending<Vec<f32>> {
        Pending::new(self.0.read())
    }

    /// Each language's code and its probability, the likeliest first.
    pub fn languages(&self) -> Result<Pending<Vec<(String, f32)>>> {
        self.0.languages().map(Pending::new).map_err(Error::from)
    }

    /// Continues `prompt`: any earlier text, an instruction from `<|startoftranscript|>` on, and
    /// any tokens that the sequences must start with. They have timestamps unless the instruction
    /// ends in `<|notimestamps|>`.
    pub fn search(&self, prompt: &[u32], options: &SearchOptions) -> Result<Pending<Found>> {
        self.0.search(prompt, options).map(Pending::new).map_err(Error::from)
    }

    /// Finds where `text`, which follows `instruction`, is spoken in the first `frames` of features.
    /// Attention is smoothed by a median over `filter_width` rows, usually 7.
    pub fn align(
        &self,
        instruction: &[u32],
        text: &[u32],
        frames: usize,
        filter_width: usize,
    ) -> Result<Pending<Alignment>> {
        self.0.align(instruction, text, frames, filter_width).map(Pending::new).map_err(Error::from)
    }
}
