//! Iterates over an MP4 track's sample table (`stbl`): each packet's offset, size and timestamp.

use super::boxes::Header;
use super::location::{Location, codec_at};
use crate::ErrorKind;
use crate::codec::Codec;
use crate::container::table::Table;
use crate::fields::big_endian;
use crate::input::Input;

/// Samples, which is MP4's word for packets, lie back to back in chunks.
#[derive(Default)]
pub(super) struct SampleTable {
    /// Pairs of a number of samples and the ticks in each.
    durations: Table,
    /// Triples of a first chunk, the samples in each chunk from there on, and their codec.
    chunk_runs: Table,
    offsets: Table,
    offset_width: usize,
    sizes: Table,
    size_width: usize,
    /// The size of every sample, or 0 if they differ.
    common_size: u64,
    samples_left: u64,

    chunk: u64,
    chunk_run: ChunkRun,
    next_run: Option<ChunkRun>,
    left_in_chunk: u64,
    offset: u64,
    left_at_duration: u64,
    duration: u64,
    /// The ticks before the next sample.
    pub(super) time: u64,
}

#[derive(Clone, Copy, Default)]
struct ChunkRun {
    first_chunk: u64,
    samples: u64,
    codec: u64,
}

impl SampleTable {
    /// Takes the box if it is one of the tables.
    pub(super) fn read_table(
        &mut self,
        input: &mut Input,
        header: &Header,
    ) -> Result<(), ErrorKind> {
        let (table, header_len) = match &header.name {
            b"stts" => (&mut self.durations, 8),
            b"stsc" => (&mut self.chunk_runs, 8),
            b"stco" | b"co64" => (&mut self.offsets, 8),
            b"stsz" | b"stz2" => (&mut self.sizes, 12),
            _ => return Ok(()),
        };
        let fields = input.read(header_len)?;
        *table = Table::new(input, header.remaining(input))?;
        match &header.name {
            b"stco" => self.offset_width = 4,
            b"co64" => self.offset_width = 8,
            b"stsz" => (self.size_width, self.common_size) = (4, big_endian(&fields[4..8])),
            b"stz2" => self.size_width = if fields[7] == 8 { 1 } else { 2 },
            _ => {}
        }
        if let Some(count) = fields.get(8..12) {
            self.samples_left = big_endian(count);
        }
        Ok(())
    }

    pub(super) fn is_whole(&self) -> bool {
        self.offset_width > 0 && self.size_width > 0
    }

    pub(super) fn next(
        &mut self,
        input: &mut Input,
        codecs: &[Codec],
    ) -> Result<Option<Location>, ErrorKind> {
        if self.samples_left == 0 {
            return Ok(None);
        }
        while self.left_in_chunk == 0 {
            self.next_chunk(input)?;
        }
        let (samples, len) = match (self.common_size, codec_at(codecs, self.chunk_run.codec)) {
            (0, _) => (1, self.sizes.next(input, self.size_width)?.ok_or_else(incomplete)?),
            // A sample of PCM is one frame, and QuickTime gives its size as 1 whatever it is.
            (size, Codec::Blocks(format)) if size <= format.block_len => {
                let per_block = if size == format.block_len { 1 } else { format.frames_per_block };
                let most = format.packet_len() / format.block_len * per_block;
                let samples = most.min(self.left_in_chunk).min(self.samples_left);
                (samples, samples.div_ceil(per_block) * format.block_len)
            }
            (size, _) => (1, size),
        };
        let location =
            Location { offset: self.offset, len, time: self.time, codec: self.chunk_run.codec };
        self.offset = self.offset.saturating_add(len);
        self.left_in_chunk -= samples;
        self.samples_left -= samples;
        self.advance_time(input, samples)?;
        Ok(Some(location))
    }

    fn next_chunk(&mut self, input: &mut Input) -> Result<(), ErrorKind> {
        self.offset = self.offsets.next(input, self.offset_width.max(4))?.ok_or_else(incomplete)?;
        if self.chunk == 0 {
            self.next_run = self.read_run(input)?;
        }
        self.chunk += 1;
        while let Some(chunk_run) = self.next_run.filter(|next| next.first_chunk <= self.chunk) {
            self.chunk_run = chunk_run;
            self.next_run = self.read_run(input)?;
        }
        self.left_in_chunk = self.chunk_run.samples;
        Ok(())
    }

    fn read_run(&mut self, input: &mut Input) -> Result<Option<ChunkRun>, ErrorKind> {
        let mut field = || self.chunk_runs.next(input, 4);
        Ok(match (field()?, field()?, field()?) {
            (Some(first_chunk), Some(samples), Some(codec)) => {
                Some(ChunkRun { first_chunk, samples, codec })
            }
            _ => None,
        })
    }

    fn advance_time(&mut self, input: &mut Input, mut samples: u64) -> Result<(), ErrorKind> {
        while samples > 0 {
            if self.left_at_duration == 0 {
                let Some(pair) = self.durations.next(input, 8)? else {
                    return Ok(());
                };
                // Some writers step back in time, by a duration that is negative.
                (self.left_at_duration, self.duration) = (pair >> 32, (pair as i32).max(0) as u64);
            }
            let passed = samples.min(self.left_at_duration);
            self.time = self.time.saturating_add(passed * self.duration);
            self.left_at_duration -= passed;
            samples -= passed;
        }
        Ok(())
    }
}

fn incomplete() -> ErrorKind {
    ErrorKind::damaged("its index is incomplete")
}
