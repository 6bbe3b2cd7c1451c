//! Shared, read-only bytes: part of a mapped file, or of a buffer that may not be filled yet.

#![expect(unsafe_code, reason = "mapping a file is unsafe")]

use std::fs::File;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use memmap2::Mmap;

use super::Origin;
use crate::{Error, Result};

/// A cheaply cloned range of bytes, with no promise of alignment.
#[derive(Clone, Debug)]
pub(crate) struct Bytes {
    source: Arc<Source>,
    range: Range<usize>,
}

#[derive(Debug)]
enum Source {
    Mapped(Mmap, Origin),
    Owned(Vec<u8>),
    /// With the identity of what it is made from.
    Lazy(LazyLock<Vec<u8>, Fill>, Option<(Origin, u64)>),
}

type Fill = Box<dyn FnOnce() -> Vec<u8> + Send>;

impl Bytes {
    pub(crate) fn map(path: &Path) -> Result<Self> {
        let map = File::open(path).and_then(|file| {
            // SAFETY: the map is only read, as plain bytes, and only while a model loads. Like
            // every loader that maps its weights, we rely on nobody rewriting the file meanwhile.
            Ok((unsafe { Mmap::map(&file) }?, file.metadata()?))
        });
        let (map, metadata) = map.map_err(|error| Error::model(path, error))?;
        let origin = Origin::of(path, &metadata, &map);
        Ok(Self { range: 0..map.len(), source: Arc::new(Source::Mapped(map, origin)) })
    }

    /// The `len` bytes that `fill` makes when they are first read.
    pub(super) fn lazy(
        len: usize,
        identity: Option<(Origin, u64)>,
        fill: impl FnOnce() -> Vec<u8> + Send + 'static,
    ) -> Self {
        Self {
            range: 0..len,
            source: Arc::new(Source::Lazy(LazyLock::new(Box::new(fill)), identity)),
        }
    }

    /// Their file, and what tells them from all else that comes from it.
    pub(super) fn identity(&self) -> Option<(Origin, (u64, Range<usize>))> {
        let (origin, formula) = match &*self.source {
            Source::Mapped(_, origin) => (*origin, 0),
            Source::Owned(_) => return None,
            Source::Lazy(_, identity) => (*identity)?,
        };
        Some((origin, (formula, self.range.clone())))
    }

    /// The bytes in `range`, if they are all there.
    pub(crate) fn slice(&self, range: Range<usize>) -> Option<Self> {
        self.get(range.clone())?;
        let range = self.range.start + range.start..self.range.start + range.end;
        Some(Self { source: Arc::clone(&self.source), range })
    }

    /// Stops these bytes counting towards the process's memory until they are read again.
    pub(crate) fn evict(&self) {
        #[cfg(unix)]
        if let Source::Mapped(map, _) = &*self.source {
            let advice = memmap2::UncheckedAdvice::DontNeed;
            // SAFETY: the map is shared and read-only, so dropped pages come back from the file
            // unchanged. If the advice fails they merely stay.
            let _ =
                unsafe { map.unchecked_advise_range(advice, self.range.start, self.range.len()) };
        }
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), source: Arc::new(Source::Owned(bytes)) }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &*self.source {
            Source::Mapped(map, _) => &map[self.range.clone()],
            Source::Lazy(bytes, _) => &bytes[self.range.clone()],
            Source::Owned(bytes) => &bytes[self.range.clone()],
        }
    }
}
