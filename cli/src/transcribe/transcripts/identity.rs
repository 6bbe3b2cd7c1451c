//! Tells whether a recording is the one that a transcript was made from.
//!
//! Content decides, so a recording may be moved, and a card that is mounted at the same path each
//! day may hold a new one.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use blake3::Hasher;
use serde::{Deserialize, Serialize};

use super::Selection;
use crate::paths;

/// The most bytes at each end of a file that a recorder is taken to rewrite when it stops.
const MAX_EDGE: u64 = 4096;
const BLOCK_LEN: u64 = 64 << 10;

/// What is stored about a recording.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    /// Absolute, or `-` for standard input.
    pub path: String,
    /// Since 1970.
    modified: Option<Duration>,
    /// A pipe has none.
    pub content: Option<Fingerprint>,
    /// The audio track that was read, if there were several.
    track: Option<usize>,
    /// The channel that was read, if it was only one.
    channel: Option<usize>,
}

impl Identity {
    /// What was heard, wherever it lay.
    pub(super) fn sound(&self) -> (Option<&Fingerprint>, Option<usize>, Option<usize>) {
        (self.content.as_ref(), self.track, self.channel)
    }
}

/// BLAKE3 digests that cover a whole file, in parts that also recognise it after it has grown.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub bytes: u64,
    /// Where the zeros at the end start. A copy may be given its full length before its content.
    filled: u64,
    edges: String,
    middle: String,
}

/// A recording as it is now. It is read only if a question needs that.
pub(super) struct Recording {
    pub path: String,
    /// A pipe has none.
    file: Option<(PathBuf, Stamp)>,
    content: OnceCell<Option<Fingerprint>>,
    pub selection: Selection,
    track: OnceCell<Option<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    bytes: u64,
    modified: Option<Duration>,
}

impl Recording {
    /// Standard input has no `path`.
    pub(super) fn at(path: Option<&Path>, selection: Selection) -> Self {
        let file = path
            .filter(|path| paths::is_regular(path))
            .and_then(|path| Some((fs::canonicalize(path).ok()?, Stamp::of(path)?)));
        let path = file.as_ref().map(|(path, _)| path.as_path()).or(path);
        let path = path.map_or("-".into(), |path| path.to_string_lossy().into_owned());
        Self { path, file, content: OnceCell::new(), selection, track: OnceCell::new() }
    }

    pub(super) fn bytes(&self) -> Option<u64> {
        self.file.as_ref().map(|(_, stamp)| stamp.bytes)
    }

    /// Whether the file has been written to or removed since this was made.
    pub(super) fn has_changed(&self) -> bool {
        self.file.as_ref().is_some_and(|(path, stamp)| Stamp::of(path) != Some(*stamp))
    }

    pub(super) fn content(&self) -> Option<&Fingerprint> {
        self.content.get_or_init(|| self.read(Fingerprint::of)).as_ref()
    }

    pub(super) fn identity(&self) -> Identity {
        let modified = self.file.as_ref().and_then(|(_, stamp)| stamp.modified);
        let (content, track) = (self.content().cloned(), self.track());
        Identity {
            path: self.path.clone(),
            modified,
            content,
            track,
            channel: self.selection.channel,
        }
    }

    /// Whether its path or its time differs from that of `known`.
    pub(super) fn has_moved_from(&self, known: &Identity) -> bool {
        let modified = self.file.as_ref().and_then(|(_, stamp)| stamp.modified);
        self.path != known.path || modified != known.modified
    }

    /// Whether the same track and channel are read as for `known`.
    pub(super) fn has_selection_of(&self, known: &Identity) -> bool {
        self.selection.channel == known.channel
            && (known.track.is_none() || known.track == self.track())
    }

    /// Whether it has the content of `known`, wherever that was.
    pub(super) fn is(&self, known: &Identity) -> bool {
        let (Some((_, stamp)), Some(old)) = (&self.file, &known.content) else { return false };
        if stamp.bytes != old.bytes || !self.has_selection_of(known) {
            return false;
        }
        // An archive is resumed without reading it all. The edges are, since a recorder without
        // a clock gives each file the same time.
        let is_untouched = self.path == known.path
            && stamp.modified == known.modified
            && self.content.get().is_none()
            && self.read(|file| digest(file, &edges(old.filled))).as_ref() == Some(&old.edges);
        let content = || is_untouched.then(|| old.clone()).or_else(|| self.read(Fingerprint::of));
        self.content.get_or_init(content).as_ref() == Some(old)
    }

    /// Whether `known` was this file while it was still being copied or recorded.
    pub(super) fn continues(&self, known: &Identity) -> bool {
        let is_start = |old: &Fingerprint| {
            self.read(|file| digest(file, &[middle(old.filled)])).as_ref() == Some(&old.middle)
        };
        self.path == known.path
            && self.has_selection_of(known)
            && known.content.as_ref().is_some_and(is_start)
    }

    /// A file that cannot be opened has none, and fails when it is transcribed.
    fn track(&self) -> Option<usize> {
        let Selection { track, languages, .. } = &self.selection;
        *self.track.get_or_init(|| track.number_in(&self.file.as_ref()?.0, languages).ok()?)
    }

    fn read<T>(&self, read: impl FnOnce(&File) -> io::Result<T>) -> Option<T> {
        read(&File::open(&self.file.as_ref()?.0).ok()?).ok()
    }
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let about = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let modified = about.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Some(Self { bytes: about.len(), modified })
    }
}

impl Fingerprint {
    fn of(file: &File) -> io::Result<Self> {
        let bytes = file.metadata()?.len();
        let filled = filled_len(file, bytes)?;
        let (edges, middle) = (digest(file, &edges(filled))?, digest(file, &[middle(filled)])?);
        Ok(Self { bytes, filled, edges, middle })
    }
}

fn middle(filled: u64) -> Range<u64> {
    let edge = (filled / 16).min(MAX_EDGE);
    edge..filled - edge
}

fn edges(filled: u64) -> [Range<u64>; 2] {
    let middle = middle(filled);
    [0..middle.start, middle.end..filled]
}

fn digest(file: &File, ranges: &[Range<u64>]) -> io::Result<String> {
    let mut hasher = Hasher::new();
    for range in ranges {
        hasher.update_reader(part(file, range)?)?;
    }
    Ok(hasher.finalize().to_string())
}

fn filled_len(file: &File, mut end: u64) -> io::Result<u64> {
    while end > 0 {
        let (start, mut block) = (end.saturating_sub(BLOCK_LEN), Vec::new());
        part(file, &(start..end))?.read_to_end(&mut block)?;
        if let Some(last) = block.iter().rposition(|&byte| byte != 0) {
            return Ok(start + last as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}

fn part(mut file: &File, range: &Range<u64>) -> io::Result<impl Read> {
    file.seek(SeekFrom::Start(range.start))?;
    Ok(file.take(range.end - range.start))
}
