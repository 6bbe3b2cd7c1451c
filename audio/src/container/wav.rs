//! Demuxes WAV and its variants: RF64, BW64, RIFX and Wave64.
//!
//! Symphonia stops at a data length that the recorder never updated, and refuses the variants and
//! the telephone codecs.

use super::pcm::{self, AfterData};
use super::{MAGIC_LEN, Track, mpeg, wav_format};
use crate::ErrorKind;
use crate::codec::Codec;
use crate::fields::{Endian, Fields, has_at, little_endian};
use crate::input::Input;

const WAVE_64: &[u8] = b"riff\x2E\x91";
/// Wave64 lengthens each name to a GUID, and counts these 24 bytes in a chunk's length.
const WAVE_64_HEADER_LEN: u64 = 24;

pub(super) fn is_start(head: &[u8]) -> bool {
    let is_riff = [b"RIFF", b"RIFX", b"RF64", b"BW64"].iter().any(|magic| head.starts_with(*magic));
    is_riff && has_at(head, 8, b"WAVE") || head.starts_with(WAVE_64)
}

pub(super) fn open(input: &mut Input) -> Result<Track, ErrorKind> {
    // The whole file's length is too often wrong to be of use.
    let head = input.read_array::<MAGIC_LEN>()?;
    let order = if head.starts_with(b"RIFX") { Endian::Big } else { Endian::Little };
    let is_wave_64 = head.starts_with(WAVE_64);
    if is_wave_64 {
        input.skip(WAVE_64_HEADER_LEN + 16 - MAGIC_LEN as u64)?;
    }
    let (mut codec, mut long_len) = (None, None);
    loop {
        let name = input.read_array()?;
        let (len, alignment) = match is_wave_64 {
            true => (little_endian(&input.read(20)?[12..]).saturating_sub(WAVE_64_HEADER_LEN), 8),
            false => (Fields(&input.read(4)?).number(4, order)?, 2),
        };
        let body =
            |input: &mut Input| Ok(input.peek(len.min(wav_format::MAX_LEN) as usize)?.to_vec());
        match &name {
            b"ds64" => long_len = Some(Fields(&body(input)?).skip(8)?.le(8)?),
            b"fmt " => codec = Some(wav_format::parse(&body(input)?, order)?),
            b"data" => {
                let len = data_len(long_len.filter(|_| len == u64::from(u32::MAX)).unwrap_or(len));
                return match codec.ok_or(ErrorKind::damaged("it has no format chunk"))? {
                    Codec::Blocks(format) if is_wave_64 || order == Endian::Big => {
                        Ok(pcm::track(input, format, len, |_, _| Ok(AfterData::Nothing)))
                    }
                    Codec::Blocks(format) => Ok(pcm::track(input, format, len, after_data)),
                    _ => mpeg::open(input, len),
                };
            }
            _ => {}
        }
        input.skip(len.checked_next_multiple_of(alignment).unwrap_or(len))?;
    }
}

/// A writer that cannot seek back declares nothing, about 2 GiB (SoX and arecord), 4 GiB or more.
pub(super) fn data_len(declared: u64) -> Option<u64> {
    match declared {
        0 | 0x7EFF_0000..=0x8000_0000 | 0xFFFF_0000..=0xFFFF_FFFF | 0x7FFF_0000_0000_0000.. => None,
        _ => Some(declared),
    }
}

fn after_data(input: &mut Input, data_len: u64) -> Result<AfterData, ErrorKind> {
    // Not every writer pads a chunk to an even length.
    let has_padding = |input: &mut Input, len: u64| Ok(len % 2 == 1 && input.peek(1)? == [0]);
    let padding = usize::from(has_padding(input, data_len)?);
    let next = &input.peek(padding + 8)?[padding..];
    if next.len() == 8 && !is_chunk(next) && !next.starts_with(b"ID3") && !next.starts_with(b"TAG")
    {
        return Ok(AfterData::MoreSamples);
    }
    input.consume(padding);
    loop {
        let next = input.peek(MAGIC_LEN)?;
        if is_start(next) {
            return Ok(AfterData::AnotherRecording);
        }
        let Some(len) = next.get(4..8).filter(|_| is_chunk(next)).map(little_endian) else {
            return Ok(AfterData::Nothing);
        };
        if input.skip(8 + len).is_err() {
            return Ok(AfterData::Nothing);
        }
        let padding = has_padding(input, len)?;
        input.consume(padding.into());
    }
}

fn is_chunk(header: &[u8]) -> bool {
    header.iter().take(4).all(|byte| byte.is_ascii_alphanumeric() || b" _".contains(byte))
}
