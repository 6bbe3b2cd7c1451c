//! Splits a data chunk of PCM or ADPCM into packets, as its bytes arrive.

use super::{Demuxer, Event, Queue, Track};
use crate::ErrorKind;
use crate::codec::{BlockFormat, Codec};
use crate::input::Input;

/// What follows the declared length of the data.
pub(super) enum AfterData {
    Nothing,
    /// The length was too short, as when a recorder lost power before it could correct it.
    MoreSamples,
    AnotherRecording,
}

/// Inspects the input at the declared end of the data, given the data's length.
pub(super) type CheckAfterData = fn(&mut Input, u64) -> Result<AfterData, ErrorKind>;

/// Without a `len`, the samples run to the end of the input.
pub(super) fn track(
    input: &Input,
    format: BlockFormat,
    len: Option<u64>,
    after_data: CheckAfterData,
) -> Track {
    let estimated_len = len.or(input.file_len().map(|len| len.saturating_sub(input.position())));
    let seconds = estimated_len.map(|len| format.seconds_in(len));
    Track::new(Codec::Blocks(format), seconds, Pcm { format, len, taken: 0, after_data })
}

struct Pcm {
    format: BlockFormat,
    len: Option<u64>,
    taken: u64,
    after_data: CheckAfterData,
}

impl Demuxer for Pcm {
    fn advance(&mut self, input: &mut Input, queue: &mut Queue) -> Result<bool, ErrorKind> {
        let block_len = self.format.block_len;
        let remaining = self.len.map_or(u64::MAX, |len| len - self.taken);
        if remaining < block_len {
            input.skip(remaining)?;
            match (self.after_data)(input, self.taken + remaining)? {
                // After part of a block, the rest would be out of step.
                AfterData::MoreSamples if remaining == 0 => self.len = None,
                AfterData::AnotherRecording => queue.push_back(Event::NextRecording),
                _ => return Ok(false),
            }
            return Ok(true);
        }
        let arrived = input.fill(block_len as usize)?.len() as u64;
        let len = arrived.min(remaining).min(self.format.packet_len()) / block_len * block_len;
        if len == 0 {
            return self.len.map_or(Ok(false), |_| Err(ErrorKind::truncated()));
        }
        self.taken += len;
        queue.push_back(Event::packet(input.read(len)?));
        Ok(true)
    }
}
