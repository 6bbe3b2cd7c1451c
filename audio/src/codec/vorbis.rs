//! Decodes Vorbis with `lewton`, since Symphonia's decoder garbles more than two channels.

use lewton::audio::{PreviousWindowRight, read_audio_packet_generic};
use lewton::header::{IdentHeader, SetupHeader, read_header_ident, read_header_setup};

use super::{Decode, in_wav_order, vorbis_codebooks};
use crate::ErrorKind;
use crate::buffer::AudioBuffer;
use crate::layout::Layout;

pub(super) fn open(identification: &[u8], setup: &[u8]) -> Result<Box<dyn Decode>, ErrorKind> {
    let info = read_header_ident(identification).map_err(to_error)?;
    if !vorbis_codebooks::fit_in_memory(setup) {
        return Err(ErrorKind::damaged("its Vorbis codebooks are impossible"));
    }
    let block_sizes = (info.blocksize_0, info.blocksize_1);
    let setup = read_header_setup(setup, info.audio_channels, block_sizes).map_err(to_error)?;
    Ok(Box::new(Vorbis { info, setup, overlap: PreviousWindowRight::new() }))
}

struct Vorbis {
    info: IdentHeader,
    setup: SetupHeader,
    overlap: PreviousWindowRight,
}

impl Decode for Vorbis {
    fn decode(&mut self, packet: &[u8]) -> Result<AudioBuffer, ErrorKind> {
        let channels: Vec<Vec<f32>> =
            read_audio_packet_generic(&self.info, &self.setup, packet, &mut self.overlap)
                .map_err(to_error)?;
        let layout = Layout::standard(channels.len());
        Ok(AudioBuffer::new(in_wav_order(channels), self.info.audio_sample_rate)
            .with_layout(layout))
    }
}

fn to_error(error: impl std::error::Error) -> ErrorKind {
    ErrorKind::damaged(format!("Vorbis: {error}"))
}
