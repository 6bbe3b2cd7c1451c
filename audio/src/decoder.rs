//! Decodes a container's packets to blocks, and carries on past damage where it can.

use crate::ErrorKind;
use crate::block::Block;
use crate::codec::{Codec, PacketDecoder};
use crate::container::{self, Event, Track};
use crate::damage::DamageReport;
use crate::input::Input;
use crate::timeline::Timeline;
use crate::tracks::Chooser;

/// An iterator over a recording's blocks, which is not to be resumed after an error.
pub(crate) struct Decoder {
    input: Input,
    /// For the recordings that are joined to this one.
    chooser: Chooser,
    track: Track,
    /// When the track began, on the recording's clock.
    track_start: f64,
    codec: PacketDecoder,
    timeline: Timeline,
    report: DamageReport,
    /// Why the first packet failed that did.
    failure: Option<ErrorKind>,
    ended: bool,
}

impl Decoder {
    pub(crate) fn new(input: Input, chooser: Chooser, track: Track, report: DamageReport) -> Self {
        let mut timeline = Timeline::default();
        timeline.begin(&track.parts);
        Self {
            input,
            chooser,
            codec: PacketDecoder::new(track.codec.clone()),
            track,
            track_start: 0.0,
            timeline,
            report,
            failure: None,
            ended: false,
        }
    }

    fn next_block(&mut self) -> Result<Option<Block>, ErrorKind> {
        loop {
            if let Some(block) = self.timeline.pop() {
                return Ok(Some(block));
            }
            if self.ended {
                let failure = self.failure.take().filter(|_| !self.timeline.has_had_audio());
                return failure.map_or(Ok(None), Err);
            }
            match self.step() {
                Ok(()) => {}
                Err(cause @ ErrorKind::Io(_)) => return Err(cause),
                Err(cause) if !self.timeline.has_had_audio() => return Err(cause),
                Err(cause) => {
                    let declared = self.track.seconds.map(|seconds| self.track_start + seconds);
                    self.report.ended(self.timeline.elapsed(), declared, &cause);
                    self.ended = true;
                }
            }
        }
    }

    fn step(&mut self) -> Result<(), ErrorKind> {
        match self.track.events.next(&mut self.input)? {
            None => self.ended = true,
            Some(Event::Packet { data, padding }) => self.decode(&data, padding)?,
            Some(Event::Time(timestamp)) => self.mark(timestamp),
            Some(Event::TimeAfter(timestamp, packets)) => {
                self.mark(timestamp - measure(&self.track.codec, &packets));
            }
            Some(Event::End(timestamp)) => self.timeline.end_at(timestamp),
            Some(Event::Lost(bytes)) => {
                self.codec.reset();
                self.lose(bytes, 0.0);
            }
            Some(Event::Codec(codec)) => self.codec = PacketDecoder::new(codec),
            Some(Event::NextRecording) => {
                self.track.seconds = None;
                self.track = container::open(&mut self.input, &mut self.chooser)?;
                self.track_start = self.timeline.elapsed();
                self.codec = PacketDecoder::new(self.track.codec.clone());
                self.timeline.begin(&self.track.parts);
            }
        }
        Ok(())
    }

    /// Silence stands in for a packet that cannot be decoded, so that later times stay true.
    fn decode(&mut self, packet: &[u8], padding: f64) -> Result<(), ErrorKind> {
        if packet.is_empty() {
            return Ok(());
        }
        match self.codec.decode(packet)? {
            Ok(mut block) => {
                if self.track.codec.is_priming(packet) {
                    self.timeline.assume_delay(block.seconds());
                }
                block.keep(0..block.frame_at(block.seconds() - padding));
                self.timeline.push(block);
            }
            Err(cause) => {
                self.failure.get_or_insert(cause);
                self.lose(packet.len() as u64, self.codec.likely_seconds(packet));
            }
        }
        Ok(())
    }

    fn lose(&mut self, bytes: u64, seconds: f64) {
        self.report.lost(self.timeline.elapsed());
        self.timeline.lose(bytes, seconds);
    }

    fn mark(&mut self, timestamp: f64) {
        if let Some(gap) = self.timeline.mark(timestamp) {
            self.report.jumped(self.timeline.elapsed(), gap);
        }
    }
}

impl Iterator for Decoder {
    type Item = Result<Block, ErrorKind>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_block().transpose()
    }
}

/// The seconds that a fresh decoder makes of `packets`.
fn measure(codec: &Codec, packets: &[Vec<u8>]) -> f64 {
    let mut decoder = PacketDecoder::new(codec.clone());
    let seconds = |packet: &Vec<u8>| match decoder.decode(packet) {
        Ok(Ok(block)) => block.seconds(),
        _ => decoder.likely_seconds(packet),
    };
    packets.iter().filter(|packet| !packet.is_empty()).map(seconds).sum()
}
