//! The public iterators over 16 kHz samples.

use std::fmt;
use std::iter::{self, FusedIterator};
use std::path::{Path, PathBuf};

use crate::buffer::AudioBuffer;
use crate::channels::ChannelSelection;
use crate::converter::Converter;
use crate::resampler::check_rate;
use crate::{Error, ErrorKind, Recording};

/// How many samples from memory are converted at a time.
const BUFFER_LEN: usize = 16_384;

pub(crate) type Buffers = Box<dyn Iterator<Item = Result<AudioBuffer, ErrorKind>> + Send>;

/// A recording, as an iterator over chunks of 16 kHz mono samples.
///
/// Chunks vary in length and are never empty. Samples are finite, and full scale is ±1. Memory
/// does not grow with the recording's length.
///
/// A file that is damaged or cut short yields what can be read, and [`Recording::warnings`] says
/// where it broke. An error ends the iteration.
#[derive(Debug)]
pub struct Reader(pub(crate) SplitReader);

impl Reader {
    /// Opens a file, which is recognised by its content. Channels are mixed.
    ///
    /// # Errors
    ///
    /// As [`Recording::open`].
    pub fn open(path: &Path) -> Result<Self, Error> {
        Recording::open(path).map(Recording::mix)
    }

    /// Takes mono samples that were recorded at `rate` hertz.
    ///
    /// # Errors
    ///
    /// If the rate is outside 4 to 384 kHz.
    pub fn from_samples(samples: Vec<f32>, rate: u32) -> Result<Self, Error> {
        check_rate(rate).map_err(|kind| kind.at(None))?;
        let mut samples = samples.into_iter();
        let buffers = iter::from_fn(move || {
            let buffer = AudioBuffer::new(vec![samples.by_ref().take(BUFFER_LEN).collect()], rate);
            (buffer.frames() > 0).then_some(Ok(buffer))
        });
        Ok(Self(SplitReader::new(None, Box::new(buffers), ChannelSelection::One(0))))
    }
}

impl Iterator for Reader {
    type Item = Result<Vec<f32>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.0.next()?.map(|mut chunks| chunks.swap_remove(0)))
    }
}

impl FusedIterator for Reader {}

/// Like a [`Reader`], but each item holds a chunk for every channel, all of the same length.
pub struct SplitReader {
    path: Option<PathBuf>,
    /// `None` after the end or an error.
    buffers: Option<Buffers>,
    converter: Converter,
}

impl SplitReader {
    pub(crate) fn new(
        path: Option<PathBuf>,
        buffers: Buffers,
        selection: ChannelSelection,
    ) -> Self {
        Self { path, buffers: Some(buffers), converter: Converter::new(selection) }
    }
}

impl Iterator for SplitReader {
    type Item = Result<Vec<Vec<f32>>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut chunks = self.converter.empty_outputs();
        while chunks[0].is_empty() {
            let Some(buffer) = self.buffers.as_mut()?.next() else {
                self.buffers = None;
                self.converter.finish(&mut chunks);
                continue;
            };
            if let Err(kind) = buffer.and_then(|buffer| self.converter.push(buffer, &mut chunks)) {
                self.buffers = None;
                return Some(Err(kind.at(self.path.as_deref())));
            }
        }
        Some(Ok(chunks))
    }
}

impl FusedIterator for SplitReader {}

impl fmt::Debug for SplitReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SplitReader").field("path", &self.path).finish_non_exhaustive()
    }
}
