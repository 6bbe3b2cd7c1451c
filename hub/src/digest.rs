//! Checks a file against the hash that the hub gives as its ETag.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};

use crate::names::Name;

const BUFFER_LEN: usize = 256 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hash {
    /// SHA-1 of a header and the content, for a file that is kept in Git.
    GitBlob,
    /// SHA-256 of the content, for a file in large file storage.
    Lfs,
}

impl Hash {
    /// `None` for a tag that is no hash, which only a mirror gives.
    pub(crate) fn of(etag: &Name) -> Option<Self> {
        etag.is_hash().then(|| if etag.as_str().len() == 40 { Self::GitBlob } else { Self::Lfs })
    }
}

/// Whether the file at `path` has this `size`, and the hash `etag` if that is one.
pub(crate) fn matches(path: &Path, size: u64, etag: &Name) -> io::Result<bool> {
    let mut file = File::open(path)?;
    if file.metadata()?.len() != size {
        return Ok(false);
    }
    let mut context = match Hash::of(etag) {
        None => return Ok(true),
        Some(Hash::Lfs) => Context::new(&SHA256),
        Some(Hash::GitBlob) => {
            let mut context = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
            context.update(format!("blob {size}\0").as_bytes());
            context
        }
    };
    let mut buffer = vec![0; BUFFER_LEN];
    while let count @ 1.. = file.read(&mut buffer)? {
        context.update(&buffer[..count]);
    }
    let hex: String = context.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(hex == etag.as_str())
}
