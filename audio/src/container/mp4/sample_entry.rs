//! A sample entry, which describes the codec of an MP4 or QuickTime audio track.

use super::boxes;
use crate::ErrorKind;
use crate::codec::{BlockFormat, Codec, OpusHead, Sample};
use crate::container::flac::StreamInfo;
use crate::container::{apple, esds, layouts, wav_format};
use crate::fields::{Endian, Fields, big_endian};

/// The fields of every version of an entry.
const FIXED_LEN: usize = 28;
const IS_FLOAT: u64 = 1;
const IS_BIG_ENDIAN: u64 = 2;
const IS_SIGNED: u64 = 4;

pub(super) fn codec(name: &[u8], entry: &[u8], timescale: u64) -> Result<Codec, ErrorKind> {
    let child = |name| boxes::search(entry.get(FIXED_LEN..)?, name);
    let required =
        |name| child(name).ok_or_else(|| ErrorKind::damaged("its codec is not described"));
    let after_version = |name| Ok(Fields(required(name)?).skip(4)?.0);
    match name {
        b"mp4a" => esds::parse(after_version(b"esds")?),
        b"alac" => Ok(Codec::Alac(Fields(after_version(b"alac")?).take(24)?.to_vec())),
        b"fLaC" => StreamInfo::parse(after_version(b"dfLa")?).map(|info| info.codec),
        b"Opus" => OpusHead::parse(required(b"dOps")?, Endian::Big).map(Codec::Opus),
        b".mp2" | b".mp3" | b"ms\0\x55" => Ok(Codec::Mpeg),
        &[b'm', b's', high, low] => match boxes::search(entry, &[b'm', b's', high, low]) {
            Some(format) => wav_format::parse(format, Endian::Little),
            None => Err(ErrorKind::damaged("its codec is not described")),
        },
        _ => pcm(name, entry, timescale).map(Codec::Blocks),
    }
}

fn pcm(name: &[u8], entry: &[u8], timescale: u64) -> Result<BlockFormat, ErrorKind> {
    let field = |offset, len| Fields(entry).skip(offset)?.be(len);
    let child = |name| boxes::search(entry.get(FIXED_LEN..)?, name);
    let (rate, channels, mut bits, flags) = match field(8, 2)? {
        2 => (
            f64::from_bits(field(32, 8)?).round() as u64,
            field(40, 4)?,
            field(48, 4)?,
            field(52, 4)?,
        ),
        _ => (field(24, 2)?, field(16, 2)?, field(18, 2)?, IS_BIG_ENDIAN | IS_SIGNED),
    };
    // The older field has 16 bits, and a higher rate survives only in another box.
    let rate = match child(b"srat") {
        Some(body) => Fields(body).skip(4)?.be(4)?,
        None if rate == 0 || rate == timescale & 0xFFFF => timescale,
        None => rate,
    };
    let mut is_little = child(b"enda").is_some_and(|body| big_endian(body) == 1);
    if let Some(&[_, _, _, _, format_flags, size, ..]) = child(b"pcmC") {
        (is_little, bits) = (format_flags & 1 == 1, size.into());
    }
    is_little |= name == b"lpcm" && flags & IS_BIG_ENDIAN == 0;
    let order = if is_little { Endian::Little } else { Endian::Big };
    let sample = match name {
        b"lpcm" if flags & IS_FLOAT != 0 => Sample::Float(bits, order),
        b"lpcm" if flags & IS_SIGNED == 0 && bits == 8 => Sample::Unsigned8,
        b"lpcm" => Sample::Signed(bits, order),
        _ => apple::sample(name, bits, order)?,
    };
    let quicktime = child(b"chan").and_then(|body| body.get(4..)).map(layouts::core_audio);
    let layout = quicktime.or_else(|| child(b"chnl").map(layouts::iso)).unwrap_or_default();
    Ok(BlockFormat::new(sample, u32::try_from(rate).unwrap_or(u32::MAX), channels)?
        .with_layout(layout))
}
