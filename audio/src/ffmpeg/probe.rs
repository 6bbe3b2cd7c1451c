//! Lists a recording's audio tracks with `ffprobe`.

use std::collections::HashMap;
use std::io::Read;

use serde::Deserialize;

use super::Source;
use super::process::{Process, command};
use crate::ErrorKind;
use crate::tracks::{Candidate, TrackLabels};

const ENTRIES: &str = "format=start_time,duration,probe_score:stream=codec_name,start_time\
    :stream_tags=language,title:stream_disposition";
const MAX_LISTING: u64 = 4 << 20;
/// FFmpeg's score, out of 100, for a format that it has only guessed.
const GUESSED: u32 = 50;

pub(super) struct Listing {
    pub candidates: Vec<Candidate<Stream>>,
    pub seconds: Option<f64>,
    pub is_guess: bool,
}

/// An audio track.
pub(super) struct Stream {
    /// Among the audio tracks, from 0.
    pub index: usize,
    /// The seconds by which the sound starts after the picture.
    pub delay: f64,
    /// FFmpeg logs an error for each frame with which AMR marks a silence.
    pub is_amr: bool,
}

#[derive(Deserialize)]
struct Report {
    #[serde(default)]
    streams: Vec<Entry>,
    format: Entry,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    codec_name: Option<String>,
    start_time: String,
    duration: String,
    probe_score: u32,
    tags: HashMap<String, String>,
    disposition: HashMap<String, u8>,
}

pub(super) fn list(source: &mut Source) -> Result<Listing, ErrorKind> {
    let mut ffprobe = command("ffprobe", source);
    ffprobe.args(["-select_streams", "a", "-show_entries", ENTRIES, "-of", "json"]);
    let ((mut process, output), mut json) =
        (Process::start(ffprobe, source.stdin(false)?)?, Vec::new());
    output.take(MAX_LISTING).read_to_end(&mut json).map_err(ErrorKind::Io)?;
    process.finish()?;
    let Report { streams, format } = serde_json::from_slice(&json)
        .map_err(|_| ErrorKind::Ffmpeg("its list of tracks is malformed".into()))?;
    let candidate = |(index, stream): (usize, Entry)| {
        let starts =
            stream.start_time.parse::<f64>().ok().zip(format.start_time.parse::<f64>().ok());
        let delay = starts.map_or(0.0, |(own, first)| (own - first).max(0.0));
        let is_known = stream.codec_name.as_deref().is_some_and(|name| name != "unknown");
        let is_amr = stream.codec_name.as_deref().is_some_and(|name| name.starts_with("amr_"));
        let unknown = || ErrorKind::Ffmpeg("its codec is unknown".into());
        Candidate {
            labels: stream.labels(),
            track: is_known.then_some(Stream { index, delay, is_amr }).ok_or_else(unknown),
        }
    };
    Ok(Listing {
        candidates: streams.into_iter().enumerate().map(candidate).collect(),
        seconds: format.duration.parse().ok().filter(|_| source.is_file()),
        is_guess: format.probe_score < GUESSED,
    })
}

impl Entry {
    fn labels(&self) -> TrackLabels {
        let tag = |name| self.tags.get(name).cloned().unwrap_or_default();
        let is = |name: &str| self.disposition.get(name) == Some(&1);
        TrackLabels {
            language: tag("language"),
            title: tag("title"),
            is_default: is("default"),
            is_extra: ["comment", "descriptions", "visual_impaired"].into_iter().any(is),
            ..TrackLabels::default()
        }
    }
}
