//! Splits a multistream Opus packet into an ordinary packet for each stream.
//!
//! All but the last are self-delimiting (RFC 6716, appendix B): one more length follows the usual
//! header, for the frame or frames whose length the end of the packet would give.

use crate::ErrorKind;
use crate::fields::Fields;

const VARIABLE_RATE: u64 = 0x80;
const PADDED: u64 = 0x40;
const FRAME_COUNT: u64 = 0x3F;

pub(super) fn split(packet: &[u8], streams: usize) -> Result<Vec<Vec<u8>>, ErrorKind> {
    let mut fields = Fields(packet);
    let delimited = (1..streams).map(|_| take_delimited(&mut fields));
    let mut packets = delimited.collect::<Result<Vec<_>, _>>()?;
    packets.push(fields.0.to_vec());
    Ok(packets)
}

fn take_delimited(fields: &mut Fields<'_>) -> Result<Vec<u8>, ErrorKind> {
    let whole = fields.0;
    // The bytes that the usual header accounts for, and the frames that it leaves open.
    let (known_len, open_frames) = match fields.be(1)? & 3 {
        0 => (0, 1),
        1 => (0, 2),
        2 => (frame_len(fields)?, 1),
        _ => {
            let flags = fields.be(1)?;
            let padding = if flags & PADDED == 0 { 0 } else { padding_len(fields)? };
            if flags & VARIABLE_RATE == 0 {
                (padding, flags & FRAME_COUNT)
            } else {
                let lens = (1..flags & FRAME_COUNT).map(|_| frame_len(fields));
                (padding + lens.sum::<Result<u64, _>>()?, 1)
            }
        }
    };
    let header = &whole[..whole.len() - fields.0.len()];
    let body_len = known_len + open_frames * frame_len(fields)?;
    Ok([header, fields.take(body_len)?].concat())
}

fn frame_len(fields: &mut Fields<'_>) -> Result<u64, ErrorKind> {
    match fields.be(1)? {
        short @ ..252 => Ok(short),
        low => Ok(low + 4 * fields.be(1)?),
    }
}

fn padding_len(fields: &mut Fields<'_>) -> Result<u64, ErrorKind> {
    let mut len = 0;
    loop {
        match fields.be(1)? {
            255 => len += 254,
            last => return Ok(len + last),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_framing_loses_its_extra_length_and_nothing_else() {
        let cases: [(&[u8], &[u8]); 5] = [
            (&[0, 2, 7, 7], &[0, 7, 7]),
            (&[1, 1, 7, 8], &[1, 7, 8]),
            (&[2, 1, 2, 7, 8, 8], &[2, 1, 7, 8, 8]),
            (&[3, 0x43, 2, 1, 7, 8, 9, 0, 0], &[3, 0x43, 2, 7, 8, 9, 0, 0]),
            (&[3, 0x83, 1, 0, 2, 7, 9, 9], &[3, 0x83, 1, 0, 7, 9, 9]),
        ];
        for (delimited, ordinary) in cases {
            assert_eq!(split(&[delimited, &[4, 5]].concat(), 2).unwrap(), [ordinary, &[4, 5]]);
        }
    }
}
