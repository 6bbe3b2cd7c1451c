//! The header of an MP2 or MP3 frame (ISO 11172-3 and 13818-3), or of AAC in ADTS (ISO 14496-3).

use crate::fields::big_endian;

pub(super) const HEADER_LEN: usize = 7;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Layer2,
    Layer3,
    Adts,
}

#[derive(Clone, Copy)]
pub(super) struct FrameHeader {
    pub(super) kind: Kind,
    pub(super) rate: u32,
    /// The whole frame's bytes, and its samples for each channel.
    pub(super) len: usize,
    pub(super) samples: u32,
}

impl FrameHeader {
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        match *bytes.first_chunk::<HEADER_LEN>()? {
            [0xFF, 0xF0 | 0xF1 | 0xF8 | 0xF9, ref rest @ ..] => adts(big_endian(rest)),
            [0xFF, version @ 0xE0..=0xFF, speed, ..] => mpeg(version, speed.into()),
            _ => None,
        }
    }

    pub(super) fn is_like(self, other: Self) -> bool {
        (self.kind, self.rate) == (other.kind, other.rate)
    }

    pub(super) fn seconds(self) -> f64 {
        f64::from(self.samples) / f64::from(self.rate)
    }
}

/// The rates that AAC refers to by their index.
pub(crate) const AAC_RATES: [u32; 13] = [
    96_000, 88_200, 64_000, 48_000, 44_100, 32_000, 24_000, 22_050, 16_000, 12_000, 11_025, 8_000,
    7_350,
];

/// Takes the 40 bits after the first two bytes.
fn adts(bits: u64) -> Option<FrameHeader> {
    let rate = *AAC_RATES.get((bits >> 34 & 0xF) as usize)?;
    let (len, blocks) = ((bits >> 13 & 0x1FFF) as usize, (bits & 3) as u32 + 1);
    (len > HEADER_LEN).then_some(FrameHeader {
        kind: Kind::Adts,
        rate,
        len,
        samples: 1024 * blocks,
    })
}

fn mpeg(version: u8, speed: usize) -> Option<FrameHeader> {
    const RATES: [u32; 3] = [44_100, 48_000, 32_000];
    const LAYER_2_KBITS: [u32; 14] =
        [32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384];
    const LAYER_3_KBITS: [u32; 14] =
        [32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320];
    const LOW_RATE_KBITS: [u32; 14] = [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];

    // The lowest bit is clear with a checksum. The versions are MPEG-1, 2 and 2.5.
    let (kind, kbits, samples, rate_divisor) = match version | 1 {
        0xFD => (Kind::Layer2, LAYER_2_KBITS, 1152, 1),
        0xF5 => (Kind::Layer2, LOW_RATE_KBITS, 1152, 2),
        0xFB => (Kind::Layer3, LAYER_3_KBITS, 1152, 1),
        0xF3 => (Kind::Layer3, LOW_RATE_KBITS, 576, 2),
        0xE3 => (Kind::Layer3, LOW_RATE_KBITS, 576, 4),
        _ => return None,
    };
    let bytes_per_second = kbits.get((speed >> 4).checked_sub(1)?)? * 1000 / 8;
    let rate = RATES.get(speed >> 2 & 3)? / rate_divisor;
    let len = (samples * bytes_per_second / rate) as usize + (speed >> 1 & 1);
    Some(FrameHeader { kind, rate, len, samples })
}
