//! A Matroska block: its track, its time, and the packets that are laced into it.

use super::ebml;
use crate::ErrorKind;
use crate::fields::Fields;

/// The longest track number, a timestamp and the flags.
pub(super) const MAX_HEADER_LEN: usize = 8 + 2 + 1;

const LACING: u8 = 0b110;
const XIPH_LACING: u8 = 0b010;
const FIXED_LACING: u8 = 0b100;

pub(super) struct Block<'a> {
    pub(super) track: u64,
    /// Ticks after the cluster's timestamp.
    pub(super) offset: i16,
    pub(super) flags: u8,
    body: Fields<'a>,
}

impl<'a> Block<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, ErrorKind> {
        let mut body = Fields(bytes);
        let (track, _) = ebml::number(&mut body)?;
        Ok(Self { track, offset: body.be(2)? as i16, flags: body.be(1)? as u8, body })
    }

    pub(super) fn packets(self) -> Result<Vec<&'a [u8]>, ErrorKind> {
        let (mut body, lacing) = (self.body, self.flags & LACING);
        // The last packet's length is whatever the others leave.
        let others = if lacing == 0 { 0 } else { body.be(1)? };
        let mut lens: Vec<u64> = Vec::new();
        for _ in 0..others {
            lens.push(match (lacing, lens.last()) {
                (XIPH_LACING, _) => xiph_len(&mut body)?,
                (FIXED_LACING, _) => body.0.len() as u64 / (others + 1),
                (_, None) => ebml::number(&mut body)?.0,
                (_, Some(previous)) => {
                    let (biased, bits) = ebml::number(&mut body)?;
                    previous.wrapping_add(biased).wrapping_sub((1 << (bits - 1)) - 1)
                }
            });
        }
        let mut packets = lens.iter().map(|&len| body.take(len)).collect::<Result<Vec<_>, _>>()?;
        packets.push(body.0);
        Ok(packets)
    }
}

pub(super) fn xiph_len(body: &mut Fields<'_>) -> Result<u64, ErrorKind> {
    let mut len = 0;
    loop {
        let byte = body.be(1)?;
        len += byte;
        if byte < 255 {
            return Ok(len);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_lacing_gives_its_packets() {
        let cases: [(&[u8], [usize; 3]); 3] = [
            (&[0x02, 2, 0xFF, 0xFF, 0xFF, 0x23, 0xFF, 0xF5], [800, 500, 1000]),
            (&[0x06, 2, 0x43, 0x20, 0x5E, 0xD3], [800, 500, 1000]),
            (&[0x04, 2], [800; 3]),
        ];
        for (lacing, lens) in cases {
            let packets = [0, 1, 2].map(|index| vec![index as u8; lens[index]]);
            let bytes = [&[0x81, 0, 0], lacing, &packets.concat()].concat();
            assert_eq!(Block::parse(&bytes).unwrap().packets().unwrap(), packets);
        }
    }
}
