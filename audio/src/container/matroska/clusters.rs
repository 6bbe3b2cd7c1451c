//! Reads the blocks of a Matroska file's clusters, and resynchronises after damage.
//!
//! Segments and clusters are read as one flat sequence of elements, so their sizes may be unknown,
//! as a live writer leaves them.

use std::mem;

use super::block::{self, Block};
use super::ebml::{self, Element};
use super::tracks::AudioTrack;
use crate::ErrorKind;
use crate::container::{Demuxer, Event, Queue};
use crate::fields::{Fields, big_endian};
use crate::input::{Input, MAX_READ_LEN};

/// The flags that audio blocks leave clear.
const NOT_AUDIO_FLAGS: u8 = 0x79;
/// While resynchronising, a longer block is not taken for audio.
const MAX_RESYNC_BLOCK_LEN: u64 = 64 * 1024;

pub(super) struct Clusters {
    pub(super) track: AudioTrack,
    /// The timestamp scale, in seconds.
    pub(super) tick: f64,
    pub(super) segment_end: Option<u64>,
    pub(super) cluster_end: Option<u64>,
    pub(super) cluster_time: u64,
    pub(super) has_origin: bool,
}

impl Demuxer for Clusters {
    fn advance(&mut self, input: &mut Input, queue: &mut Queue) -> Result<bool, ErrorKind> {
        let start = input.position();
        let is_past_end = self.segment_end.map(|end| start >= end);
        if input.is_at_end()? {
            return if is_past_end == Some(false) {
                Err(ErrorKind::truncated())
            } else {
                Ok(false)
            };
        }
        match self.read_element(input, queue) {
            Err(ErrorKind::Damaged(_)) => {
                if !self.resync(input)? {
                    let is_trailer = is_past_end == Some(true);
                    return if is_trailer { Ok(false) } else { Err(ErrorKind::truncated()) };
                }
                queue.push_back(Event::Lost(input.position() - start));
                Ok(true)
            }
            outcome => outcome.map(|()| true),
        }
    }
}

impl Clusters {
    fn read_element(&mut self, input: &mut Input, queue: &mut Queue) -> Result<(), ErrorKind> {
        if super::is_start(input.peek(4)?) {
            queue.push_back(Event::NextRecording);
            return Ok(());
        }
        let cluster_end = self.cluster_end.filter(|&end| input.position() < end);
        let (id, len) = super::read_header(input)?;
        if id == ebml::CLUSTER {
            self.cluster_end = len.map(|len| input.position() + len);
            return Ok(());
        }
        let misplaced = || ErrorKind::damaged("an element is out of place");
        let limit = cluster_end.or(self.segment_end.filter(|&end| input.position() < end));
        let len = len.filter(|len| limit.is_none_or(|end| input.position() + len <= end));
        match (id, len.ok_or_else(misplaced)?) {
            (ebml::TIMESTAMP, len @ ..=8) => self.cluster_time = big_endian(&input.read(len)?),
            (ebml::SIMPLE_BLOCK | ebml::BLOCK_GROUP, len) => {
                self.read_block(input, id, len, queue)?
            }
            (ebml::CRC | ebml::VOID | ebml::INFO | ebml::TRACKS, len) => input.skip(len)?,
            (_, len) if ebml::OTHERS_IN_SEGMENT.contains(&id) => input.skip(len)?,
            (_, len @ ..=64) if ebml::OTHERS_IN_CLUSTER.contains(&id) => input.skip(len)?,
            _ => return Err(misplaced()),
        }
        Ok(())
    }

    fn read_block(
        &mut self,
        input: &mut Input,
        id: u64,
        len: u64,
        queue: &mut Queue,
    ) -> Result<(), ErrorKind> {
        // The start is enough to pass over video, unless a group has something before its block.
        let head_len = (ebml::MAX_HEADER_LEN + block::MAX_HEADER_LEN).min(len as usize);
        let mut head = Fields(input.peek(head_len)?);
        if id == ebml::SIMPLE_BLOCK || ebml::header(&mut head)?.0 == ebml::BLOCK {
            let block = Block::parse(head.0)?;
            if !mem::replace(&mut self.has_origin, true) {
                queue.push_back(self.time_of(&block));
            }
            if block.track != self.track.number {
                return input.skip(len);
            }
        } else if len > MAX_READ_LEN {
            return input.skip(len);
        }

        let body = input.read(len)?;
        let (block, padding) = match id {
            ebml::SIMPLE_BLOCK => (&body[..], 0.0),
            _ => (Element(&body).bytes(ebml::BLOCK), padding(Element(&body))),
        };
        let block = Block::parse(block)?;
        if block.track == self.track.number {
            queue.push_back(self.time_of(&block));
            let packets = block.packets()?;
            queue.extend(packets.iter().enumerate().map(|(index, packet)| Event::Packet {
                data: [&self.track.prefix, *packet].concat(),
                padding: if index + 1 == packets.len() { padding } else { 0.0 },
            }));
        }
        Ok(())
    }

    fn time_of(&self, block: &Block<'_>) -> Event {
        Event::Time((self.cluster_time as f64 + f64::from(block.offset)) * self.tick)
    }

    /// Goes to the next cluster, or to a block before it: a browser's clusters can be long.
    fn resync(&mut self, input: &mut Input) -> Result<bool, ErrorKind> {
        self.cluster_end = None;
        while !input.is_at_end()? {
            let head = input.peek(ebml::MAX_HEADER_LEN + block::MAX_HEADER_LEN)?;
            let mut body = Fields(head);
            let found = match ebml::header(&mut body) {
                Ok((ebml::EBML, _)) => true,
                Ok((ebml::CLUSTER, _)) => {
                    body.be(1).is_ok_and(|id| matches!(id, ebml::TIMESTAMP | ebml::CRC))
                }
                Ok((ebml::SIMPLE_BLOCK, Some(len @ ..MAX_RESYNC_BLOCK_LEN)))
                    if self.is_selected_audio(body) =>
                {
                    let end = head.len() - body.0.len() + len as usize;
                    let next = input.peek(end + ebml::MAX_HEADER_LEN)?.get(end..);
                    let next = ebml::header(&mut Fields(next.unwrap_or_default()));
                    matches!(next, Ok((ebml::SIMPLE_BLOCK | ebml::BLOCK_GROUP | ebml::CLUSTER, _)))
                }
                _ => false,
            };
            if found {
                return Ok(true);
            }
            input.consume(1);
        }
        Ok(false)
    }

    fn is_selected_audio(&self, body: Fields<'_>) -> bool {
        Block::parse(body.0).is_ok_and(|block| {
            block.track == self.track.number && block.flags & NOT_AUDIO_FLAGS == 0
        })
    }
}

/// The seconds to drop from the end of a group's block. A negative number is of no use here.
fn padding(group: Element<'_>) -> f64 {
    match group.bytes(ebml::DISCARD_PADDING) {
        nanoseconds @ [..0x80, ..] => big_endian(nanoseconds) as f64 / 1e9,
        _ => 0.0,
    }
}
