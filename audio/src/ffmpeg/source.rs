//! Gives FFmpeg a recording that Latimer has already begun to read.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::ErrorKind;

/// The bytes of a pipe that are kept while Latimer's own readers try it.
const MAX_KEPT: usize = 64 << 20;
/// The bytes of a pipe that its tracks are listed from.
const PROBED: usize = 512 << 10;

pub(crate) enum Source {
    /// A file that can seek, and its path if it has one.
    File(File, Option<PathBuf>),
    Pipe(Rewindable),
}

/// What a program gets as its standard input.
pub(super) enum Stdin {
    File(File),
    Fed(Box<dyn Read + Send>),
}

/// A pipe that keeps what is read from it, until it is told to forget. Clones share it.
#[derive(Clone)]
pub(crate) struct Rewindable(Arc<Mutex<Pipe>>);

struct Pipe {
    reader: Box<dyn Read + Send>,
    kept: Option<Vec<u8>>,
}

impl Source {
    pub(super) fn is_file(&self) -> bool {
        matches!(self, Self::File(..))
    }

    /// The protocol and the address that FFmpeg opens. Only on Windows does it see a file's name,
    /// and there the protocol comes first, so that no name is an option or a URL.
    pub(super) fn address(&self) -> (&'static str, OsString) {
        match self {
            Self::File(..) if cfg!(unix) => ("file", "file:/dev/stdin".into()),
            Self::File(_, Some(path)) => {
                ("file", OsString::from_iter(["file:".as_ref(), path.as_os_str()]))
            }
            _ => ("pipe", "pipe:0".into()),
        }
    }

    /// The recording from its start: `whole`, or enough of it to list its tracks.
    pub(super) fn stdin(&mut self, whole: bool) -> Result<Stdin, ErrorKind> {
        let pipe = match self {
            Self::File(file, _) => {
                return file
                    .rewind()
                    .and_then(|()| file.try_clone())
                    .map(Stdin::File)
                    .map_err(ErrorKind::Io);
            }
            Self::Pipe(pipe) => pipe,
        };
        if whole {
            let kept = pipe.lock().kept.take().ok_or(ErrorKind::NeedsFile)?;
            return Ok(Stdin::Fed(Box::new(Cursor::new(kept).chain(pipe.clone()))));
        }
        let missing = PROBED.saturating_sub(pipe.lock().kept.as_ref().map_or(0, Vec::len));
        io::copy(&mut pipe.take(missing as u64), &mut io::sink()).map_err(ErrorKind::Io)?;
        let kept = pipe.lock().kept.clone().ok_or(ErrorKind::NeedsFile)?;
        Ok(Stdin::Fed(Box::new(Cursor::new(kept))))
    }
}

impl Rewindable {
    pub(crate) fn new(reader: impl Read + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(Pipe { reader: Box::new(reader), kept: Some(Vec::new()) })))
    }

    pub(crate) fn forget(&self) {
        self.lock().kept = None;
    }

    fn lock(&self) -> MutexGuard<'_, Pipe> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for Rewindable {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let Pipe { reader, kept } = &mut *self.lock();
        let len = reader.read(bytes)?;
        kept.take_if(|kept| kept.len() + len > MAX_KEPT);
        if let Some(kept) = kept {
            kept.extend_from_slice(&bytes[..len]);
        }
        Ok(len)
    }
}
