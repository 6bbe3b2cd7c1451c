//! Demuxes MP2, MP3 and ADTS, which are bare frames with no magic number and no timestamps.
//!
//! Symphonia skips damaged frames without reporting them, so all later audio is early.

mod header;
mod xing;

use std::iter;

pub(super) use self::header::AAC_RATES;
use self::header::{FrameHeader, HEADER_LEN, Kind};
use self::xing::XingHeader;
use super::{Demuxer, Event, Queue, Track, id3};
use crate::ErrorKind;
use crate::codec::Codec;
use crate::fields::little_endian;
use crate::input::Input;
use crate::timeline::Edit;

/// How far into a file, after its tags, the audio may start.
const SEARCH_LEN: usize = 64 * 1024;
/// Other data often holds one valid frame header by chance, but not this many in a row.
const SYNC_FRAMES: usize = 4;
const ID3V1_LEN: usize = 128;
const APE_HEADER_LEN: usize = 32;

pub(super) fn is_start(input: &mut Input) -> Result<bool, ErrorKind> {
    Ok(synced_header(input, false)?.is_some())
}

/// With a `len`, the stream ends after that many bytes.
pub(super) fn open(input: &mut Input, len: Option<u64>) -> Result<Track, ErrorKind> {
    let end = len.map_or(u64::MAX, |len| input.position().saturating_add(len));
    let mut skipped = 0;
    let first = loop {
        match synced_header(input, skipped == 0)? {
            Some(header) => break header,
            None if skipped == SEARCH_LEN || input.is_at_end()? => return Err(ErrorKind::NotAudio),
            None => input.consume(1),
        }
        skipped += 1;
    };
    let xing = xing::parse(input.peek(first.len)?, first);
    input.consume(if xing.is_some() { first.len } else { 0 });
    let xing = xing.unwrap_or_default();
    let [delay, padding] = [xing.delay, xing.padding].map(|n| n as f64 / f64::from(first.rate));
    let seconds = match xing.frames {
        0 => estimate_seconds(input)?,
        frames => Some(frames as f64 * first.seconds() - delay - padding),
    };
    let codec = if first.kind == Kind::Adts { Codec::Aac(None) } else { Codec::Mpeg };
    let frames = Frames { xing, end, latest: first, frames: 0, bytes: 0, seconds: 0.0 };
    Ok(Track { edits: vec![Edit::from(delay)], ..Track::new(codec, seconds, frames) })
}

/// The header at the input's position, if it starts [`SYNC_FRAMES`] matching frames, or if
/// `may_end` and the input ends first.
fn synced_header(input: &mut Input, may_end: bool) -> Result<Option<FrameHeader>, ErrorKind> {
    let Some(first) = FrameHeader::parse(input.peek(HEADER_LEN)?) else {
        return Ok(None);
    };
    let mut offset = first.len;
    for _ in 1..SYNC_FRAMES {
        let next = input.peek(offset + HEADER_LEN)?.get(offset..).unwrap_or_default();
        match FrameHeader::parse(next) {
            Some(header) if header.is_like(first) => offset += header.len,
            _ => return Ok((may_end && next.len() < HEADER_LEN).then_some(first)),
        }
    }
    Ok(Some(first))
}

/// Extrapolates from the bit rate at the start of a file.
fn estimate_seconds(input: &mut Input) -> Result<Option<f64>, ErrorKind> {
    let Some(len) = input.file_len().map(|len| len.saturating_sub(input.position())) else {
        return Ok(None);
    };
    let start = input.peek(SEARCH_LEN)?;
    let mut bytes = 0;
    let headers = iter::from_fn(|| {
        FrameHeader::parse(start.get(bytes..)?).inspect(|header| bytes += header.len)
    });
    let seconds: f64 = headers.map(FrameHeader::seconds).sum();
    Ok((bytes > 0).then(|| seconds * len as f64 / bytes as f64))
}

struct Frames {
    xing: XingHeader,
    end: u64,
    latest: FrameHeader,
    /// The totals so far, with lost frames counted in.
    frames: u64,
    bytes: u64,
    seconds: f64,
}

impl Demuxer for Frames {
    fn advance(&mut self, input: &mut Input, queue: &mut Queue) -> Result<bool, ErrorKind> {
        let (header, junk) = self.find_frame(input)?;
        let is_complete = self.xing.frames > 0 && self.frames == self.xing.frames;
        let Some(header) = header else {
            let is_whole = self.frames >= self.xing.frames && junk < self.latest.len as u64;
            return if is_complete || is_whole { Ok(false) } else { Err(ErrorKind::truncated()) };
        };
        let is_new_codec = (header.kind == Kind::Adts) != (self.latest.kind == Kind::Adts);
        if self.frames > 0
            && (is_new_codec || xing::parse(input.peek(header.len)?, header).is_some())
        {
            queue.push_back(Event::NextRecording);
            return Ok(true);
        }
        if junk > 0 && !is_complete {
            // At a constant bit rate this count is exact, and otherwise it is the best guess.
            let mean_len = (self.bytes + header.len as u64) as f64 / (self.frames + 1) as f64;
            self.count((junk as f64 / mean_len).round() as u64, junk);
            queue.extend([Event::Lost(junk), Event::Time(self.seconds)]);
        }
        let data = input.read(header.len as u64)?;
        self.latest = header;
        self.count(1, header.len as u64);
        queue.push_back(Event::Packet { data, padding: self.padding() });
        Ok(true)
    }
}

impl Frames {
    /// Goes to the next frame, and counts the bytes on the way that belong to no tag.
    fn find_frame(&self, input: &mut Input) -> Result<(Option<FrameHeader>, u64), ErrorKind> {
        let mut junk = 0;
        while input.position() < self.end && !input.is_at_end()? {
            // While in sync, a frame is taken without waiting for those after it.
            let header = match FrameHeader::parse(input.peek(HEADER_LEN)?) {
                Some(header) if junk == 0 && header.is_like(self.latest) => Some(header),
                Some(header) => synced_header(input, header.is_like(self.latest))?,
                None => None,
            };
            if header.is_some() {
                return Ok((header, junk));
            }
            if junk > 0 || !skip_tag(input)? {
                input.consume(1);
                junk += 1;
            }
        }
        Ok((None, junk))
    }

    fn count(&mut self, frames: u64, bytes: u64) {
        self.frames += frames;
        self.bytes += bytes;
        self.seconds += frames as f64 * self.latest.seconds();
    }

    /// The seconds of padding in the latest frame. Frames beyond the declared count are another
    /// file's, and have none.
    fn padding(&self) -> f64 {
        let later = self.xing.frames.checked_sub(self.frames);
        let later = later.map_or(u64::MAX, |frames| frames * u64::from(self.latest.samples));
        self.xing.padding.saturating_sub(later) as f64 / f64::from(self.latest.rate)
    }
}

/// Skips an ID3 or APE tag, which joined files have between their frames.
fn skip_tag(input: &mut Input) -> Result<bool, ErrorKind> {
    let head = input.peek(APE_HEADER_LEN)?;
    if head.starts_with(b"TAG") {
        let len = input.peek(ID3V1_LEN)?.len();
        input.consume(len);
    } else if let Some(len) = head.get(12..16).filter(|_| head.starts_with(b"APETAGEX")) {
        let len = APE_HEADER_LEN as u64 + little_endian(len);
        input.skip(len)?;
    } else {
        return id3::skip_tag(input);
    }
    Ok(true)
}
