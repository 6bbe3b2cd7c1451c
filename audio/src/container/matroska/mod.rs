//! Demuxes Matroska and WebM. This module reads the headers, as far as the first cluster.
//!
//! Symphonia ignores the discard padding, and does not resynchronise after damage.

mod block;
mod clusters;
mod ebml;
mod tracks;

use self::clusters::Clusters;
use self::ebml::Element;
use super::Track;
use crate::ErrorKind;
use crate::fields::{Fields, big_endian};
use crate::input::Input;
use crate::timeline::Edit;
use crate::tracks::TrackSelector;

const TIMESTAMP_SCALE: u64 = 0x2A_D7B1;
const DURATION: u64 = 0x4489;
/// The nanoseconds in a tick, unless the file says otherwise.
const DEFAULT_SCALE: u64 = 1_000_000;

pub(super) fn is_start(head: &[u8]) -> bool {
    head.get(..4).map(big_endian) == Some(ebml::EBML)
}

pub(super) fn open(input: &mut Input, selector: &mut TrackSelector) -> Result<Track, ErrorKind> {
    let (mut info, mut track, mut segment_end) = (Vec::new(), None, None);
    let cluster_len = loop {
        if track.is_some() && input.is_at_end()? {
            break None;
        }
        match read_header(input)? {
            (ebml::CLUSTER, len) => break len,
            (ebml::SEGMENT, len) => segment_end = len.map(|len| input.position() + len),
            (ebml::INFO, Some(len)) => info = input.read(len)?,
            (ebml::TRACKS, Some(len)) => {
                track = Some(tracks::audio_track(Element(&input.read(len)?), selector)?)
            }
            (_, Some(len)) => input.skip(len)?,
            (_, None) => return Err(ErrorKind::damaged("a header has no size")),
        }
    };
    let track = track.ok_or_else(|| ErrorKind::damaged("its tracks are not described"))?;
    let tick = Element(&info).integer(TIMESTAMP_SCALE).unwrap_or(DEFAULT_SCALE) as f64 / 1e9;
    let seconds = Element(&info).float(DURATION).map(|ticks| ticks * tick);
    let (codec, edits) = (track.codec.clone(), vec![Edit::from(track.delay)]);
    let cluster_end = cluster_len.map(|len| input.position() + len);
    let clusters =
        Clusters { track, tick, segment_end, cluster_end, cluster_time: 0, has_origin: false };
    Ok(Track { edits, ..Track::new(codec, seconds, clusters) })
}

/// Reads no further than the header, and consumes at least one byte even on an error.
fn read_header(input: &mut Input) -> Result<(u64, Option<u64>), ErrorKind> {
    let mut len = 0;
    for _ in 0..2 {
        len += input.peek(len + 1)?.last().map_or(0, |first| first.leading_zeros() as usize) + 1;
    }
    let header = ebml::header(&mut Fields(input.peek(len)?));
    input.consume(if header.is_ok() { len } else { 1 });
    header
}
