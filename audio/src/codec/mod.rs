//! Codec parameters, as containers declare them, and a packet decoder for every codec.

mod aac;
mod blocks;
mod opus;
mod opus_multistream;
mod symphonia;
mod telephone;
mod vorbis;
mod vorbis_codebooks;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) use self::blocks::{BlockFormat, Sample};
pub(crate) use self::opus::OpusHead;
pub(crate) use self::telephone::Telephone;
use crate::ErrorKind;
use crate::buffer::AudioBuffer;
use crate::layout::Layout;
use crate::resampler::check_rate;

pub(crate) const MAX_CHANNELS: u64 = 1024;

/// A codec and its parameters.
#[derive(Clone)]
pub(crate) enum Codec {
    /// PCM, ADPCM or a telephone codec.
    Blocks(BlockFormat),
    /// MP2 or MP3, as each frame says.
    Mpeg,
    /// The `AudioSpecificConfig`, or none where each packet has an ADTS header.
    Aac(Option<Vec<u8>>),
    /// The magic cookie.
    Alac(Vec<u8>),
    /// The stream information, and any layout that replaces the standard one.
    Flac(Vec<u8>, Option<Layout>),
    /// Two of its three headers. The other holds tags.
    Vorbis {
        identification: Vec<u8>,
        setup: Vec<u8>,
    },
    Opus(OpusHead),
}

impl Codec {
    pub(crate) fn aac(config: &[u8]) -> Result<Self, ErrorKind> {
        aac::check(config)?;
        Ok(Self::Aac(Some(config.to_vec())))
    }

    /// The seconds at the start that the codec's own header says to drop.
    pub(crate) fn delay(&self) -> f64 {
        match self {
            Self::Opus(head) => head.delay(),
            _ => 0.0,
        }
    }

    /// Whether `packet` is FAAC's priming frame, which holds its name. FAAC declares no delay.
    pub(crate) fn is_priming(&self, packet: &[u8]) -> bool {
        matches!(self, Self::Aac(_)) && packet.windows(8).take(16).any(|text| text == b"libfaac ")
    }

    /// The number of channels, where it is known without decoding.
    pub(crate) fn channels(&self) -> Option<usize> {
        match self {
            Self::Blocks(format) => Some(format.channels.into()),
            Self::Flac(info, _) => info.get(12).map(|byte| usize::from(byte >> 1 & 7) + 1),
            Self::Opus(head) => Some(head.channels()),
            _ => None,
        }
    }

    fn open(&self, first_packet: &[u8]) -> Result<Box<dyn Decode>, ErrorKind> {
        match self {
            Self::Blocks(format) => format.open(),
            Self::Mpeg => symphonia::mpeg(first_packet),
            Self::Aac(config) => aac::open(config.as_deref()),
            Self::Alac(cookie) => symphonia::alac(cookie),
            Self::Flac(info, layout) => symphonia::flac(info, *layout),
            Self::Vorbis { identification, setup } => vorbis::open(identification, setup),
            Self::Opus(head) => opus::open(head),
        }
    }
}

trait Decode: Send {
    /// Channels come in WAV's order (front left, front right, centre, and so on), unless the
    /// buffer's layout has another.
    fn decode(&mut self, packet: &[u8]) -> Result<AudioBuffer, ErrorKind>;
}

/// Decodes the packets of one track, and recovers from those that fail.
pub(crate) struct PacketDecoder {
    codec: Codec,
    state: Option<Box<dyn Decode>>,
    latest_seconds: f64,
}

impl PacketDecoder {
    pub(crate) fn new(codec: Codec) -> Self {
        Self { codec, state: None, latest_seconds: 0.0 }
    }

    /// Drops the decoder's state, after a discontinuity.
    pub(crate) fn reset(&mut self) {
        self.state = None;
    }

    /// The outer error ends the track. The inner one loses only this packet.
    pub(crate) fn decode(
        &mut self,
        packet: &[u8],
    ) -> Result<Result<AudioBuffer, ErrorKind>, ErrorKind> {
        // A failure can leave a decoder in any state, and MP3's refuses a change of layout. So a
        // packet that a used decoder refuses is retried with a new one.
        if let Some(state) = self.state.take()
            && let Ok(buffer) = self.decode_with(state, packet)
        {
            return Ok(Ok(buffer));
        }
        let state = catch_panic(|| self.codec.open(packet))?;
        Ok(self.decode_with(state, packet))
    }

    /// How long a packet that cannot be decoded would have been.
    pub(crate) fn estimate_seconds(&self, packet: &[u8]) -> f64 {
        match &self.codec {
            Codec::Blocks(format) => format.seconds_in(packet.len() as u64),
            // Its packets vary too much for a guess, and its containers have timestamps.
            Codec::Vorbis { .. } => 0.0,
            _ => self.latest_seconds,
        }
    }

    fn decode_with(
        &mut self,
        mut state: Box<dyn Decode>,
        packet: &[u8],
    ) -> Result<AudioBuffer, ErrorKind> {
        let buffer = catch_panic(|| state.decode(packet))?;
        check_rate(buffer.rate)?;
        check_channels(buffer.channels.len() as u64)?;
        self.state = Some(state);
        self.latest_seconds = buffer.seconds();
        Ok(buffer)
    }
}

/// Turns a panic in a third-party decoder into an error. The caller must then drop that decoder.
fn catch_panic<T>(work: impl FnOnce() -> Result<T, ErrorKind>) -> Result<T, ErrorKind> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(ErrorKind::damaged("the decoder failed on its data")))
}

fn check_channels(channels: u64) -> Result<u16, ErrorKind> {
    match channels {
        1..=MAX_CHANNELS => Ok(channels as u16),
        _ => Err(ErrorKind::ChannelCount(channels)),
    }
}

/// Takes one item for each channel, in the order of Vorbis, which Opus shares.
fn in_wav_order<T: Clone>(channels: Vec<T>) -> Vec<T> {
    let order: &[usize] = match channels.len() {
        3 => &[0, 2, 1],
        5 => &[0, 2, 1, 3, 4],
        6 => &[0, 2, 1, 5, 3, 4],
        7 => &[0, 2, 1, 6, 5, 3, 4],
        8 => &[0, 2, 1, 7, 5, 6, 3, 4],
        _ => return channels,
    };
    order.iter().map(|&index| channels[index].clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Panicking;

    impl Decode for Panicking {
        fn decode(&mut self, _: &[u8]) -> Result<AudioBuffer, ErrorKind> {
            panic!("inside a decoder")
        }
    }

    #[test]
    fn a_decoder_that_panics_gives_an_error_and_is_dropped() {
        let mut decoder = PacketDecoder::new(Codec::Mpeg);
        let outcome = decoder.decode_with(Box::new(Panicking), &[0]);
        assert!(matches!(outcome, Err(ErrorKind::Damaged(_))) && decoder.state.is_none());
    }
}
