//! Demuxes FLAC. A frame declares no length, so it runs to the next frame header.
//!
//! Symphonia drops the last frame before a tag, and a concatenated stream of another format.

mod headers;

use self::headers::{FrameHeader, MAX_HEADER_LEN, PREAMBLE_LEN};
pub(super) use self::headers::{MAGIC, StreamInfo};
use super::{Demuxer, Event, Queue, Track, vorbis_comments};
use crate::ErrorKind;
use crate::fields::big_endian;
use crate::input::{Input, MAX_READ_LEN};

/// The flag in a block header's first byte that ends the metadata.
const LAST_BLOCK: u8 = 0x80;
const COMMENTS: u8 = 4;
/// The magic, and the header of the stream information without its first byte, which varies.
const STREAM_START: [&[u8]; 2] = [MAGIC, b"\0\0\x22"];
/// Bounds how many samples a run of damaged bytes can have held.
const MAX_SAMPLES_PER_BYTE: u64 = 512;

pub(super) fn is_start(head: &[u8]) -> bool {
    head.starts_with(MAGIC)
}

pub(super) fn open(input: &mut Input) -> Result<Track, ErrorKind> {
    let preamble = input.read(PREAMBLE_LEN)?;
    let mut info = StreamInfo::parse(&preamble[MAGIC.len()..])?;
    let mut flags = preamble[MAGIC.len()];
    while flags & LAST_BLOCK == 0 {
        let [next_flags, len @ ..] = input.read_array::<4>()?;
        if next_flags & !LAST_BLOCK == COMMENTS {
            let start = input.peek(vorbis_comments::SEARCH_LEN.min(big_endian(&len) as usize))?;
            vorbis_comments::apply_channel_mask(&mut info.codec, start);
        }
        input.skip(big_endian(&len))?;
        flags = next_flags;
    }
    let seconds = (info.total > 0).then(|| info.total as f64 / f64::from(info.rate));
    Ok(Track::new(info.codec.clone(), seconds, Flac { info, reached: 0 }))
}

struct Flac {
    info: StreamInfo,
    /// The sample at which the latest intact frame ended.
    reached: u64,
}

impl Demuxer for Flac {
    fn advance(&mut self, input: &mut Input, queue: &mut Queue) -> Result<bool, ErrorKind> {
        let head = input.peek(MAX_HEADER_LEN)?;
        if is_stream_start(head) {
            queue.push_back(Event::NextRecording);
            return Ok(true);
        }
        if head.is_empty() {
            let is_short = self.reached < self.info.total;
            return if is_short { Err(ErrorKind::truncated()) } else { Ok(false) };
        }
        let header = FrameHeader::parse(head, &self.info);
        let len = self.distance_to_next(input, header)?;
        let mut frame = input.read(len as u64)?;
        let intact_len = match header {
            Some(_) if headers::is_intact(&frame) => len,
            Some(_) => headers::intact_len(&frame),
            None => 0,
        };
        let rest = frame.split_off(intact_len);
        if let Some(header) = header {
            queue.push_back(Event::Time(header.start as f64 / f64::from(self.info.rate)));
            if !frame.is_empty() {
                self.reached = header.start + header.samples;
                queue.push_back(Event::packet(frame));
            }
        }
        let is_tag = (1..=self.reached).contains(&self.info.total) || rest.starts_with(b"TAG");
        if !rest.is_empty() && !is_tag {
            if input.is_at_end()? {
                return Err(ErrorKind::truncated());
            }
            queue.push_back(Event::Lost(rest.len() as u64));
        }
        Ok(true)
    }
}

impl Flac {
    /// The bytes before the next frame, the next stream or the end of the input.
    fn distance_to_next(
        &self,
        input: &mut Input,
        current: Option<FrameHeader>,
    ) -> Result<usize, ErrorKind> {
        let mut offset = 1;
        while offset < MAX_READ_LEN as usize {
            let bytes = input.fill(offset + MAX_HEADER_LEN)?;
            let is_last = bytes.len() < offset + MAX_HEADER_LEN;
            let end = if is_last { bytes.len() } else { bytes.len() + 1 - MAX_HEADER_LEN };
            let end = end.min(MAX_READ_LEN as usize);
            let found = (offset..end).find(|&at| {
                matches!(bytes[at], 0xFF | b'f') && self.is_boundary(bytes, at, current)
            });
            if found.is_some() || is_last {
                return Ok(found.unwrap_or(end));
            }
            offset = end;
        }
        Ok(offset)
    }

    /// Samples can look like a header, so a header must also be consistent with the previous frame.
    fn is_boundary(&self, bytes: &[u8], at: usize, current: Option<FrameHeader>) -> bool {
        match (FrameHeader::parse(&bytes[at..], &self.info), current) {
            (None, _) => is_stream_start(&bytes[at..]),
            (Some(_), None) => true,
            (Some(next), Some(current)) => {
                let due = current.start + current.samples;
                let reach = due..=due + MAX_SAMPLES_PER_BYTE * at as u64;
                next.layout == current.layout
                    && (reach.contains(&next.start) || headers::is_intact(&bytes[..at]))
            }
        }
    }
}

fn is_stream_start(bytes: &[u8]) -> bool {
    bytes.starts_with(STREAM_START[0]) && bytes.get(5..8) == Some(STREAM_START[1])
}
