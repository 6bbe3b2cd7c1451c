//! Brings one file into a snapshot, from a blob that the cache has or by a resumable transfer.
//! Either way it gets its name only once it has the hub's hash.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use crate::ErrorKind;
use crate::cache::Cache;
use crate::client::{Client, RemoteFile};
use crate::digest::Hash;

const BUFFER_LEN: usize = 256 * 1024;
/// How often a file is transferred whole before a wrong hash is an error.
const TRANSFERS: u32 = 3;

/// How far the download of one file has come. The last report of a file has `done == total`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The file's name in the repository.
    pub file: &'a str,
    /// The bytes in the cache so far, with those of an earlier, interrupted download.
    pub done: u64,
    /// The file's size in bytes.
    pub total: u64,
}

/// Puts `remote` at `target`, in place of any damaged copy.
pub(crate) fn download(
    client: &Client<'_>,
    cache: &Cache,
    remote: &RemoteFile,
    target: &Path,
    progress: &mut dyn FnMut(Progress<'_>),
) -> Result<(), ErrorKind> {
    let claim = cache.claim(&remote.etag)?;
    if remote.is_at(target)? {
        // Whoever held the claim before has done the work.
        return Ok(());
    }
    let blob = cache.blob(&remote.etag);
    if remote.is_at(&blob)? {
        return cache.reuse(&remote.etag, target);
    }
    // They go now, so that no program uses them if the download fails.
    remove(target)?;
    remove(&blob)?;
    if Hash::of(&remote.etag).is_none() {
        tracing::warn!("the hub gives no hash for {}, so only its size is checked", remote.name);
    }
    for _ in 0..TRANSFERS {
        transfer_with_retries(client, remote, &claim.partial, progress)?;
        if remote.is_at(&claim.partial)? {
            return cache.store(&claim, &remote.etag, target);
        }
        tracing::warn!("the download of {} is damaged, and is discarded", remote.name);
        remove(&claim.partial)?;
    }
    Err(ErrorKind::Damaged(remote.name.to_string()))
}

fn transfer_with_retries(
    client: &Client<'_>,
    remote: &RemoteFile,
    path: &Path,
    progress: &mut dyn FnMut(Progress<'_>),
) -> Result<(), ErrorKind> {
    let (mut retries, mut furthest) = (client.retries(), len(path));
    while let Err(failure) = transfer(client, remote, path, progress) {
        if len(path) > furthest {
            furthest = len(path);
            retries.reset();
        }
        retries.wait_after(failure)?;
    }
    Ok(())
}

/// Completes the file at `path`, and leaves it on the disk itself.
fn transfer(
    client: &Client<'_>,
    remote: &RemoteFile,
    path: &Path,
    progress: &mut dyn FnMut(Progress<'_>),
) -> Result<(), ErrorKind> {
    let (file, total) = (remote.name.as_str(), remote.size);
    let interrupted = |reason| ErrorKind::Interrupted { file: file.to_owned(), reason };
    // A range cannot be empty, so a file that had all its bytes gets its last one again.
    let present = len(path).min(total.saturating_sub(1));
    let (mut done, mut body) = client.read_from(remote, present)?;
    let mut output = open_at(path, done).map_err(ErrorKind::cache(path))?;

    let mut buffer = vec![0; BUFFER_LEN];
    loop {
        progress(Progress { file, done, total });
        let count = body.read(&mut buffer).map_err(|error| interrupted(error.to_string()))?;
        done += count as u64;
        if done > total {
            output.set_len(0).map_err(ErrorKind::cache(path))?;
            return Err(interrupted(format!("more than its {total} bytes came")));
        }
        match count {
            0 if done < total => return Err(interrupted(format!("{done} of {total} bytes came"))),
            0 => return output.sync_all().map_err(ErrorKind::cache(path)),
            _ => output.write_all(&buffer[..count]).map_err(ErrorKind::cache(path))?,
        }
    }
}

/// Opens a file for writing at `offset`, and drops whatever it held from there on.
fn open_at(path: &Path, offset: u64) -> io::Result<File> {
    let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
    file.set_len(offset)?;
    file.seek(SeekFrom::Start(offset))?;
    Ok(file)
}

fn len(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |file| file.len())
}

fn remove(path: &Path) -> Result<(), ErrorKind> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.map_err(ErrorKind::cache(path)),
    }
}
