//! Finds Ogg's pages by their checksums (RFC 3533).

use symphonia::core::checksum::Crc32;
use symphonia::core::io::Monitor;

use crate::ErrorKind;
use crate::fields::{has_at, little_endian};
use crate::input::Input;

pub(super) const MAGIC: &[u8] = b"OggS\0";
const HEADER_LEN: usize = 27;
pub(super) const MAX_PAGE_LEN: u64 = HEADER_LEN as u64 + 255 + 255 * 255;

pub(super) struct Page {
    pub(super) continues_packet: bool,
    pub(super) is_first: bool,
    pub(super) is_last: bool,
    /// The samples up to the end of the last packet that ends here, if any does.
    pub(super) granule: Option<i64>,
    pub(super) serial: u32,
    pub(super) sequence: u32,
    /// The lengths of the body's segments. One of less than 255 bytes ends a packet.
    pub(super) segments: Vec<u8>,
    pub(super) body: Vec<u8>,
}

impl Page {
    /// Goes to the next intact page and leaves it unread. Also returns the bytes passed over.
    pub(super) fn find(input: &mut Input) -> Result<(Option<Self>, u64), ErrorKind> {
        let mut junk = 0;
        while !input.is_at_end()? {
            if let Some(page) = Self::peek(input, 0)? {
                return Ok((Some(page), junk));
            }
            input.consume(1);
            junk += 1;
        }
        Ok((None, junk))
    }

    /// The intact page that starts `offset` bytes ahead.
    pub(super) fn peek(input: &mut Input, offset: usize) -> Result<Option<Self>, ErrorKind> {
        if !has_at(input.peek(offset + MAGIC.len())?, offset, MAGIC) {
            return Ok(None);
        }
        let table = offset + HEADER_LEN;
        let count = input.peek(table)?.last().map_or(0, |&count| usize::from(count));
        let segments = input.peek(table + count)?.iter().skip(table);
        let end = table + count + segments.map(|&len| usize::from(len)).sum::<usize>();
        Ok(Self::parse(&input.peek(end)?[offset..]))
    }

    /// The intact page at the start of `bytes`.
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let (header, rest) =
            bytes.split_at_checked(HEADER_LEN).filter(|_| bytes.starts_with(MAGIC))?;
        let (segments, rest) = rest.split_at_checked(header[26].into())?;
        let body = rest.get(..segments.iter().map(|&len| usize::from(len)).sum())?;
        let mut checksum = Crc32::new(0);
        for part in [&header[..22], &[0; 4], &header[26..], segments, body] {
            checksum.process_buf_bytes(part);
        }
        (u64::from(checksum.crc()) == little_endian(&header[22..26])).then(|| Self {
            continues_packet: header[5] & 1 != 0,
            is_first: header[5] & 2 != 0,
            is_last: header[5] & 4 != 0,
            granule: i64::try_from(little_endian(&header[6..14])).ok(),
            serial: little_endian(&header[14..18]) as u32,
            sequence: little_endian(&header[18..22]) as u32,
            segments: segments.to_vec(),
            body: body.to_vec(),
        })
    }

    pub(super) fn len(&self) -> usize {
        HEADER_LEN + self.segments.len() + self.body.len()
    }
}
