//! Parses WAV's format chunk (`WAVEFORMATEX`), which Matroska and QuickTime also use.

use crate::ErrorKind;
use crate::codec::{BlockFormat, Codec, Sample, Telephone};
use crate::fields::{Endian, Fields};
use crate::layout::Layout;

const PCM: u64 = 0x0001;
const MS_ADPCM: u64 = 0x0002;
const FLOAT: u64 = 0x0003;
const A_LAW: u64 = 0x0006;
const MU_LAW: u64 = 0x0007;
const IMA_ADPCM: u64 = 0x0011;
const GSM: u64 = 0x0031;
const MP2: u64 = 0x0050;
const MP3: u64 = 0x0055;
/// The true tag is then the start of a GUID.
const EXTENSIBLE: u64 = 0xFFFE;

/// No field of use lies beyond this many bytes.
pub(super) const MAX_LEN: u64 = 28;

pub(super) fn parse(chunk: &[u8], order: Endian) -> Result<Codec, ErrorKind> {
    let field = |offset, len| Fields(chunk).skip(offset)?.number(len, order);
    let (tag, layout) = match field(0, 2)? {
        EXTENSIBLE => (field(24, 4)?, Layout::from_wav_mask(field(20, 4)?)),
        tag => (tag, Layout::default()),
    };
    let (channels, block_len, bits) = (field(2, 2)?, field(12, 2)? as u16, field(14, 2)?);
    let sample = match (tag, bits) {
        (PCM, 1..=8) => Sample::Unsigned8,
        // Some recorders give each 24-bit sample four bytes, and say so only by the block's length.
        (PCM, 24) if u64::from(block_len) == 4 * channels => Sample::Signed(32, order),
        (PCM, _) => Sample::Signed(bits, order),
        (FLOAT, _) => Sample::Float(bits, order),
        (A_LAW, _) => Sample::ALaw,
        (MU_LAW, _) => Sample::MuLaw,
        (MS_ADPCM, 4) => Sample::MsAdpcm { block_len },
        (IMA_ADPCM, 4) => Sample::ImaAdpcm { block_len },
        (GSM, _) => Sample::Telephone(Telephone::Gsm),
        // Several makers registered a tag for each of these.
        (0x0065 | 0x028F, _) => Sample::Telephone(Telephone::G722),
        (0x0014 | 0x0040 | 0x0045 | 0x0064, _) => Sample::Telephone(Telephone::g726(bits)?),
        (MP2 | MP3, _) => return Ok(Codec::Mpeg),
        _ => return Err(ErrorKind::unsupported_codec(describe(tag, bits))),
    };
    Ok(Codec::Blocks(BlockFormat::new(sample, field(4, 4)? as u32, channels)?.with_layout(layout)))
}

fn describe(tag: u64, bits: u64) -> String {
    let name = match tag {
        MS_ADPCM | IMA_ADPCM => return format!("{bits}-bit ADPCM"),
        0x0020 => "Yamaha ADPCM",
        0x0022 => "TrueSpeech",
        0x0057 | 0x0058 => "AMR",
        0x00FF => "AAC-in-WAV",
        0x0160..=0x0163 => "WMA",
        0x2000 => "AC-3",
        0x2001 => "DTS",
        _ => return format!("WAV {tag:#06x}"),
    };
    name.to_owned()
}
