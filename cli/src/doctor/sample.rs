//! Transcribes the built-in sample, and times that.

use std::fmt::{self, Display, Formatter};
use std::path::Path;
use std::time::{Duration, Instant};

use latimer::{Audio, LoadOptions, TranscribeOptions, Transcriber};

const SAMPLE: &[u8] = include_bytes!("../../../samples/speech.flac");

/// What one device made of the sample.
pub(super) struct Sample {
    device: String,
    load: Duration,
    /// The first run may still grow buffers and capture graphs.
    runs: [(String, Duration); 2],
}

impl Sample {
    pub(super) fn transcribe(model: &Path, loading: &LoadOptions) -> latimer::Result<Self> {
        let start = Instant::now();
        let transcriber = Transcriber::load_with(model, loading)?;
        let load = start.elapsed();
        let mut options = TranscribeOptions::default();
        if transcriber.supports("temperatures") {
            // Sampling again at a higher temperature would hide a wrong first result.
            options = options.temperatures([0.0]);
        }
        let run = || -> latimer::Result<_> {
            let start = Instant::now();
            let transcript =
                transcriber.transcribe(Audio::stream(SAMPLE, "the sample"), &options)?;
            Ok((transcript.text().trim().to_owned(), start.elapsed()))
        };
        let device = format!("{} in {}", transcriber.device_name(), transcriber.compute_type());
        Ok(Self { device, load, runs: [run()?, run()?] })
    }

    /// Whether both runs have the words of `other`'s first, whatever their case and punctuation.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        self.runs.iter().all(|(text, _)| letters(text) == letters(&other.runs[0].0))
    }
}

impl Display for Sample {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "  {}, loaded in {:.2} s", self.device, self.load.as_secs_f64())?;
        for (which, (text, time)) in ["First", "Second"].into_iter().zip(&self.runs) {
            writeln!(f, "  {which} run, {:.3} s: {text:?}", time.as_secs_f64())?;
        }
        Ok(())
    }
}
