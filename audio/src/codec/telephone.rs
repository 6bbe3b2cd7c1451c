//! The codecs in which telephone systems record calls and voicemail.

use audio_codec::g722::G722Decoder;
use oxideav_adpcm::g726::{self, BitOrder, Rate};
use oxideav_gsm::UnpackedFrame;

use super::Decode;
use crate::ErrorKind;
use crate::buffer::AudioBuffer;

/// Two frames of 160 samples, as Microsoft packs them.
const GSM_BLOCK_LEN: usize = 65;

/// Each has one channel, and keeps state between blocks.
#[derive(Clone, Copy)]
pub(crate) enum Telephone {
    Gsm,
    G722,
    G726(Rate),
}

impl Telephone {
    /// Five bits are refused, since this decoder makes noise of what FFmpeg encodes with them.
    pub(crate) fn g726(bits: u64) -> Result<Self, ErrorKind> {
        let rates = [Rate::R16, Rate::R24, Rate::R32];
        let rate = rates.into_iter().find(|rate| u64::from(rate.bits()) == bits);
        rate.map(Self::G726)
            .ok_or_else(|| ErrorKind::unsupported_codec(format!("{bits}-bit G.726")))
    }

    /// The bytes and the frames of the shortest run that has a whole number of each.
    pub(super) fn block(self) -> (u64, u64) {
        match self {
            Self::Gsm => (GSM_BLOCK_LEN as u64, 320),
            Self::G722 => (1, 2),
            Self::G726(rate) => (rate.bits().into(), 8),
        }
    }

    pub(super) fn open(self, rate: u32) -> Box<dyn Decode> {
        let state = match self {
            Self::Gsm => State::Gsm(Box::default()),
            Self::G722 => State::G722(Box::default()),
            Self::G726(bits) => State::G726(g726::State::new(bits)),
        };
        Box::new(TelephoneDecoder { state, rate })
    }
}

struct TelephoneDecoder {
    state: State,
    rate: u32,
}

enum State {
    Gsm(Box<oxideav_gsm::DecoderState>),
    G722(Box<G722Decoder>),
    G726(g726::State),
}

impl Decode for TelephoneDecoder {
    fn decode(&mut self, packet: &[u8]) -> Result<AudioBuffer, ErrorKind> {
        let to_float = |sample: i16| f32::from(sample) / 32768.0;
        let mut samples = Vec::new();
        match &mut self.state {
            State::Gsm(state) => {
                for block in packet.chunks_exact(GSM_BLOCK_LEN) {
                    let (first, second) = UnpackedFrame::pair_from_msgsm_block(block)
                        .map_err(|error| ErrorKind::damaged(error.to_string()))?;
                    samples.extend(state.decode_frame(&first).map(to_float));
                    samples.extend(state.decode_frame(&second).map(to_float));
                }
            }
            State::G722(state) => {
                let mut decoded = vec![0; 2 * packet.len()];
                state
                    .decode_frame_into(packet, &mut decoded)
                    .map_err(|error| ErrorKind::damaged(error.to_string()))?;
                samples.extend(decoded.into_iter().map(to_float));
            }
            State::G726(state) => {
                let codes = g726::unpack_codes(packet, state.rate(), BitOrder::MsbFirst);
                samples.extend(codes.into_iter().map(|code| to_float(state.decode_i16(code))));
            }
        }
        Ok(AudioBuffer::new(vec![samples], self.rate))
    }
}
