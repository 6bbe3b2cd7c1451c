//! Decodes a container's packets to buffers, and carries on past damage where it can.

use crate::ErrorKind;
use crate::buffer::AudioBuffer;
use crate::codec::{Codec, PacketDecoder};
use crate::container::{self, Event, Track};
use crate::damage::DamageReport;
use crate::input::Input;
use crate::timeline::Timeline;
use crate::tracks::TrackSelector;

/// An iterator over a recording's buffers, which is not to be resumed after an error.
pub(crate) struct Decoder {
    input: Input,
    /// Selects the track of each concatenated recording.
    selector: TrackSelector,
    track: Track,
    /// When the track began, in seconds from the start of the recording.
    track_start: f64,
    codec: PacketDecoder,
    timeline: Timeline,
    report: DamageReport,
    /// The error of the first packet that could not be decoded.
    failure: Option<ErrorKind>,
    ended: bool,
}

impl Decoder {
    pub(crate) fn new(
        input: Input,
        selector: TrackSelector,
        track: Track,
        report: DamageReport,
    ) -> Self {
        let mut timeline = Timeline::default();
        timeline.begin(&track.edits);
        Self {
            input,
            selector,
            codec: PacketDecoder::new(track.codec.clone()),
            track,
            track_start: 0.0,
            timeline,
            report,
            failure: None,
            ended: false,
        }
    }

    fn next_buffer(&mut self) -> Result<Option<AudioBuffer>, ErrorKind> {
        loop {
            if let Some(buffer) = self.timeline.pop() {
                return Ok(Some(buffer));
            }
            if self.ended {
                let failure = self.failure.take().filter(|_| !self.timeline.has_audio());
                return failure.map_or(Ok(None), Err);
            }
            match self.step() {
                Ok(()) => {}
                Err(cause @ ErrorKind::Io(_)) => return Err(cause),
                Err(cause) if !self.timeline.has_audio() => return Err(cause),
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
            Some(Event::Time(timestamp)) => self.sync_to(timestamp),
            Some(Event::TimeAfter(timestamp, packets)) => {
                self.sync_to(timestamp - measure(&self.track.codec, &packets));
            }
            Some(Event::End(timestamp)) => self.timeline.end_at(timestamp),
            Some(Event::Lost(bytes)) => {
                self.codec.reset();
                self.record_loss(bytes, 0.0);
            }
            Some(Event::Codec(codec)) => self.codec = PacketDecoder::new(codec),
            Some(Event::NextRecording) => {
                self.track.seconds = None;
                self.track = container::open(&mut self.input, &mut self.selector)?;
                self.track_start = self.timeline.elapsed();
                self.codec = PacketDecoder::new(self.track.codec.clone());
                self.timeline.begin(&self.track.edits);
            }
        }
        Ok(())
    }

    /// Replaces a packet that cannot be decoded with silence, so that later timestamps stay right.
    fn decode(&mut self, packet: &[u8], padding: f64) -> Result<(), ErrorKind> {
        if packet.is_empty() {
            return Ok(());
        }
        match self.codec.decode(packet)? {
            Ok(mut buffer) => {
                if self.track.codec.is_priming(packet) {
                    self.timeline.assume_delay(buffer.seconds());
                }
                buffer.keep(0..buffer.frame_at(buffer.seconds() - padding));
                self.timeline.push(buffer);
            }
            Err(cause) => {
                self.failure.get_or_insert(cause);
                self.record_loss(packet.len() as u64, self.codec.estimate_seconds(packet));
            }
        }
        Ok(())
    }

    fn record_loss(&mut self, bytes: u64, seconds: f64) {
        self.report.lost(self.timeline.elapsed());
        self.timeline.record_loss(bytes, seconds);
    }

    fn sync_to(&mut self, timestamp: f64) {
        if let Some(gap) = self.timeline.sync_to(timestamp) {
            self.report.jumped(self.timeline.elapsed(), gap);
        }
    }
}

impl Iterator for Decoder {
    type Item = Result<AudioBuffer, ErrorKind>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_buffer().transpose()
    }
}

/// The duration of `packets` in seconds, found by decoding them.
fn measure(codec: &Codec, packets: &[Vec<u8>]) -> f64 {
    let mut decoder = PacketDecoder::new(codec.clone());
    let seconds = |packet: &Vec<u8>| match decoder.decode(packet) {
        Ok(Ok(buffer)) => buffer.seconds(),
        _ => decoder.estimate_seconds(packet),
    };
    packets.iter().filter(|packet| !packet.is_empty()).map(seconds).sum()
}
