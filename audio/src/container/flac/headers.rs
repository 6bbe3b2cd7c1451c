//! FLAC's stream information, and the header and checksum of a frame (RFC 9639).

use symphonia::core::checksum::{Crc8Ccitt, Crc16Ansi};
use symphonia::core::io::Monitor;

use crate::ErrorKind;
use crate::codec::Codec;
use crate::container::vorbis_comments;
use crate::fields::Fields;
use crate::resampler::check_rate;

pub(crate) const MAGIC: &[u8] = b"fLaC";
const INFO_LEN: u64 = 34;
/// The magic, a block header and the stream information, which is always the first block.
pub(super) const PREAMBLE_LEN: u64 = 4 + 4 + INFO_LEN;
pub(super) const MAX_HEADER_LEN: usize = 16;

pub(crate) struct StreamInfo {
    pub(crate) codec: Codec,
    pub(crate) rate: u32,
    /// The length in samples, or 0 if it is unknown.
    pub(super) total: u64,
    max_block_size: u64,
}

impl StreamInfo {
    /// Reads the metadata blocks that follow the magic.
    pub(crate) fn parse(blocks: &[u8]) -> Result<Self, ErrorKind> {
        let info = Fields(blocks).skip(4)?.take(INFO_LEN)?;
        let mut fields = Fields(info);
        let max_block_size = fields.skip(2)?.be(2)?;
        // 20 bits of rate, 8 of layout and 36 of length.
        let packed = fields.skip(6)?.be(8)?;
        let (rate, total) = ((packed >> 44) as u32, packed & ((1 << 36) - 1));
        check_rate(rate)?;
        let mut codec = Codec::Flac(info.to_vec(), None);
        vorbis_comments::apply_channel_mask(&mut codec, blocks);
        Ok(Self { codec, rate, total, max_block_size })
    }
}

#[derive(Clone, Copy)]
pub(super) struct FrameHeader {
    /// The samples before this frame, and those in it.
    pub(super) start: u64,
    pub(super) samples: u64,
    /// The fields that all frames of a stream share.
    pub(super) layout: [u8; 3],
}

impl FrameHeader {
    pub(super) fn parse(bytes: &[u8], info: &StreamInfo) -> Option<Self> {
        let &[0xFF, blocking @ (0xF8 | 0xF9), sizes, channels, first, ref rest @ ..] = bytes else {
            return None;
        };
        let mut fields = Fields(rest);
        // The number is coded like a character of UTF-8.
        let ones = first.leading_ones();
        let tail = fields.take(ones.saturating_sub(1).into()).ok()?;
        let high = u64::from(first) & (0x7F >> ones);
        let number = tail.iter().fold(high, |sum, byte| sum << 6 | u64::from(byte & 0x3F));
        let samples = match sizes >> 4 {
            0 => return None,
            1 => 192,
            code @ 2..=5 => 144 << code,
            code @ (6 | 7) => fields.be((code - 5).into()).ok()? + 1,
            code => 1 << code,
        };
        let rate_len = match sizes & 0xF {
            12 => 1,
            13 | 14 => 2,
            _ => 0,
        };
        fields.skip(rate_len + 1).ok()?;
        let mut checksum = Crc8Ccitt::new(0);
        checksum.process_buf_bytes(&bytes[..bytes.len() - fields.0.len()]);
        let start = if blocking == 0xF8 { number * info.max_block_size } else { number };
        let layout = [blocking, sizes & 0xF, channels & 0xF];
        (checksum.crc() == 0).then_some(Self { start, samples, layout })
    }
}

pub(super) fn is_intact(frame: &[u8]) -> bool {
    let mut checksum = Crc16Ansi::new(0);
    checksum.process_buf_bytes(frame);
    checksum.crc() == 0
}

/// The length of the longest start of `bytes` that has the checksum of a whole frame.
pub(super) fn intact_len(bytes: &[u8]) -> usize {
    let mut checksum = Crc16Ansi::new(0);
    let mut len = 0;
    for (index, &byte) in bytes.iter().enumerate() {
        checksum.process_byte(byte);
        if checksum.crc() == 0 {
            len = index + 1;
        }
    }
    len
}
