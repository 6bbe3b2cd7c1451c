//! Decodes Opus, with the gain and the channel mapping that its header gives (RFC 7845).

use opus_pure::{MAX_PACKET_SAMPLES, OpusDecoder};

use super::{Decode, in_wav_order, opus_multistream};
use crate::ErrorKind;
use crate::buffer::{AudioBuffer, deinterleave};
use crate::fields::{Endian, Fields};
use crate::layout::Layout;

/// The entry of a mapping for a silent channel.
const SILENT: u8 = 255;

#[derive(Clone)]
pub(crate) struct OpusHead {
    pre_skip: u16,
    gain: f32,
    streams: usize,
    /// The number of stereo streams, which come first.
    coupled: usize,
    /// For each channel, its place among the channels of all the streams.
    mapping: Vec<u8>,
    layout: Layout,
}

impl OpusHead {
    pub(crate) const MAGIC: &[u8] = b"OpusHead";
    /// Opus counts time at this rate, whatever the rate of its source.
    pub(crate) const RATE: u32 = 48_000;

    /// Reads the fields after the magic. MP4 has them big-endian, and other containers do not.
    pub(crate) fn parse(header: &[u8], order: Endian) -> Result<Self, ErrorKind> {
        let mut fields = Fields(header);
        let channels = fields.skip(1)?.be(1)?;
        let pre_skip = fields.number(2, order)? as u16;
        let decibels = f32::from(fields.skip(4)?.number(2, order)? as i16) / 256.0;
        let family = fields.be(1)?;
        let (streams, coupled, mut mapping) = match (family, channels) {
            (0, 1) => (1, 0, vec![0]),
            (0, 2) => (1, 1, vec![0, 1]),
            (0, _) => return Err(ErrorKind::damaged("its Opus header is impossible")),
            (1 | 2 | 255, _) => {
                (fields.be(1)? as usize, fields.be(1)? as usize, fields.take(channels)?.to_vec())
            }
            _ => return Err(ErrorKind::Unsupported(format!("Opus with channel mapping {family}"))),
        };
        let exists = |&place: &u8| place == SILENT || usize::from(place) < streams + coupled;
        if channels == 0 || streams == 0 || coupled > streams || !mapping.iter().all(exists) {
            return Err(ErrorKind::damaged("its Opus header is impossible"));
        }
        let mut layout = Layout::default();
        if family == 1 {
            layout = Layout::standard(mapping.len());
            mapping = in_wav_order(mapping);
        }
        Ok(Self { pre_skip, gain: 10_f32.powf(decibels / 20.0), streams, coupled, mapping, layout })
    }

    pub(super) fn delay(&self) -> f64 {
        f64::from(self.pre_skip) / f64::from(Self::RATE)
    }

    pub(super) fn channels(&self) -> usize {
        self.mapping.len()
    }
}

pub(super) fn open(head: &OpusHead) -> Result<Box<dyn Decode>, ErrorKind> {
    let stream =
        |index| OpusDecoder::new(OpusHead::RATE as i32, if index < head.coupled { 2 } else { 1 });
    let streams = (0..head.streams).map(stream).collect::<Result<_, _>>().map_err(to_error)?;
    Ok(Box::new(Opus { head: head.clone(), streams, buffer: vec![0.0; 2 * MAX_PACKET_SAMPLES] }))
}

struct Opus {
    head: OpusHead,
    streams: Vec<OpusDecoder>,
    buffer: Vec<f32>,
}

impl Decode for Opus {
    fn decode(&mut self, packet: &[u8]) -> Result<AudioBuffer, ErrorKind> {
        let packets = opus_multistream::split(packet, self.streams.len())?;
        let mut decoded = Vec::new();
        for (stream, packet) in self.streams.iter_mut().zip(packets) {
            let frames = opus_pure::packet::samples_48k(&packet).map_err(to_error)?;
            let frames = stream.decode(&packet, frames, &mut self.buffer).map_err(to_error)?;
            let count = stream.channels();
            let samples = &mut self.buffer[..frames * count];
            samples.iter_mut().for_each(|sample| *sample *= self.head.gain);
            decoded.extend((0..count).map(|channel| deinterleave(samples, count, channel)));
        }
        let frames = decoded[0].len();
        if decoded.iter().any(|channel| channel.len() != frames) {
            return Err(ErrorKind::damaged("its Opus streams differ in length"));
        }
        let channel = |&place: &u8| match place {
            SILENT => vec![0.0; frames],
            _ => decoded[usize::from(place)].clone(),
        };
        let channels = self.head.mapping.iter().map(channel).collect();
        Ok(AudioBuffer::new(channels, OpusHead::RATE).with_layout(self.head.layout))
    }
}

fn to_error(error: opus_pure::Error) -> ErrorKind {
    ErrorKind::damaged(format!("Opus: {error}"))
}
