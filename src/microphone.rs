//! Sound from a microphone.

use latimer_microphone::{Capture, MicrophoneInfo};

use crate::{Audio, Error, Result, SampleFormat};

/// An open microphone, for [`Transcriber::live_from`](crate::Transcriber::live_from). It records
/// only while a session reads it.
pub struct Microphone(Capture);

impl Microphone {
    /// The devices that can record.
    pub fn list() -> Result<Vec<MicrophoneInfo>> {
        latimer_microphone::list().map_err(unusable)
    }

    /// Opens the system's default microphone, or the one with `name` as its id or in its description.
    pub fn open(name: Option<&str>) -> Result<Self> {
        Capture::open(name).map(Self).map_err(unusable)
    }
}

impl From<Microphone> for Audio {
    fn from(Microphone(capture): Microphone) -> Self {
        let (rate, channels) = (capture.rate(), capture.channels());
        Self::stream(capture, "the microphone").raw(rate, channels, SampleFormat::default())
    }
}

impl std::fmt::Debug for Microphone {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Microphone").finish_non_exhaustive()
    }
}

fn unusable(error: std::io::Error) -> Error {
    Error::input(latimer_engine_core::Error::Request(error.to_string()))
}
