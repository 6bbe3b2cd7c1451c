//! Keeps a large model's packed weights on disk, so that later starts map them instead of packing.
//!
//! An entry is one file: the packed tensors, a [`Record`] for each, and their number. It appears by
//! renaming, so no reader sees half of one. A tensor is found by its identity and checked against
//! its CRC. If either fails it is packed as usual, and the entry is deleted, to be made again.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytemuck::{Pod, Zeroable};
use latimer_engine_core::cache_dir::cache_dir;
use latimer_engine_core::tensor::{Origin, Tensor};
use latimer_engine_core::{Error, Result};
use memmap2::{MmapOptions, MmapRaw};
use tempfile::NamedTempFile;

use crate::slab::{CACHE_LINE, Packing};

/// Raise it when the layout of an entry or of a packed matrix changes.
const VERSION: u32 = 2;
const LIMIT_VARIABLE: &str = "LATIMER_WEIGHT_CACHE_MB";
const DEFAULT_LIMIT: u64 = 10_000_000_000;
/// A smaller file is packed in about a tenth of a second.
const SMALLEST_SOURCE: usize = 500_000_000;
/// No entry is written that would leave less than this free on its disk.
const RESERVE: u64 = 1 << 30;
/// A temporary file that has not been written to for this long was left by a killed process.
const ABANDONED: Duration = Duration::from_secs(3600);
const EXTENSION: &str = "packed";

pub(crate) struct WeightCache {
    directory: PathBuf,
    /// The most bytes of all entries.
    limit: u64,
    smallest_source: usize,
    /// The instruction set and the compute type.
    variant: String,
    path: PathBuf,
    state: State,
}

enum State {
    /// The first tensor that comes from a file chooses the entry.
    Unopened,
    Reading(Arc<MmapRaw>, HashMap<Key, Record>),
    Writing(NamedTempFile, Vec<Record>),
    Closed,
}

/// A tensor's digest and its packing.
type Key = [u64; 2];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    key: Key,
    start: u64,
    len: u64,
    crc: u64,
}

impl WeightCache {
    /// The user's, unless it is turned off.
    pub(crate) fn of_user(variant: String) -> Result<Option<Self>> {
        let limit = match std::env::var(LIMIT_VARIABLE).unwrap_or_default().trim() {
            "" => DEFAULT_LIMIT,
            text => text.parse::<u64>().map(|it| it.saturating_mul(1_000_000)).map_err(|_| {
                Error::Request(format!("{LIMIT_VARIABLE} is {text:?}; give a number of megabytes"))
            })?,
        };
        let directory = cache_dir("weights").filter(|_| limit > 0);
        Ok(directory.map(|directory| Self::new(directory, limit, SMALLEST_SOURCE, variant)))
    }

    fn new(directory: PathBuf, limit: u64, smallest_source: usize, variant: String) -> Self {
        let (path, state) = (PathBuf::new(), State::Unopened);
        Self { directory, limit, smallest_source, variant, path, state }
    }

    /// The mapping and the aligned place that hold the `len` packed bytes of `tensor`.
    pub(crate) fn get(
        &mut self,
        packing: Packing,
        tensor: &Tensor,
        len: usize,
    ) -> Option<(Arc<MmapRaw>, usize)> {
        let (origin, digest) = tensor.identity()?;
        if matches!(self.state, State::Unopened) {
            self.state = self.open(origin).unwrap_or_else(give_up);
        }
        let State::Reading(map, records) = &self.state else { return None };
        let place = records.get(&[digest, packing as u64]).and_then(|record| {
            let start = usize::try_from(record.start).ok()?;
            let content = bytes(map, start..start.checked_add(len)?)?;
            let is_whole =
                record.len == len as u64 && record.crc == u64::from(crc32fast::hash(content));
            (is_whole && start.is_multiple_of(CACHE_LINE)).then_some(start)
        });
        if place.is_none() {
            _ = fs::remove_file(&self.path);
        }
        place.map(|start| (Arc::clone(map), start))
    }

    /// Takes the packed form of a tensor that [`get`](Self::get) did not have.
    pub(crate) fn put(&mut self, packing: Packing, tensor: &Tensor, packed: &[u8]) {
        let (State::Writing(file, records), Some((_, digest))) =
            (&mut self.state, tensor.identity())
        else {
            return;
        };
        let padded = |len: u64| len.next_multiple_of(CACHE_LINE as u64);
        let (start, len) =
            (records.last().map_or(0, |it| it.start + padded(it.len)), packed.len() as u64);
        records.push(Record {
            key: [digest, packing as u64],
            start,
            len,
            crc: crc32fast::hash(packed).into(),
        });
        let mut append = || {
            if start + len > self.limit || fs4::available_space(&self.directory)? < len + RESERVE {
                return Err(io::ErrorKind::StorageFull.into());
            }
            file.write_all(packed)?;
            file.write_all(&[0; CACHE_LINE][..(padded(len) - len) as usize])
        };
        if let Err(error) = append() {
            self.state = give_up(error);
        }
    }

    /// Completes any new entry, once the model has loaded.
    pub(crate) fn close(&mut self) {
        let State::Writing(mut file, records) = std::mem::replace(&mut self.state, State::Closed)
        else {
            return;
        };
        let publish = || {
            file.write_all(bytemuck::cast_slice(&records))?;
            file.write_all(&(records.len() as u64).to_ne_bytes())?;
            self.evict(self.limit.saturating_sub(file.as_file().metadata()?.len()))?;
            file.persist(&self.path).map(drop).map_err(io::Error::from)
        };
        _ = publish().map_err(give_up);
    }

    fn open(&mut self, Origin { digest, bytes }: Origin) -> io::Result<State> {
        if bytes < self.smallest_source {
            return Ok(State::Closed);
        }
        let (release, packing) = (env!("CARGO_PKG_VERSION"), &self.variant);
        let name = format!("{digest:016x}-{packing}-{release}-{VERSION}.{EXTENSION}");
        self.path = self.directory.join(name);
        if let Some(state) = self.read() {
            return Ok(state);
        }
        fs::create_dir_all(&self.directory)?;
        self.evict(self.limit)?;
        Ok(State::Writing(NamedTempFile::new_in(&self.directory)?, Vec::new()))
    }

    fn read(&self) -> Option<State> {
        let map = MmapOptions::new().map_raw_read_only(&File::open(&self.path).ok()?).ok()?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        let end = map.len().checked_sub(size_of::<u64>())?;
        let count: u64 = bytemuck::pod_read_unaligned(bytes(&map, end..map.len())?);
        let len = usize::try_from(count).ok()?.checked_mul(size_of::<Record>())?;
        let records = bytes(&map, end.checked_sub(len)?..end)?.chunks(size_of::<Record>());
        let records = records.map(bytemuck::pod_read_unaligned::<Record>);
        let records = records.map(|record| (record.key, record)).collect();
        // Its time says when it was last used.
        let file = File::options().write(true).open(&self.path);
        _ = file.and_then(|file| file.set_modified(SystemTime::now()));
        Some(State::Reading(map.into(), records))
    }

    /// Deletes abandoned files, and all but the entries that were used last and fit in `room`.
    fn evict(&self, mut room: u64) -> io::Result<()> {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let (entry, metadata) = entry.and_then(|it| Ok((it.path(), it.metadata()?))).ok()?;
            Some((metadata.modified().ok()?.elapsed().unwrap_or_default(), metadata.len(), entry))
        };
        let mut files = Vec::from_iter(fs::read_dir(&self.directory)?.filter_map(describe));
        files.sort();
        for (age, len, path) in files {
            let is_stale = if path.extension().is_some_and(|it| it == EXTENSION) {
                let fits = len <= room;
                room = room.saturating_sub(len);
                !fits
            } else {
                let name = path.file_name().unwrap_or_default().as_encoded_bytes();
                name.starts_with(b".tmp") && age > ABANDONED
            };
            if is_stale {
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

/// A cache that cannot be written only costs the next start some time.
fn give_up(error: io::Error) -> State {
    tracing::debug!("the packed weights are not cached: {error}");
    State::Closed
}

fn bytes(map: &MmapRaw, range: Range<usize>) -> Option<&[u8]> {
    // SAFETY: entries are replaced by renaming and never written in place, so the bytes stay.
    unsafe { std::slice::from_raw_parts(map.as_ptr(), map.len()) }.get(range)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use latimer_engine_core::formats::read_weights;

    use super::*;

    const MODEL: &str = "../tests/fixtures/stacks/bert-hf/model.safetensors";

    /// Loads every tensor of `model` with its floats as its packed form, and counts the misses.
    fn misses(cache: &Path, limit: u64, packing: &str, model: &Path) -> usize {
        let mut cache = WeightCache::new(cache.into(), limit, 0, packing.into());
        let mut count = 0;
        for (_, tensor) in read_weights(model).unwrap().iter() {
            let values = tensor.to_vec();
            let packed: &[u8] = bytemuck::cast_slice(&values);
            match cache.get(Packing::Int8, tensor, packed.len()) {
                Some((map, start)) => {
                    assert_eq!(bytes(&map, start..start + packed.len()), Some(packed))
                }
                None => {
                    cache.put(Packing::Int8, tensor, packed);
                    count += 1;
                }
            }
        }
        cache.close();
        count
    }

    fn entries(cache: &Path) -> Vec<PathBuf> {
        fs::read_dir(cache).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    #[test]
    fn an_entry_serves_only_its_own_packing_of_an_unchanged_file() {
        let (cache, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (cache, model) = (cache.path(), folder.path().join("model.safetensors"));
        let mut content = fs::read(MODEL).unwrap();
        fs::write(&model, &content).unwrap();
        let all = misses(cache, u64::MAX, "a", &model);
        assert!(all > 10);
        assert_eq!(
            ["a", "b", "a", "b"].map(|it| misses(cache, u64::MAX, it, &model)),
            [0, all, 0, 0]
        );

        // Another model with the same path, size and time.
        let time = fs::metadata(&model).unwrap().modified().unwrap();
        *content.last_mut().unwrap() ^= 0x80;
        fs::write(&model, &content).unwrap();
        File::options().write(true).open(&model).unwrap().set_modified(time).unwrap();
        assert_eq!(misses(cache, u64::MAX, "a", &model), all);
    }

    #[test]
    fn a_damaged_entry_gives_no_wrong_weight_and_is_made_again() {
        let cache = tempfile::tempdir().unwrap();
        let load = || misses(cache.path(), u64::MAX, "a", MODEL.as_ref());
        load();
        let path = &entries(cache.path())[0];
        let (whole, mut random) = (fs::read(path).unwrap(), fastrand::Rng::with_seed(1));
        for round in 0..60 {
            let mut content = whole.clone();
            match round % 3 {
                0 => content.truncate(random.usize(..whole.len())),
                1 => content[random.usize(..whole.len())] ^= 4,
                _ => content[whole.len() - random.usize(1..200)] ^= 4,
            }
            fs::remove_file(path).unwrap();
            fs::write(path, content).unwrap();
            assert_eq!([load(), load(), load()][2], 0);
        }
    }

    #[test]
    fn the_entry_that_was_used_longest_ago_makes_room_and_one_too_large_is_not_kept() {
        let cache = tempfile::tempdir().unwrap();
        let load = |limit, packing| misses(cache.path(), limit, packing, MODEL.as_ref());
        let all = load(100, "a");
        assert!(entries(cache.path()).is_empty());
        load(u64::MAX, "a");
        let limit = 2 * fs::metadata(&entries(cache.path())[0]).unwrap().len();
        load(limit, "b");
        for path in entries(cache.path()) {
            let file = File::options().write(true).open(path).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        assert_eq!(["a", "c", "a", "c"].map(|packing| load(limit, packing)), [0, all, 0, 0]);
        assert_eq!(entries(cache.path()).len(), 2);
    }
}
