//! Fetches the packets of an MP4 track, first by its index and then by each fragment's.

use std::collections::VecDeque;
use std::mem;

use super::boxes::{HEADER_LEN, Header};
use super::fragment::{self, Run};
use super::location::{Location, codec_at};
use super::movie::AudioTrack;
use crate::ErrorKind;
use crate::codec::Codec;
use crate::container::{Demuxer, Event, Queue};
use crate::fields::has_at;
use crate::input::{Input, MAX_READ_LEN};

/// The boxes that may occur between fragments.
const TOP_LEVEL: [&[u8]; 12] = [
    b"moof", b"mdat", b"mfra", b"sidx", b"ssix", b"styp", b"free", b"skip", b"uuid", b"emsg",
    b"prft", b"meta",
];

pub(super) struct Packets {
    /// Where the file starts in the input.
    start: u64,
    track: AudioTrack,
    runs: VecDeque<Run>,
    next_box: u64,
    /// A pipe must pass the header of a fragment's data first, to learn where the next one is.
    awaits_data: bool,
    codec: u64,
    /// The declared sizes of all packets so far. Only a corrupt index exceeds the input's size.
    claimed: u64,
    /// The bytes actually read. A corrupt index can list the same ones many times.
    found: u64,
    /// The bytes lost since the last packet that was read.
    missed: Option<u64>,
}

impl Demuxer for Packets {
    fn advance(&mut self, input: &mut Input, queue: &mut Queue) -> Result<bool, ErrorKind> {
        if !self.awaits_data
            && let Some(location) = self.next_location(input)?
        {
            self.read_packet(input, &location, queue)?;
            return Ok(true);
        }
        let more = self.track.fragments.is_some() && self.read_box(input, queue)?;
        match more || self.missed.is_none() && self.runs.is_empty() {
            true => Ok(more),
            false => Err(ErrorKind::truncated()),
        }
    }
}

impl Packets {
    pub(super) fn new(track: AudioTrack, start: u64, movie_end: u64) -> Self {
        Self {
            start,
            next_box: movie_end,
            awaits_data: track.fragments.is_some(),
            track,
            runs: VecDeque::new(),
            codec: 1,
            claimed: 0,
            found: 0,
            missed: None,
        }
    }

    fn next_location(&mut self, input: &mut Input) -> Result<Option<Location>, ErrorKind> {
        let AudioTrack { index, codecs, .. } = &mut self.track;
        if let Some(location) = index.next(input, codecs)? {
            return Ok(Some(Location {
                offset: location.offset.saturating_add(self.start),
                ..location
            }));
        }
        while let Some(run) = self.runs.front_mut() {
            match run.next(&mut index.time, codecs) {
                None => self.runs.pop_front(),
                location => return Ok(location),
            };
        }
        Ok(None)
    }

    fn read_packet(
        &mut self,
        input: &mut Input,
        location: &Location,
        queue: &mut Queue,
    ) -> Result<(), ErrorKind> {
        let len = if location.len > MAX_READ_LEN { 0 } else { location.len };
        self.claimed += len.max(HEADER_LEN);
        if self.claimed / 2 > input.file_len().unwrap_or(input.position()) + MAX_READ_LEN {
            return Err(ErrorKind::truncated());
        }
        let data = match self.fetch(input, location) {
            Ok(data) => data,
            Err(error @ ErrorKind::Io(_)) => return Err(error),
            Err(_) => {
                *self.missed.get_or_insert(0) += len;
                return Ok(());
            }
        };
        self.found += data.len() as u64;
        if input.file_len().is_some_and(|len| self.found / 2 > len) {
            return Err(ErrorKind::damaged("its index lists more audio than the file holds"));
        }
        if mem::replace(&mut self.codec, location.codec) != location.codec {
            queue.push_back(Event::Codec(codec_at(&self.track.codecs, location.codec).clone()));
        }
        queue.extend(self.missed.take().map(Event::Lost));
        queue.push_back(Event::Time(location.time as f64 / self.track.timescale as f64));
        self.missed = Some(location.len - data.len() as u64).filter(|&lack| lack > 0);
        queue.push_back(Event::packet(data));
        Ok(())
    }

    fn fetch(&self, input: &mut Input, location: &Location) -> Result<Vec<u8>, ErrorKind> {
        input.go_to(location.offset)?;
        let mut len = location.len;
        // The start of a packet of PCM is of use without the rest.
        if let Codec::Blocks(format) = codec_at(&self.track.codecs, location.codec)
            && len <= MAX_READ_LEN
        {
            len = len.min((input.peek(len as usize)?.len() as u64).max(format.block_len));
        }
        input.read(len)
    }

    /// Reads the next box of a fragmented file. Returns whether there was one.
    fn read_box(&mut self, input: &mut Input, queue: &mut Queue) -> Result<bool, ErrorKind> {
        if self.next_box == u64::MAX {
            return Ok(mem::take(&mut self.awaits_data));
        }
        let is_pipe = input.file_len().is_none();
        input.go_to(self.next_box.max(if is_pipe { input.position() } else { 0 }))?;
        let head = input.peek(HEADER_LEN as usize)?;
        if head.is_empty() {
            return Ok(mem::take(&mut self.awaits_data));
        }
        if has_at(head, 4, b"ftyp") {
            queue.push_back(Event::NextRecording);
            return Ok(true);
        }
        let is_known = TOP_LEVEL.iter().any(|name| has_at(head, 4, name));
        let start = input.position();
        match is_known.then(|| self.enter_box(input)) {
            Some(Ok(())) => {}
            None | Some(Err(ErrorKind::Damaged(_))) => {
                self.next_box = find_fragment(input)?;
                *self.missed.get_or_insert(0) += self.next_box - start;
            }
            Some(Err(error)) => return Err(error),
        }
        Ok(true)
    }

    fn enter_box(&mut self, input: &mut Input) -> Result<(), ErrorKind> {
        let header = Header::read(input)?;
        match &header.name {
            b"mdat" => self.awaits_data = false,
            b"moof" => {
                let tracks = self.track.fragments.as_deref().unwrap_or_default();
                let offsets = [self.start, header.start];
                self.runs = fragment::runs(&header.body(input)?, offsets, self.track.id, tracks)?;
                self.awaits_data = true;
            }
            _ => {}
        }
        self.next_box = header.end;
        Ok(())
    }
}

/// Searches for the next fragment, which always starts with an `mfhd` box.
fn find_fragment(input: &mut Input) -> Result<u64, ErrorKind> {
    loop {
        match input.peek(16)? {
            [_, _, _, _, name @ ..] if name == b"moof\0\0\0\x10mfhd" => return Ok(input.position()),
            [] => return Err(ErrorKind::truncated()),
            _ => input.consume(1),
        }
    }
}
