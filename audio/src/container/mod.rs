//! Recognises a recording's container by its content, and splits it into packets for a codec.
//!
//! Pictures and most tags are skipped unparsed: nothing uses them, and their sizes cannot be trusted.
//! A new container is a module with a `starts` and an `open`, and a row in [`CONTAINERS`].

mod aiff;
mod apple;
mod caf;
mod comments;
mod esds;
mod flac;
mod flac_frame;
mod frame_header;
mod frames;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod id3;
mod layouts;
mod matroska;
mod mp4;
mod ogg;
mod samples;
mod summary;
mod table;
mod unsupported;
mod wav;
mod wav_format;

use std::collections::VecDeque;

use crate::ErrorKind;
use crate::codec::{BlockFormat, Codec};
use crate::input::Input;
use crate::timeline::Part;
use crate::tracks::Chooser;

/// Every container's magic number lies within this many bytes.
const MAGIC_LEN: usize = 12;

/// A container's audio, still encoded.
pub(crate) struct Track {
    pub(crate) codec: Codec,
    pub(crate) parts: Vec<Part>,
    /// The declared or estimated length. It serves only for progress and to word a warning.
    pub(crate) seconds: Option<f64>,
    pub(crate) events: Events,
}

/// What a container holds. Timestamps are in seconds, from any origin.
pub(crate) enum Event {
    /// `padding` is the seconds to drop from the end of its samples.
    Packet { data: Vec<u8>, padding: f64 },
    /// The timestamp of the next packet.
    Time(f64),
    /// The timestamp that the next packets, of which these are copies, will reach.
    TimeAfter(f64, Vec<Vec<u8>>),
    /// The timestamp at which the encoder's padding starts.
    End(f64),
    /// So many bytes could not be read, and audio is missing here.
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
    /// What the demuxer last returned, which waits until the queue is empty.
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
        Self { parts: vec![Part::from(codec.delay())], codec, seconds, events }
    }
}

type Starts = fn(&[u8]) -> bool;
type Open = fn(&mut Input, &mut Chooser) -> Result<Track, ErrorKind>;

const CONTAINERS: [(Starts, Open); 7] = [
    (wav::starts, |input, chooser| chooser.only(wav::open(input))),
    (flac::starts, |input, chooser| chooser.only(flac::open(input))),
    (aiff::starts, |input, chooser| chooser.only(aiff::open(input))),
    (caf::starts, |input, chooser| chooser.only(caf::open(input))),
    (ogg::starts, ogg::open),
    (matroska::starts, matroska::open),
    (mp4::starts, mp4::open),
];

pub(crate) fn open(input: &mut Input, chooser: &mut Chooser) -> Result<Track, ErrorKind> {
    if input.is_at_end()? {
        return Err(ErrorKind::Empty);
    }
    while id3::skip_tag(input)? {}
    let head = input.peek(MAGIC_LEN)?;
    if let Some((_, open)) = CONTAINERS.iter().find(|(starts, _)| starts(head)) {
        return open(input, chooser);
    }
    match unsupported::name(input.peek(unsupported::HEAD_LEN)?) {
        Some(name) => Err(ErrorKind::Unsupported(name.to_owned())),
        None => chooser.only(frames::open(input, None)),
    }
}

/// Whether a file that nobody has called a recording is one. This asks for more than [`open`]
/// does, which would find the MP3 inside an archive, or call a HEIC photo a damaged MP4 file.
pub(crate) fn probe(input: &mut Input) -> bool {
    let mut look = || {
        if id3::skip_tag(input)? || frames::starts(input)? {
            return Ok(true);
        }
        let head = input.peek(unsupported::HEAD_LEN)?;
        if !CONTAINERS.iter().any(|(starts, _)| starts(head)) {
            // Several of these magic numbers are words that a text may start with.
            let is_text = head.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace());
            return Ok(!is_text && unsupported::name(head).is_some());
        }
        open(input, &mut Chooser::default()).map(|_| true)
    };
    look().unwrap_or_else(|error| !matches!(error, ErrorKind::Damaged(_) | ErrorKind::NoAudio))
}

pub(crate) fn open_raw(input: &Input, format: BlockFormat) -> Track {
    samples::track(input, format, None, |_, _| Ok(samples::Sequel::Nothing))
}
