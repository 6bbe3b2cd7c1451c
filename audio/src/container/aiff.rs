//! Demuxes AIFF and AIFC.
//!
//! Symphonia refuses IMA ADPCM, and ignores the channel layout.

use super::pcm::{self, AfterData};
use super::{MAGIC_LEN, Track, apple, layouts, wav};
use crate::ErrorKind;
use crate::codec::BlockFormat;
use crate::fields::{Endian, Fields, big_endian, has_at};
use crate::input::Input;
use crate::layout::Layout;

/// The common chunk, as far as the name of AIFC's codec.
const COMMON_LEN: u64 = 22;
/// The sound chunk starts with the offset of its samples, and a block size of no use here.
const SOUND_HEADER_LEN: u64 = 8;

pub(super) fn is_start(head: &[u8]) -> bool {
    head.starts_with(b"FORM") && has_at(head, 8, b"AIF")
}

pub(super) fn open(input: &mut Input) -> Result<Track, ErrorKind> {
    let is_aifc = input.read_array::<MAGIC_LEN>()?.ends_with(b"AIFC");
    let (mut format, mut sound, mut layout) = (None, None, Layout::default());
    loop {
        let name = input.read_array()?;
        let len = big_endian(&input.read(4)?);
        let end = input.position() + len.next_multiple_of(2);
        match &name {
            b"COMM" => format = Some(common(&input.read(len.min(COMMON_LEN))?, is_aifc)?),
            b"CHAN" => layout = layouts::core_audio(&input.read(len.min(layouts::MAX_LEN))?),
            b"SSND" => {
                let offset = Fields(&input.read(SOUND_HEADER_LEN)?).be(4)?;
                let len = wav::data_len(len.saturating_sub(SOUND_HEADER_LEN + offset));
                sound = Some((input.position() + offset, len));
            }
            _ => {}
        }
        if let (Some(format), Some((start, len))) = (format, sound) {
            input.go_to(start)?;
            let format = format.with_layout(layout);
            return Ok(pcm::track(input, format, len, |_, _| Ok(AfterData::Nothing)));
        }
        input.go_to(end)?;
    }
}

fn common(chunk: &[u8], is_aifc: bool) -> Result<BlockFormat, ErrorKind> {
    let mut fields = Fields(chunk);
    let channels = fields.be(2)?;
    let bits = fields.skip(4)?.be(2)?;
    // The rate is an 80-bit float, whose mantissa has its point after the first bit.
    let exponent = fields.be(2)? as i32 - 16_383 - 63;
    let rate = fields.be(8)? as f64 * 2_f64.powi(exponent);
    let name = if is_aifc { fields.take(4)? } else { b"NONE" };
    BlockFormat::new(apple::sample(name, bits, Endian::Big)?, rate.round() as u32, channels)
}
