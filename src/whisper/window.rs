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

use std::sync::Arc;

use latimer_models_whisper::WhisperModel;
use latimer_models_whisper::window::{self as inner, Awaited};
pub use latimer_models_whisper::window::{Alignment, Found, SearchOptions, Sequence};

use crate::{Error, Result, Whisper};

/// The encoder's output for up to 30 seconds, on the model's device. Clones share it, and it keeps
/// its model loaded.
#[derive(Clone, Debug)]
pub struct Window(inner::Window);

/// A result that is on its way. Dropping it cancels the work.
#[must_use = "dropping this cancels the work"]
pub struct Request<T>(Box<Finish<T>>);

type Finish<T> = dyn FnOnce(&dyn Fn() -> bool) -> Result<T> + Send;

/// Working on single [`Window`]s.
impl Whisper {
    /// Encodes log-mel `features`: [`mels`](Self::mels) bands, one after another, each of the same
    /// number of frames.
    pub fn encode(&self, features: &[f32]) -> Result<Request<Window>> {
        let awaited = inner::Window::encode(self.idlest(), features).map_err(Error::input)?;
        Ok(Request::of(awaited, Window))
    }

    /// Makes a window of what [`Window::read`] gave.
    pub fn restore(&self, rows: Vec<f32>) -> Request<Window> {
        Request::of(inner::Window::restore(self.idlest(), rows), Window)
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
    pub fn tokens(&self) -> Vec<String> {
        self.models.first().tokens()
    }

    /// Whether a prompt names a language and a task. An English-only model's does not.
    pub fn is_multilingual(&self) -> bool {
        self.models.first().is_multilingual()
    }

    fn idlest(&self) -> &Arc<WhisperModel> {
        let copies = self.models.all().iter();
        copies.min_by_key(|model| model.engine().backlog()).expect("there is one")
    }
}

impl Window {
    /// The number of rows, one for each 20 ms.
    pub fn rows(&self) -> usize {
        self.0.rows()
    }

    /// Copies the rows from the device.
    pub fn read(&self) -> Request<Vec<f32>> {
        Request::of(self.0.read(), |rows| rows)
    }

    /// Each language's code and its probability, the likeliest first.
    pub fn languages(&self) -> Result<Request<Vec<(String, f32)>>> {
        Request::checked(self.0.languages())
    }

    /// Continues `prompt`: any earlier text, an instruction from `<|startoftranscript|>` on, and
    /// any tokens that the sequences must start with. They have timestamps unless the instruction
    /// ends in `<|notimestamps|>`.
    pub fn search(&self, prompt: &[u32], options: &SearchOptions) -> Result<Request<Found>> {
        Request::checked(self.0.search(prompt, options))
    }

    /// Finds where `text`, which follows `instruction`, is spoken in the first `frames` of features.
    /// Attention is smoothed by a median over `filter_width` rows, usually 7.
    pub fn align(
        &self,
        instruction: &[u32],
        text: &[u32],
        frames: usize,
        filter_width: usize,
    ) -> Result<Request<Alignment>> {
        Request::checked(self.0.align(instruction, text, frames, filter_width))
    }
}

impl<T: 'static> Request<T> {
    /// Blocks until the result is there.
    pub fn wait(self) -> Result<T> {
        self.wait_unless(|| false)
    }

    /// The same, but ends in an error soon after `unwanted` starts to hold, which cancels the work.
    pub fn wait_unless(self, unwanted: impl Fn() -> bool) -> Result<T> {
        (self.0)(&unwanted)
    }

    fn of<A: 'static>(awaited: Awaited<A>, wrap: fn(A) -> T) -> Self {
        Self(Box::new(move |unwanted| {
            awaited.wait_unless(unwanted).map(wrap).map_err(Error::input)
        }))
    }

    fn checked(awaited: latimer_engine_core::Result<Awaited<T>>) -> Result<Self> {
        awaited.map(|awaited| Self::of(awaited, |value| value)).map_err(Error::engine)
    }
}

impl<T> std::fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Request").finish_non_exhaustive()
    }
}
