//! Ogg's codec mappings: the header packets of Opus, Vorbis and FLAC.

use crate::ErrorKind;
use crate::codec::{Codec, OpusHead};
use crate::container::flac::StreamInfo;
use crate::fields::{Endian, Fields};
use crate::resampler::check_rate;

pub(super) struct Mapping {
    pub(super) codec: Codec,
    /// Granule positions per second.
    pub(super) rate: u32,
    /// Whether the codec has all the headers that it needs.
    pub(super) is_ready: bool,
}

impl Mapping {
    /// Reads a stream's first packet. `None` is a stream of something other than audio.
    pub(super) fn identify(packet: &[u8]) -> Option<Result<Self, ErrorKind>> {
        let ready = |codec, rate| Self { codec, rate, is_ready: true };
        Some(if let Some(head) = packet.strip_prefix(OpusHead::MAGIC) {
            OpusHead::parse(head, Endian::Little)
                .map(|head| ready(Codec::Opus(head), OpusHead::RATE))
        } else if packet.starts_with(b"\x01vorbis") {
            Self::vorbis(packet)
        } else if packet.starts_with(b"\x7FFLAC") {
            // A version, a count of headers and FLAC's own magic come first.
            let info = StreamInfo::parse(packet.get(13..).unwrap_or_default());
            info.map(|info| ready(info.codec, info.rate))
        } else {
            let name =
                ["Speex", "CELT", "PCM"].into_iter().find(|n| packet.starts_with(n.as_bytes()))?;
            Err(ErrorKind::unsupported_codec(format!("Ogg {name}")))
        })
    }

    fn vorbis(packet: &[u8]) -> Result<Self, ErrorKind> {
        let rate = Fields(packet).skip(12)?.le(4)? as u32;
        check_rate(rate)?;
        let codec = Codec::Vorbis { identification: packet.to_vec(), setup: Vec::new() };
        Ok(Self { codec, rate, is_ready: false })
    }

    /// Returns whether `packet` is a header, and keeps it if the codec needs it.
    pub(super) fn take_header(&mut self, packet: &[u8]) -> bool {
        match &mut self.codec {
            Codec::Vorbis { setup, .. } => {
                if !self.is_ready && packet.starts_with(b"\x05vorbis") {
                    setup.extend(packet);
                    self.is_ready = true;
                }
                packet.first().is_some_and(|kind| kind & 1 == 1)
            }
            Codec::Flac(..) => !packet.starts_with(&[0xFF]),
            _ => packet.starts_with(b"OpusTags"),
        }
    }
}
