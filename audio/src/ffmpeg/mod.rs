//! Reads what Latimer cannot decode through the user's FFmpeg.
//!
//! `ffprobe` lists the tracks, and `ffmpeg` writes the chosen one as PCM in Matroska. That keeps its
//! timestamps, so gaps and jumps are treated as in any other file.

mod probe;
mod process;
mod source;

use std::iter;
use std::path::Path;

pub(crate) use source::{Rewindable, Source};

use crate::damage::DamageReport;
use crate::decoder::Decoder;
use crate::input::Input;
use crate::reader::Buffers;
use crate::tracks::TrackSelector;
use crate::{ErrorKind, Warnings, container};
use probe::Stream;
use process::{Process, command};

/// FFmpeg complains of a broadcast that starts inside a frame. That is no damage.
const SETTLING_SECONDS: f64 = 0.5;

/// The chosen track of a recording that FFmpeg can read.
pub(crate) struct Track {
    source: Source,
    stream: Stream,
    pub(crate) seconds: Option<f64>,
}

/// Whether FFmpeg may succeed where Latimer's own readers failed with `error`.
pub(crate) fn may_help(error: &ErrorKind) -> bool {
    match error {
        ErrorKind::BadTrack { cause, .. } => may_help(cause),
        error => matches!(error, ErrorKind::Unsupported(_) | ErrorKind::NotAudio),
    }
}

impl Track {
    /// `own` is why Latimer's readers failed, which stands if FFmpeg knows no better.
    pub(crate) fn choose(
        mut source: Source,
        selector: &mut TrackSelector,
        own: ErrorKind,
    ) -> Result<Self, ErrorKind> {
        let listing = match probe::list(&mut source) {
            Err(_) | Ok(probe::Listing { is_guess: true, .. })
                if matches!(own, ErrorKind::NotAudio) =>
            {
                return Err(own);
            }
            Err(ErrorKind::NoFfmpeg(_)) => return Err(own.without_ffmpeg()),
            listing => listing?,
        };
        let stream = selector.choose(listing.candidates)?;
        Ok(Self { source, stream, seconds: listing.seconds })
    }

    /// Starts to decode it. Messages call it `name`.
    pub(crate) fn read(self, name: &Path, warnings: &Warnings) -> Result<Buffers, ErrorKind> {
        let Self { mut source, stream: Stream { index, delay, is_amr }, seconds } = self;
        let mut ffmpeg = command("ffmpeg", &source);
        ffmpeg.args([
            "-nostdin",
            "-map",
            &format!("0:a:{index}"),
            "-map_metadata",
            "-1",
            "-map_chapters",
            "-1",
        ]);
        ffmpeg.args([
            "-c:a",
            "pcm_f32le",
            "-avoid_negative_ts",
            "make_zero",
            "-flush_packets",
            "1",
        ]);
        ffmpeg.args(["-cluster_time_limit", "100", "-f", "matroska", "pipe:1"]);
        let (mut process, output) = Process::start(ffmpeg, source.stdin(true)?)?;

        let (mut input, mut selector) = (Input::pipe(output), TrackSelector::default());
        let mut track = match container::open(&mut input, &mut selector) {
            Ok(track) => track,
            Err(error) => {
                drop(input);
                return Err(process.finish().err().unwrap_or(error));
            }
        };
        track.edits[0].pause = delay;
        let report = || DamageReport::new(name, warnings.clone());
        let (mut decoder, mut report) =
            (Some(Decoder::new(input, selector, track, report())), report());
        let mut elapsed = 0.0;
        Ok(Box::new(iter::from_fn(move || {
            let next = decoder.as_mut()?.next();
            let mut outcome = Ok(());
            match &next {
                Some(Ok(buffer)) => elapsed += buffer.seconds(),
                // With its output closed, FFmpeg cannot go on for ever.
                _ => decoder = None,
            }
            if next.is_none() {
                outcome = process.finish();
            }
            let has_complained = process.take_complaint() && !is_amr && outcome.is_ok();
            if has_complained && elapsed > delay + SETTLING_SECONDS {
                report.lost(elapsed);
            }
            match outcome {
                Err(error) if elapsed == 0.0 => return Some(Err(error)),
                Err(error) => report.ended(elapsed, seconds, &error),
                Ok(()) => {}
            }
            next
        })))
    }
}
