//! Counts an event's bytes as in flight until it is whole.

use tokio_util::bytes::BytesMut;
use tokio_util::codec::{Decoder, Encoder};
use tokio_util::sync::CancellationToken;

use super::frame::{Event, Frames};
use crate::in_flight::{Claim, InFlight};
use crate::refusal::Refusal;

/// Every connection has a buffer of about this size, which is not counted.
const USUAL_BUFFER: usize = 16 << 10;

pub(super) struct Metered {
    pub frames: Frames,
    in_flight: InFlight,
    evicted: CancellationToken,
    /// With the bytes that are on it.
    claim: Option<(Claim, usize)>,
}

impl Metered {
    pub(super) fn new(in_flight: InFlight, evicted: CancellationToken) -> Self {
        Self { frames: Frames::default(), in_flight, evicted, claim: None }
    }
}

impl Decoder for Metered {
    type Item = Event;
    type Error = Refusal;

    fn decode(&mut self, buffer: &mut BytesMut) -> Result<Option<Event>, Refusal> {
        let event = self.frames.decode(buffer)?;
        if event.is_some() {
            if self.claim.take().is_some() {
                // What is left would keep the whole of a grown buffer alive.
                *buffer = BytesMut::from(&buffer[..]);
            }
        } else if buffer.len() > USUAL_BUFFER {
            let start = || (self.in_flight.claim(self.evicted.clone()), 0);
            let (claim, counted) = self.claim.get_or_insert_with(start);
            claim.add(buffer.len().saturating_sub(*counted))?;
            *counted = buffer.len().max(*counted);
        }
        Ok(event)
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> Result<Option<Event>, Refusal> {
        self.frames.decode_eof(buffer)
    }
}

impl Encoder<Event> for Metered {
    type Error = std::io::Error;

    fn encode(&mut self, event: Event, buffer: &mut BytesMut) -> std::io::Result<()> {
        self.frames.encode(event, buffer)
    }
}
