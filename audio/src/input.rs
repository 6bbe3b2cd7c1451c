//! Buffered input from a file or a pipe. It allocates for the bytes that arrive, never for a
//! declared size, and blocks on a pipe only for the bytes requested.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use crate::ErrorKind;

const REFILL_LEN: usize = 32 * 1024;

/// The limit on one packet or header. A larger declared size is treated as damage.
pub(crate) const MAX_READ_LEN: u64 = 4 << 20;

pub(crate) struct Input {
    source: Source,
    /// `buffer[start..end]` has been read from the source and comes next.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    position: u64,
    exhausted: bool,
}

enum Source {
    File { file: File, len: u64 },
    Pipe(Box<dyn Read + Send>),
}

/// The length of `file`, unless it is a pipe or a device.
pub(crate) fn seekable_len(file: &File) -> Option<u64> {
    // On Windows, `is_file` says only that it is no directory or link.
    #[cfg(windows)]
    if !winapi_util::file::typ(file).is_ok_and(|kind| kind.is_disk()) {
        return None;
    }
    file.metadata().ok().filter(|info| info.is_file()).map(|info| info.len())
}

impl Input {
    pub(crate) fn file(file: File) -> Self {
        match seekable_len(&file) {
            Some(len) => Self::new(Source::File { file, len }),
            None => Self::pipe(file),
        }
    }

    pub(crate) fn pipe(pipe: impl Read + Send + 'static) -> Self {
        Self::new(Source::Pipe(Box::new(pipe)))
    }

    fn new(source: Source) -> Self {
        Self { source, buffer: Vec::new(), start: 0, end: 0, position: 0, exhausted: false }
    }

    /// `None` for a pipe.
    pub(crate) fn file_len(&self) -> Option<u64> {
        match self.source {
            Source::File { len, .. } => Some(len),
            Source::Pipe(_) => None,
        }
    }

    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    /// The buffered bytes, which are at least `len` bytes unless the input ends first.
    pub(crate) fn fill(&mut self, len: usize) -> Result<&[u8], ErrorKind> {
        while self.end - self.start < len && !self.exhausted {
            self.read_more()?;
        }
        Ok(&self.buffer[self.start..self.end])
    }

    /// The next `len` bytes, or as many as there are, without consuming them.
    pub(crate) fn peek(&mut self, len: usize) -> Result<&[u8], ErrorKind> {
        self.fill(len).map(|bytes| &bytes[..len.min(bytes.len())])
    }

    pub(crate) fn is_at_end(&mut self) -> Result<bool, ErrorKind> {
        Ok(self.peek(1)?.is_empty())
    }

    /// Skips bytes that [`Self::peek`] or [`Self::fill`] has shown.
    pub(crate) fn consume(&mut self, len: usize) {
        let len = len.min(self.end - self.start);
        self.start += len;
        self.position += len as u64;
    }

    pub(crate) fn read(&mut self, len: u64) -> Result<Vec<u8>, ErrorKind> {
        if len > MAX_READ_LEN {
            return Err(ErrorKind::damaged("it declares an impossible size"));
        }
        let bytes = self.fill(len as usize)?.get(..len as usize);
        let bytes = bytes.ok_or_else(ErrorKind::truncated)?.to_vec();
        self.consume(bytes.len());
        Ok(bytes)
    }

    pub(crate) fn read_array<const N: usize>(&mut self) -> Result<[u8; N], ErrorKind> {
        let bytes = *self.fill(N)?.first_chunk().ok_or_else(ErrorKind::truncated)?;
        self.consume(N);
        Ok(bytes)
    }

    pub(crate) fn skip(&mut self, len: u64) -> Result<(), ErrorKind> {
        self.go_to(self.position.saturating_add(len))
    }

    /// A pipe goes forward only.
    pub(crate) fn go_to(&mut self, target: u64) -> Result<(), ErrorKind> {
        let arrived = self.position..=self.position + (self.end - self.start) as u64;
        match &mut self.source {
            Source::File { len, .. } if target > *len => return Err(ErrorKind::truncated()),
            Source::File { file, .. } if !arrived.contains(&target) => {
                file.seek(SeekFrom::Start(target)).map_err(ErrorKind::Io)?;
                (self.start, self.end, self.position, self.exhausted) = (0, 0, target, false);
            }
            Source::Pipe(_) if target < self.position => return Err(ErrorKind::NeedsFile),
            _ => {}
        }
        while self.position < target {
            if self.is_at_end()? {
                return Err(ErrorKind::truncated());
            }
            self.consume(usize::try_from(target - self.position).unwrap_or(usize::MAX));
        }
        Ok(())
    }

    /// Up to `len` bytes from elsewhere in a file, without moving the position.
    pub(crate) fn read_at(&mut self, offset: u64, len: u64) -> Result<Vec<u8>, ErrorKind> {
        let Source::File { file, .. } = &mut self.source else {
            return Err(ErrorKind::NeedsFile);
        };
        let mut bytes = Vec::new();
        let place = file.stream_position().map_err(ErrorKind::Io)?;
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| Read::take(&mut *file, len).read_to_end(&mut bytes))
            .and_then(|_| file.seek(SeekFrom::Start(place)))
            .map_err(ErrorKind::Io)?;
        Ok(bytes)
    }

    fn read_more(&mut self) -> Result<(), ErrorKind> {
        // Moving no more bytes than were consumed keeps a long search linear.
        if self.start >= self.end - self.start {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        self.buffer.resize(self.buffer.len().max(self.end + REFILL_LEN), 0);
        let space = &mut self.buffer[self.end..self.end + REFILL_LEN];
        let outcome = match &mut self.source {
            Source::File { file, .. } => file.read(space),
            Source::Pipe(pipe) => pipe.read(space),
        };
        match outcome {
            Ok(0) => self.exhausted = true,
            Ok(len) => self.end += len,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(ErrorKind::Io(error)),
        }
        Ok(())
    }
}
