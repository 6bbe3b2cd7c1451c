//! Parses a movie fragment (`moof`), the index of one run of data in a fragmented MP4 file.

use std::collections::VecDeque;

use super::boxes;
use super::location::{Location, codec_at};
use crate::ErrorKind;
use crate::codec::Codec;
use crate::fields::{Fields, big_endian};

// The flags of a track fragment's header.
const HAS_BASE: u64 = 0x01;
const HAS_CODEC: u64 = 0x02;
const HAS_DURATION: u64 = 0x08;
const HAS_SIZE: u64 = 0x10;
const BASE_IS_FRAGMENT: u64 = 0x2_0000;
// The flags of a run.
const HAS_OFFSET: u64 = 0x01;
const HAS_FIRST_FLAGS: u64 = 0x04;
const HAS_DURATIONS: u64 = 0x100;
const HAS_SIZES: u64 = 0x200;
/// Each of these adds four bytes to every sample's entry.
const ENTRY_FIELDS: u64 = 0xF00;

/// What a track's samples have unless their run says otherwise.
#[derive(Clone, Copy, Default)]
pub(super) struct Defaults {
    codec: u64,
    duration: u64,
    size: u64,
}

impl Defaults {
    /// Reads a `trex` box, which starts with the track's id.
    pub(super) fn parse(body: &[u8]) -> Result<(u64, Self), ErrorKind> {
        let mut fields = Fields(body);
        let id = fields.skip(4)?.be(4)?;
        Ok((id, Self { codec: fields.be(4)?, duration: fields.be(4)?, size: fields.be(4)? }))
    }
}

/// Samples that lie back to back.
pub(super) struct Run {
    defaults: Defaults,
    flags: u64,
    entries: Vec<u8>,
    count: u64,
    taken: u64,
    offset: u64,
    /// The ticks before the first sample, where the fragment gives them.
    time: Option<u64>,
}

/// The runs of track `wanted` in the body of a fragment whose box starts at `start`. A base that
/// a fragment gives counts from `file_start`.
pub(super) fn runs(
    body: &[u8],
    [file_start, start]: [u64; 2],
    wanted: u64,
    tracks: &[(u64, Defaults)],
) -> Result<VecDeque<Run>, ErrorKind> {
    let (mut runs, mut data_end) = (VecDeque::new(), start);
    for (_, track) in boxes::children(body).filter(|(name, _)| name == b"traf") {
        let child = |wanted| boxes::children(track).find(|(name, _)| name == wanted);
        let mut fields = Fields(child(b"tfhd").unwrap_or_default().1);
        let ((_, flags), id) = (boxes::version(&mut fields)?, fields.be(4)?);
        let mut field = |flag, len| (flags & flag != 0).then(|| fields.be(len)).transpose();
        let implied_base = if flags & BASE_IS_FRAGMENT == 0 { data_end } else { start };
        let base = field(HAS_BASE, 8)?.map_or(implied_base, |base| base.saturating_add(file_start));
        let usual =
            tracks.iter().find(|track| track.0 == id).map(|track| track.1).unwrap_or_default();
        let defaults = Defaults {
            codec: field(HAS_CODEC, 4)?.unwrap_or(usual.codec),
            duration: field(HAS_DURATION, 4)?.unwrap_or(usual.duration),
            size: field(HAS_SIZE, 4)?.unwrap_or(usual.size),
        };
        let mut time = child(b"tfdt").and_then(|(_, body)| body.get(4..)).map(big_endian);
        data_end = base;
        for (_, body) in boxes::children(track).filter(|(name, _)| name == b"trun") {
            let run = Run { time: time.take(), ..Run::parse(body, defaults, base, data_end)? };
            data_end = run.offset.saturating_add(run.len());
            if id == wanted && run.len() > 0 {
                runs.push_back(run);
            }
        }
    }
    Ok(runs)
}

impl Run {
    fn parse(body: &[u8], defaults: Defaults, base: u64, next: u64) -> Result<Self, ErrorKind> {
        let mut fields = Fields(body);
        let ((_, flags), count) = (boxes::version(&mut fields)?, fields.be(4)?);
        let offset = match flags & HAS_OFFSET {
            0 => next,
            _ => base.saturating_add_signed((fields.be(4)? as i32).into()),
        };
        fields.skip(if flags & HAS_FIRST_FLAGS == 0 { 0 } else { 4 })?;
        let entries = fields.take(count * entry_len(flags))?.to_vec();
        Ok(Self { defaults, flags, entries, count, taken: 0, offset, time: None })
    }

    fn len(&self) -> u64 {
        match self.flags & HAS_SIZES {
            0 => self.count * self.defaults.size,
            _ => (0..self.count).map(|index| self.sample(index).1).sum(),
        }
    }

    /// A sample's duration and size.
    fn sample(&self, index: u64) -> (u64, u64) {
        let mut entry = self.entries[(index * entry_len(self.flags)) as usize..].chunks(4);
        let mut field = |flag| (self.flags & flag != 0).then(|| entry.next().map(big_endian))?;
        let duration = field(HAS_DURATIONS).unwrap_or(self.defaults.duration);
        (duration, field(HAS_SIZES).unwrap_or(self.defaults.size))
    }

    /// Advances `time` past the packet that it returns.
    pub(super) fn next(&mut self, time: &mut u64, codecs: &[Codec]) -> Option<Location> {
        let left = Some(self.count - self.taken).filter(|&left| left > 0)?;
        let (duration, size) = self.sample(self.taken);
        let samples = match codec_at(codecs, self.defaults.codec) {
            Codec::Blocks(format) if self.entries.is_empty() => {
                (format.packet_len() / size).clamp(1, left)
            }
            _ => 1,
        };
        let start = self.time.take().unwrap_or(*time);
        let (len, codec) = (samples * size, self.defaults.codec);
        let location = Location { offset: self.offset, len, time: start, codec };
        self.taken += samples;
        self.offset = self.offset.saturating_add(location.len);
        *time = start.saturating_add(samples * duration);
        Some(location)
    }
}

fn entry_len(flags: u64) -> u64 {
    4 * u64::from((flags & ENTRY_FIELDS).count_ones())
}
