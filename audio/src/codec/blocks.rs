//! The encodings whose data is blocks of one size: PCM, ADPCM and the telephone codecs.

use symphonia::core::codecs::audio::{AudioCodecId, well_known as ids};

use super::{Decode, Telephone, check_channels};
use crate::ErrorKind;
use crate::fields::Endian::{self, Big, Little};
use crate::layout::Layout;
use crate::resampler::check_rate;

/// A packet is as many whole blocks as reach this many bytes.
const PACKET_LEN: u64 = 16 * 1024;

/// How samples are stored. A width is in bits.
#[derive(Clone, Copy)]
pub(crate) enum Sample {
    Unsigned8,
    /// These fill their bytes from the top, so a 20-bit one reads as a 24-bit one.
    Signed(u64, Endian),
    Float(u64, Endian),
    ALaw,
    MuLaw,
    MsAdpcm {
        block_len: u16,
    },
    ImaAdpcm {
        block_len: u16,
    },
    AppleAdpcm,
    Telephone(Telephone),
}

/// What decodes the blocks.
#[derive(Clone, Copy)]
enum Decoder {
    Symphonia(AudioCodecId),
    Telephone(Telephone),
}

#[derive(Clone, Copy)]
pub(crate) struct BlockFormat {
    decoder: Decoder,
    pub(super) rate: u32,
    pub(super) channels: u16,
    pub(super) layout: Layout,
    /// The bytes of the smallest unit that can be decoded: in PCM, one frame.
    pub(crate) block_len: u64,
    pub(crate) frames_per_block: u64,
}

impl BlockFormat {
    pub(crate) fn new(sample: Sample, rate: u32, channels: u64) -> Result<Self, ErrorKind> {
        let decoder = decoder(sample)?;
        check_rate(rate)?;
        let count = check_channels(channels)?;
        // Each channel's share of an ADPCM block is a header, which holds the first samples, and
        // then two samples in each byte.
        let adpcm = |block_len: u16, header_len: u64, header_frames: u64| {
            let body = (u64::from(block_len) / channels).checked_sub(header_len);
            let body = body.ok_or(ErrorKind::damaged("its ADPCM blocks are too short"));
            body.map(|body| (block_len.into(), header_frames + 2 * body))
        };
        let (block_len, frames_per_block) = match sample {
            Sample::Unsigned8 | Sample::ALaw | Sample::MuLaw => (channels, 1),
            Sample::Signed(bits, _) | Sample::Float(bits, _) => (channels * bits.div_ceil(8), 1),
            Sample::MsAdpcm { block_len } => adpcm(block_len, 7, 2)?,
            Sample::ImaAdpcm { block_len } => adpcm(block_len, 4, 1)?,
            Sample::AppleAdpcm => (channels * 34, 64),
            Sample::Telephone(codec) if channels == 1 => codec.block(),
            Sample::Telephone(_) => {
                let what = "a telephone codec with several channels";
                return Err(ErrorKind::Unsupported(what.into()));
            }
        };
        let layout = Layout::default();
        Ok(Self { decoder, rate, channels: count, layout, block_len, frames_per_block })
    }

    pub(crate) fn with_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    pub(super) fn open(self) -> Result<Box<dyn Decode>, ErrorKind> {
        match self.decoder {
            Decoder::Symphonia(id) => super::symphonia::blocks(id, self),
            Decoder::Telephone(codec) => Ok(codec.open(self.rate)),
        }
    }

    pub(crate) fn packet_len(&self) -> u64 {
        PACKET_LEN.next_multiple_of(self.block_len)
    }

    /// The frames in the whole blocks among `len` bytes.
    pub(super) fn frames_in(&self, len: u64) -> u64 {
        (len / self.block_len).saturating_mul(self.frames_per_block)
    }

    pub(crate) fn seconds_in(&self, len: u64) -> f64 {
        self.frames_in(len) as f64 / f64::from(self.rate)
    }
}

fn decoder(sample: Sample) -> Result<Decoder, ErrorKind> {
    let refuse = |bits, kind| Err(ErrorKind::Unsupported(format!("{bits}-bit {kind} PCM")));
    Ok(Decoder::Symphonia(match sample {
        Sample::Telephone(codec) => return Ok(Decoder::Telephone(codec)),
        Sample::Unsigned8 => ids::CODEC_ID_PCM_U8,
        Sample::Signed(1..=8, _) => ids::CODEC_ID_PCM_S8,
        Sample::Signed(9..=16, Little) => ids::CODEC_ID_PCM_S16LE,
        Sample::Signed(9..=16, Big) => ids::CODEC_ID_PCM_S16BE,
        Sample::Signed(17..=24, Little) => ids::CODEC_ID_PCM_S24LE,
        Sample::Signed(17..=24, Big) => ids::CODEC_ID_PCM_S24BE,
        Sample::Signed(25..=32, Little) => ids::CODEC_ID_PCM_S32LE,
        Sample::Signed(25..=32, Big) => ids::CODEC_ID_PCM_S32BE,
        Sample::Signed(bits, _) => return refuse(bits, "integer"),
        Sample::Float(32, Little) => ids::CODEC_ID_PCM_F32LE,
        Sample::Float(32, Big) => ids::CODEC_ID_PCM_F32BE,
        Sample::Float(64, Little) => ids::CODEC_ID_PCM_F64LE,
        Sample::Float(64, Big) => ids::CODEC_ID_PCM_F64BE,
        Sample::Float(bits, _) => return refuse(bits, "float"),
        Sample::ALaw => ids::CODEC_ID_PCM_ALAW,
        Sample::MuLaw => ids::CODEC_ID_PCM_MULAW,
        Sample::MsAdpcm { .. } => ids::CODEC_ID_ADPCM_MS,
        Sample::ImaAdpcm { .. } => ids::CODEC_ID_ADPCM_IMA_WAV,
        Sample::AppleAdpcm => ids::CODEC_ID_ADPCM_IMA_QT,
    }))
}
