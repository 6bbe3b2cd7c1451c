//! MPEG-4's stream descriptor (ISO 14496-1), by which MP4 and CAF describe AAC and MP3.

use crate::ErrorKind;
use crate::codec::Codec;
use crate::fields::Fields;

const STREAM: u64 = 3;
const DECODER: u64 = 4;
const DECODER_DETAILS: u64 = 5;

const HAS_DEPENDENCY: u64 = 0x80;
const HAS_URL: u64 = 0x40;
const HAS_CLOCK: u64 = 0x20;

pub(super) fn parse(descriptor: &[u8]) -> Result<Codec, ErrorKind> {
    let mut fields = Fields(descriptor);
    enter(&mut fields, STREAM)?;
    let flags = fields.skip(2)?.be(1)?;
    if flags & HAS_DEPENDENCY != 0 {
        fields.skip(2)?;
    }
    if flags & HAS_URL != 0 {
        let len = fields.be(1)?;
        fields.skip(len)?;
    }
    if flags & HAS_CLOCK != 0 {
        fields.skip(2)?;
    }
    enter(&mut fields, DECODER)?;
    let name = match fields.be(1)? {
        0x40 | 0x66..=0x68 => {
            let len = enter(fields.skip(12)?, DECODER_DETAILS)?;
            return Codec::aac(fields.take(len)?);
        }
        0x69 | 0x6B => return Ok(Codec::Mpeg),
        0xA5 => "AC-3".to_owned(),
        0xA6 => "E-AC-3".to_owned(),
        0xA9..=0xAC => "DTS".to_owned(),
        0xDD => "Vorbis-in-MP4".to_owned(),
        0xE1 => "QCELP".to_owned(),
        other => format!("MPEG-4 {other:#04x}"),
    };
    Err(ErrorKind::unsupported_codec(name))
}

/// Reads the header of a descriptor, and returns the length of its body.
fn enter(fields: &mut Fields<'_>, tag: u64) -> Result<u64, ErrorKind> {
    if fields.be(1)? != tag {
        return Err(ErrorKind::damaged("its codec is not described"));
    }
    let mut len = 0;
    loop {
        let byte = fields.be(1)?;
        len = len << 7 | byte & 0x7F;
        if byte < 0x80 {
            return Ok(len);
        }
    }
}
