//! Decodes AAC with `rusty_aac`, since Symphonia's decoder refuses HE-AAC and surround sound.

use rusty_aac::config::{self, Pce};
use rusty_aac::decode::layout::{self as elements, OutputConfig, Tag};
use rusty_aac::{AacDecoder, BitReader, Error};

use super::{Decode, catch_panic};
use crate::ErrorKind;
use crate::buffer::{AudioBuffer, deinterleave};
use crate::layout::{Layout, Speaker};

/// The id of a program configuration element.
const PROGRAM: u32 = 5;

/// Refuses an `AudioSpecificConfig` that cannot be decoded, so that another track can be chosen.
pub(super) fn check(config: &[u8]) -> Result<(), ErrorKind> {
    match config {
        // The escape value 31 in five bits, and then 10 in six, is object type 42.
        [0xF9, 0x40..=0x5F, ..] => Err(ErrorKind::unsupported_codec("xHE-AAC")),
        _ => catch_panic(|| open(Some(config))).map(drop),
    }
}

pub(super) fn open(config: Option<&[u8]>) -> Result<Box<dyn Decode>, ErrorKind> {
    let Some(config) = config else {
        return Ok(Box::<Aac>::default());
    };
    let stream = config::parse(config).map_err(to_error)?;
    let program = stream.pce.as_ref().map(elements::pce_layout);
    let layout = layout(program.or_else(|| elements::default_layout(stream.channel_config, false)));
    Ok(Box::new(Aac { decoder: AacDecoder::with_stream_config(stream), layout }))
}

#[derive(Default)]
struct Aac {
    decoder: AacDecoder,
    layout: Layout,
}

impl Decode for Aac {
    fn decode(&mut self, packet: &[u8]) -> Result<AudioBuffer, ErrorKind> {
        let audio = self.decoder.decode(packet, None).map_err(to_error)?;
        let count = usize::from(audio.channels);
        if count > 2
            && let Some(program) = adts_program(packet)
        {
            self.layout = layout(Some(program));
        }
        let channels = (0..count).map(|channel| deinterleave(&audio.samples, count, channel));
        Ok(AudioBuffer::new(channels.collect(), audio.sample_rate).with_layout(self.layout))
    }
}

/// The channel elements that an ADTS frame names in its header, or lists at its start.
fn adts_program(packet: &[u8]) -> Option<Vec<Tag>> {
    let header = rusty_aac::parse_adts(packet).ok()?;
    if header.channels > 0 {
        return elements::default_layout(header.channels as u8, false);
    }
    let mut bits = BitReader::new(packet.get(header.header_len..)?);
    bits.read_bits(3).ok().filter(|&id| id == PROGRAM)?;
    Pce::parse(&mut bits, 0).ok().as_ref().map(elements::pce_layout)
}

/// The speakers of a `program`'s elements, in the order in which the decoder gives their channels.
fn layout(program: Option<Vec<Tag>>) -> Layout {
    let rows = OutputConfig::configure(program.unwrap_or_default(), false).map;
    let at = |position| rows.iter().filter(move |row| row.pos == position);
    let is_single = |row: &&Tag| row.syn_ele == elements::TYPE_SCE;
    let mut has_centre = at(elements::POS_FRONT).filter(is_single).count() % 2 == 1;
    // FFmpeg's encoder has listed the low-frequency channel as the only one at the side.
    let is_side_lfe = at(elements::POS_LFE).count() == 0
        && at(elements::POS_SIDE).map(|row| is_single(&row)).eq([true]);
    Layout::new(rows.iter().flat_map(|row| {
        let speaker = match row.pos {
            elements::POS_FRONT if is_single(&row) && std::mem::take(&mut has_centre) => {
                Some(Speaker::Centre)
            }
            elements::POS_FRONT => Some(Speaker::Front),
            elements::POS_SIDE if is_side_lfe => Some(Speaker::Lfe),
            elements::POS_SIDE | elements::POS_BACK => Some(Speaker::Surround),
            elements::POS_LFE => Some(Speaker::Lfe),
            _ => None,
        };
        [speaker, speaker.filter(|_| row.syn_ele == elements::TYPE_CPE)].into_iter().flatten()
    }))
}

fn to_error(error: Error) -> ErrorKind {
    match error {
        Error::Unsupported(feature) => ErrorKind::Unsupported(format!("its encoding ({feature})")),
        other => ErrorKind::damaged(other.to_string()),
    }
}
