//! Detects a recording's container from its content, and demuxes it into packets.
//!
//! The demuxers are our own because each of Symphonia 0.6's loses audio or shifts timestamps on
//! files that users have. Each module says how, and `tests/reader/symphonia.rs` shows it. When one
//! of those tests fails after an upgrade, try Symphonia's demuxer for that format again.
//!
//! Pictures and most tags are skipped unparsed: nothing uses them, and their sizes cannot be
//! trusted. A new container is a module with an `is_start` and an `open`, and a row in
//! [`CONTAINERS`].

mod aiff;
mod apple;
mod caf;
mod esds;
mod flac;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod id3;
mod layouts;
mod matroska;
mod mp4;
mod mpeg;
mod ogg;
mod pcm;
mod table;
mod unsupported;
mod vorbis_comments;
mod wav;
mod wav_format;

use std::collections::VecDeque;

use crate::ErrorKind;
use crate::codec::{BlockFormat, Codec};
use crate::input::Input;
use crate::timeline::Edit;
use crate::tracks::TrackSelector;

/// Every container's magic number lies within this many bytes.
const MAGIC_LEN: usize = 12;

/// A container's audio, still encoded.
pub(crate) struct Track {
    pub(crate) codec: Codec,
    pub(crate) edits: Vec<Edit>,
    /// The declared or estimated length. It is used only for progress and in a warning.
    pub(crate) seconds: Option<f64>,
    pub(crate) events: Events,
}

/// What a demuxer yields. Timestamps are in seconds, from any origin.
pub(crate) enum Event {
    /// `padding` is the seconds to drop from the end of its samples.
    Packet { data: Vec<u8>, padding: f64 },
    /// The timestamp of the next packet.
    Time(f64),
    /// The timestamp at the end of the next packets, with copies of them to measure.
    TimeAfter(f64, Vec<Vec<u8>>),
    /// The timestamp at which the encoder's padding starts.
    End(f64),
    /// This many bytes could not be read, and audio is missing here.
    Lost(u64),
    /// Later packets are in this codec.
    Codec(Codec),
    /// The input is at the start of another recording, which was joined to this one.
    NextRecording,
}

impl Event {
    fn packet(data: Vec<u8>) -> Self {
        Self::Packet { data, padding: 0.0 }
    }
}

type Queue = VecDeque<Event>;

trait Demuxer: Send {
    /// Reads on, and adds what it finds to `queue`. Returns whether there may be more.
    fn advance(&mut self, input: &mut Input, queue: &mut Queue) -> Result<bool, ErrorKind>;
}

pub(crate) struct Events {
    demuxer: Box<dyn Demuxer>,
    queue: Queue,
    /// The demuxer's last result, which takes effect once the queue is empty.
    more: Result<bool, ErrorKind>,
}

impl Events {
    pub(crate) fn next(&mut self, input: &mut Input) -> Result<Option<Event>, ErrorKind> {
        while self.queue.is_empty() && std::mem::replace(&mut self.more, Ok(false))? {
            self.more = self.demuxer.advance(input, &mut self.queue);
        }
        Ok(self.queue.pop_front())
    }
}

impl Track {
    /// A track that plays from the end of its codec's own delay.
    fn new(codec: Codec, seconds: Option<f64>, demuxer: impl Demuxer + 'static) -> Self {
        let events = Events { demuxer: Box::new(demuxer), queue: Queue::new(), more: Ok(true) };
        Self { edits: vec![Edit::from(codec.delay())], codec, seconds, events }
    }
}

type IsStart = fn(&[u8]) -> bool;
type Open = fn(&mut Input, &mut TrackSelector) -> Result<Track, ErrorKind>;

const CONTAINERS: [(IsStart, Open); 7] = [
    (wav::is_start, |input, selector| selector.only(wav::open(input))),
    (flac::is_start, |input, selector| selector.only(flac::open(input))),
    (aiff::is_start, |input, selector| selector.only(aiff::open(input))),
    (caf::is_start, |input, selector| selector.only(caf::open(input))),
    (ogg::is_start, ogg::open),
    (matroska::is_start, matroska::open),
    (mp4::is_start, mp4::open),
];

pub(crate) fn open(input: &mut Input, selector: &mut TrackSelector) -> Result<Track, ErrorKind> {
    if input.is_at_end()? {
        return Err(ErrorKind::Empty);
    }
    while id3::skip_tag(input)? {}
    let head = input.peek(MAGIC_LEN)?;
    if let Some((_, open)) = CONTAINERS.iter().find(|(is_start, _)| is_start(head)) {
        return open(input, selector);
    }
    match unsupported::name(input.peek(unsupported::HEAD_LEN)?) {
        Some(name) => Err(ErrorKind::Unsupported(name.to_owned())),
        None => selector.only(mpeg::open(input, None)),
    }
}

/// Whether a file of unknown type is a recording. This is stricter than [`open`],
/// which would find the MP3 inside an archive, or call a HEIC photo a damaged MP4 file.
pub(crate) fn probe(input: &mut Input) -> bool {
    let mut look = || {
        if id3::skip_tag(input)? || mpeg::is_start(input)? {
            return Ok(true);
        }
        let head = input.peek(unsupported::HEAD_LEN)?;
        if !CONTAINERS.iter().any(|(is_start, _)| is_start(head)) {
            // Several of these magic numbers are words that a text may start with.
            let is_text = head.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace());
            return Ok(!is_text && unsupported::name(head).is_some());
        }
        open(input, &mut TrackSelector::default()).map(|_| true)
    };
    look().unwrap_or_else(|error| !matches!(error, ErrorKind::Damaged(_) | ErrorKind::NoAudio))
}

pub(crate) fn open_raw(input: &Input, format: BlockFormat) -> Track {
    pcm::track(input, format, None, |_, _| Ok(pcm::AfterData::Nothing))
}
