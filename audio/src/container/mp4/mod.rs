//! Demuxes MP4, M4A, 3GP and QuickTime, fragmented or not.
//!
//! Symphonia ignores edit lists, the timestamps of fragments and the languages of tracks.

mod boxes;
mod edits;
mod fragment;
mod language;
mod location;
mod movie;
mod packets;
mod sample_entry;
mod sample_table;

use std::mem;

use self::boxes::Header;
use self::packets::Packets;
use super::Track;
use crate::ErrorKind;
use crate::fields::has_at;
use crate::input::Input;
use crate::tracks::TrackSelector;

pub(super) fn is_start(head: &[u8]) -> bool {
    // Older QuickTime files do not start with their type.
    has_at(head, 4, b"ftyp")
        || has_at(head, 4, b"mdat")
        || head.starts_with(&[0])
            && [b"moov", b"wide", b"free", b"skip"].iter().any(|name| has_at(head, 4, *name))
}

pub(super) fn open(input: &mut Input, selector: &mut TrackSelector) -> Result<Track, ErrorKind> {
    let start = input.position();
    let header = find_movie(input).map_err(|error| match error {
        ErrorKind::Damaged(_) => {
            ErrorKind::damaged("it has no index, as when a recording is not stopped properly")
        }
        other => other,
    })?;
    let mut track = movie::read(input, &header, selector)?;
    let (codec, seconds, edits) =
        (track.codecs[0].clone(), track.seconds, mem::take(&mut track.edits));
    Ok(Track { edits, ..Track::new(codec, seconds, Packets::new(track, start, header.end)) })
}

fn find_movie(input: &mut Input) -> Result<Header, ErrorKind> {
    loop {
        let header = Header::read(input)?;
        match &header.name {
            b"moov" => return Ok(header),
            b"mdat" if input.file_len().is_none() && header.remaining(input) > 0 => {
                return Err(ErrorKind::NeedsFile);
            }
            _ => input.go_to(header.end)?,
        }
    }
}
