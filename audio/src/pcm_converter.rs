//! Converts raw PCM that arrives in pieces, with no thread and no blocking.

use std::{fmt, slice};

use crate::channels::ChannelSelection;
use crate::codec::{BlockFormat, Codec, PacketDecoder};
use crate::converter::Converter;
use crate::{Error, ErrorKind, RawPcm, Warnings};

/// Turns pieces of raw PCM into 16 kHz mono samples.
///
/// However the bytes are split, the samples are those of a raw recording with its channels mixed.
pub struct PcmConverter {
    format: BlockFormat,
    decoder: PacketDecoder,
    converter: Converter,
    /// The start of a frame whose other bytes have not arrived.
    pending: Vec<u8>,
}

impl PcmConverter {
    /// # Errors
    ///
    /// If the rate is outside 4 to 384 kHz, or the number of channels outside 1 to 1,024.
    pub fn new(pcm: RawPcm) -> Result<Self, Error> {
        let format = pcm.block_format().map_err(|kind| kind.at(None))?;
        Ok(Self {
            format,
            decoder: PacketDecoder::new(Codec::Blocks(format)),
            converter: Converter::new(ChannelSelection::mix(
                "the stream".as_ref(),
                Warnings::default(),
            )),
            pending: Vec::new(),
        })
    }

    /// Returns the samples that `bytes` complete, which may be none. The resampler holds back
    /// about 50 ms.
    ///
    /// # Errors
    ///
    /// If the decoder or the resampler refuses the format that [`Self::new`] accepted.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<f32>, Error> {
        self.convert(bytes).map_err(|kind| kind.at(None))
    }

    /// Returns the samples that were held back. An incomplete last frame is dropped.
    pub fn finish(mut self) -> Vec<f32> {
        let mut samples = Vec::new();
        self.converter.finish(slice::from_mut(&mut samples));
        samples
    }

    fn convert(&mut self, bytes: &[u8]) -> Result<Vec<f32>, ErrorKind> {
        self.pending.extend_from_slice(bytes);
        let whole = self.pending.len() - self.pending.len() % self.format.block_len as usize;
        let mut samples = Vec::new();
        for packet in self.pending[..whole].chunks(self.format.packet_len() as usize) {
            self.converter.push(self.decoder.decode(packet)??, slice::from_mut(&mut samples))?;
        }
        self.pending.drain(..whole);
        Ok(samples)
    }
}

impl fmt::Debug for PcmConverter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PcmConverter").finish_non_exhaustive()
    }
}
