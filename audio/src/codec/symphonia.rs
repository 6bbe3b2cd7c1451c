//! The decoders that Symphonia supplies: PCM, ADPCM, MP2, MP3, FLAC and ALAC.

use symphonia::core::audio::Channels;
use symphonia::core::codecs::audio::{
    AudioCodecId, AudioCodecParameters, AudioDecoder, AudioDecoderOptions, well_known as ids,
};
use symphonia::core::errors::Error;
use symphonia::core::packet::PacketRef;
use symphonia::core::units::{Duration, Timestamp};

use super::{BlockFormat, Decode};
use crate::ErrorKind;
use crate::buffer::AudioBuffer;
use crate::layout::Layout;

type Opened = Result<Box<dyn Decode>, ErrorKind>;

pub(super) fn blocks(id: AudioCodecId, format: BlockFormat) -> Opened {
    let mut parameters = AudioCodecParameters::new();
    parameters
        .for_codec(id)
        .with_sample_rate(format.rate)
        .with_channels(Channels::Discrete(format.channels))
        .with_frames_per_block(format.frames_per_block)
        .with_max_frames_per_packet(format.frames_in(format.packet_len()));
    open(&parameters, Some(format), Some(format.layout))
}

pub(super) fn mpeg(frame: &[u8]) -> Opened {
    let is_layer_2 = frame.get(1).is_some_and(|byte| byte >> 1 & 3 == 2);
    let id = if is_layer_2 { ids::CODEC_ID_MP2 } else { ids::CODEC_ID_MP3 };
    open(AudioCodecParameters::new().for_codec(id), None, None)
}

pub(super) fn alac(cookie: &[u8]) -> Opened {
    with_header(ids::CODEC_ID_ALAC, cookie, None)
}

pub(super) fn flac(info: &[u8], layout: Option<Layout>) -> Opened {
    with_header(ids::CODEC_ID_FLAC, info, layout)
}

fn with_header(id: AudioCodecId, header: &[u8], layout: Option<Layout>) -> Opened {
    open(AudioCodecParameters::new().for_codec(id).with_extra_data(header.into()), None, layout)
}

fn open(
    parameters: &AudioCodecParameters,
    blocks: Option<BlockFormat>,
    layout: Option<Layout>,
) -> Opened {
    let options = AudioDecoderOptions::default();
    let decoder = symphonia::default::get_codecs().make_audio_decoder(parameters, &options);
    Ok(Box::new(Symphonia { decoder: decoder.map_err(to_error)?, blocks, layout }))
}

struct Symphonia {
    decoder: Box<dyn AudioDecoder>,
    blocks: Option<BlockFormat>,
    /// The container's layout, which overrides the codec's.
    layout: Option<Layout>,
}

impl Decode for Symphonia {
    fn decode(&mut self, packet: &[u8]) -> Result<AudioBuffer, ErrorKind> {
        let frames = self.blocks.map_or(0, |format| format.frames_in(packet.len() as u64));
        let packet = PacketRef::new(0, Timestamp::ZERO, Duration::from(frames), packet);
        let audio = self.decoder.decode_ref(&packet).map_err(to_error)?;
        let mut channels = Vec::new();
        audio.copy_to_vecs_planar(&mut channels);
        let layout = self.layout.unwrap_or_else(|| match audio.spec().channels() {
            // Symphonia's positions start with WAV's.
            Channels::Positioned(positions) => Layout::from_wav_mask(positions.bits()),
            _ => Layout::default(),
        });
        Ok(AudioBuffer::new(channels, audio.spec().rate()).with_layout(layout))
    }
}

fn to_error(error: Error) -> ErrorKind {
    match error {
        Error::DecodeError(reason) => ErrorKind::damaged(reason),
        Error::Unsupported(feature) => ErrorKind::Unsupported(format!("its encoding ({feature})")),
        other => ErrorKind::damaged(other.to_string()),
    }
}
