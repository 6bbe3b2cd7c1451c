//! The format of raw PCM, which has no header to declare it.

use std::str::FromStr;

use crate::ErrorKind;
use crate::codec::{BlockFormat, Sample};
use crate::fields::Endian::{Big, Little};
use crate::fields::printable;

/// The layout of raw PCM, whose channels are interleaved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawPcm {
    /// The sample rate, in hertz.
    pub rate: u32,
    /// How many channels there are.
    pub channels: u16,
    /// How each sample is stored.
    pub format: SampleFormat,
}

/// How a raw sample is stored. It parses from FFmpeg's names, such as `s16le`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SampleFormat {
    /// Unsigned 8-bit integers.
    U8,
    /// Little-endian 16-bit integers.
    #[default]
    S16Le,
    /// Big-endian 16-bit integers.
    S16Be,
    /// Little-endian 24-bit integers, in three bytes each.
    S24Le,
    /// Little-endian 32-bit integers.
    S32Le,
    /// Little-endian 32-bit floats.
    F32Le,
    /// Little-endian 64-bit floats.
    F64Le,
    /// G.711 A-law.
    ALaw,
    /// G.711 mu-law.
    MuLaw,
}

impl SampleFormat {
    /// The names that parse, in the order of the variants.
    pub const NAMES: [&str; 9] =
        ["u8", "s16le", "s16be", "s24le", "s32le", "f32le", "f64le", "alaw", "mulaw"];
}

impl FromStr for SampleFormat {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        use SampleFormat::*;
        let formats = [U8, S16Le, S16Be, S24Le, S32Le, F32Le, F64Le, ALaw, MuLaw];
        let index = Self::NAMES.iter().position(|&known| known == name).ok_or_else(|| {
            let (name, names) = (printable(name.as_bytes()), Self::NAMES.join(", "));
            format!("there is no sample format '{name}'; use one of {names}")
        })?;
        Ok(formats[index])
    }
}

impl RawPcm {
    pub(crate) fn block_format(self) -> Result<BlockFormat, ErrorKind> {
        let sample = match self.format {
            SampleFormat::U8 => Sample::Unsigned8,
            SampleFormat::S16Le => Sample::Signed(16, Little),
            SampleFormat::S16Be => Sample::Signed(16, Big),
            SampleFormat::S24Le => Sample::Signed(24, Little),
            SampleFormat::S32Le => Sample::Signed(32, Little),
            SampleFormat::F32Le => Sample::Float(32, Little),
            SampleFormat::F64Le => Sample::Float(64, Little),
            SampleFormat::ALaw => Sample::ALaw,
            SampleFormat::MuLaw => Sample::MuLaw,
        };
        BlockFormat::new(sample, self.rate, self.channels.into())
    }
}
