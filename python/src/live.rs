//! Live sessions.

use std::sync::{Mutex, MutexGuard, PoisonError};

use latimer::{LiveEvent, TranscribeOptions, Transcriber};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::exception;
use crate::floats::Floats;
use crate::options::parsed;
use crate::segment::Segment;
use crate::stream::Stream;

/// Takes a session's samples, until it is finished.
#[pyclass(frozen, module = "latimer._native")]
pub(crate) struct LiveInput(Mutex<Option<latimer::LiveInput>>);

/// Yields the session's input, and then `partial` or `final` with each text.
pub(crate) fn start(model: Transcriber, options: TranscribeOptions) -> PyResult<Stream> {
    Stream::start(move |producer| {
        let (input, session) = model.live(&options.cancel_when(producer.watch()))?;
        producer.send(LiveInput(Some(input).into()));
        for event in session {
            match event? {
                LiveEvent::Partial(words) => producer.send(("partial", Segment::from(words))),
                LiveEvent::Final(words) => producer.send(("final", Segment::from(words))),
                _ => {}
            }
        }
        Ok(())
    })
}

#[pymethods]
impl LiveInput {
    fn push(&self, py: Python<'_>, samples: Floats, rate: u32) -> PyResult<()> {
        let format = parsed("f32le".into())?;
        let bytes = Vec::from_iter(samples.0.into_iter().flat_map(f32::to_le_bytes));
        py.detach(|| self.with(|input| input.push_pcm(&bytes, rate, 1, format)))
    }

    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.with(latimer::LiveInput::flush))
    }

    fn finish(&self, py: Python<'_>) {
        py.detach(|| *self.input() = None);
    }
}

impl LiveInput {
    fn input(&self) -> MutexGuard<'_, Option<latimer::LiveInput>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with(
        &self,
        call: impl FnOnce(&mut latimer::LiveInput) -> latimer::speech::Result<()>,
    ) -> PyResult<()> {
        let outcome = self.input().as_mut().map(call);
        let outcome =
            outcome.ok_or_else(|| PyValueError::new_err("the live session is finished"))?;
        outcome.map_err(|error| exception(error.into()))
    }
}
