//! Demuxes Core Audio Format (CAF).
//!
//! Symphonia reads no CAF from a pipe, and nothing of a truncated file.

use super::pcm::{self, AfterData};
use super::table::Table;
use super::{Demuxer, Event, Queue, Track, apple, esds, layouts};
use crate::ErrorKind;
use crate::codec::{BlockFormat, Codec, Sample};
use crate::fields::{Endian, Fields, big_endian};
use crate::input::Input;
use crate::timeline::Edit;

const IS_FLOAT: u64 = 1;
const IS_LITTLE_ENDIAN: u64 = 2;
/// The length of a data chunk that runs to the end of the file.
const OPEN_ENDED: u64 = u64::MAX;
const TABLE_HEADER_LEN: u64 = 24;
/// Where ALAC's parameters start in the older of its two cookies, and their length.
const OLD_COOKIE_START: u64 = 24;
const COOKIE_LEN: u64 = 24;

pub(super) fn is_start(head: &[u8]) -> bool {
    head.starts_with(b"caff\0")
}

pub(super) fn open(input: &mut Input) -> Result<Track, ErrorKind> {
    // The description is always the first chunk.
    let description = input.read(8 + 12 + 32)?;
    let mut fields = Fields(&description);
    let rate = f64::from_bits(fields.skip(8 + 12)?.be(8)?);
    let (name, flags) = (fields.take(4)?, fields.be(4)?);
    let (channels, bits) = (fields.skip(8)?.be(4)?, fields.be(4)?);
    let order = if flags & IS_LITTLE_ENDIAN == 0 { Endian::Big } else { Endian::Little };
    let sample = match name {
        b"aac " | b"aach" | b"aacp" | b"aacl" | b"aace" | b"alac" => {
            return open_packets(input, name == b"alac", rate);
        }
        b"opus" => return Err(ErrorKind::unsupported_codec("Opus-in-CAF")),
        b"lpcm" if flags & IS_FLOAT == 0 => Sample::Signed(bits, order),
        b"lpcm" => Sample::Float(bits, order),
        _ => apple::sample(name, bits, order)?,
    };
    let mut format = BlockFormat::new(sample, rate.round() as u32, channels)?;
    loop {
        match chunk_header(input)? {
            (name, len) if &name == b"data" => {
                input.skip(4)?;
                let len = len.checked_sub(4).filter(|&rest| rest > 0 && len != OPEN_ENDED);
                return Ok(pcm::track(input, format, len, |_, _| Ok(AfterData::Nothing)));
            }
            (name, len) if &name == b"chan" && len <= layouts::MAX_LEN => {
                format = format.with_layout(layouts::core_audio(&input.read(len)?));
            }
            (_, len) => input.skip(len)?,
        }
    }
}

fn chunk_header(input: &mut Input) -> Result<([u8; 4], u64), ErrorKind> {
    Ok((input.read_array()?, big_endian(&input.read(8)?)))
}

fn open_packets(input: &mut Input, is_alac: bool, rate: f64) -> Result<Track, ErrorKind> {
    let (mut codec, mut table, mut data) = (None, None, None);
    loop {
        let (name, len) = chunk_header(input)?;
        let end = input.position().saturating_add(len);
        match &name {
            b"kuki" if is_alac => codec = Some(alac(&input.read(len)?)?),
            b"kuki" => codec = Some(esds::parse(&input.read(len)?)?),
            b"pakt" => {
                let header = input.read(TABLE_HEADER_LEN)?;
                table = Some((header, Table::new(input, len.saturating_sub(TABLE_HEADER_LEN))?));
            }
            b"data" => data = Some(input.position() + 4),
            _ => {}
        }
        if let (Some(codec), Some(start)) = (&codec, data)
            && let Some((header, sizes)) = table.take()
        {
            input.go_to(start)?;
            let mut fields = Fields(&header);
            let (packets, seconds) = (fields.be(8)?, fields.be(8)? as f64 / rate);
            let start = fields.be(4)? as f64 / rate;
            let mut track = Track::new(codec.clone(), Some(seconds), Packets { sizes, packets });
            let end = if seconds > 0.0 { start + seconds } else { f64::INFINITY };
            track.edits = vec![Edit { end, ..Edit::from(start) }];
            return Ok(track);
        }
        if data.is_some() && input.file_len().is_none() {
            return Err(ErrorKind::NeedsFile);
        }
        input.go_to(end)?;
    }
}

fn alac(cookie: &[u8]) -> Result<Codec, ErrorKind> {
    let start = if cookie.get(4..8) == Some(b"frma") { OLD_COOKIE_START } else { 0 };
    Ok(Codec::Alac(Fields(cookie).skip(start)?.take(COOKIE_LEN)?.to_vec()))
}

struct Packets {
    /// Each size has seven bits in a byte, and the eighth set in all bytes but its last.
    sizes: Table,
    packets: u64,
}

impl Demuxer for Packets {
    fn advance(&mut self, input: &mut Input, queue: &mut Queue) -> Result<bool, ErrorKind> {
        if self.packets == 0 {
            return Ok(false);
        }
        self.packets -= 1;
        let mut len = 0;
        loop {
            let byte = self.sizes.next(input, 1)?.ok_or_else(ErrorKind::truncated)?;
            len = len << 7 | byte & 0x7F;
            if byte < 0x80 {
                queue.push_back(Event::packet(input.read(len)?));
                return Ok(true);
            }
        }
    }
}
