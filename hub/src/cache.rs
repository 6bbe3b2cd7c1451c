//! One repository's part of the cache, laid out as `huggingface_hub` does it.
//!
//! ```text
//! models--owner--name/refs/REVISION          the commit of a branch or a tag
//! models--owner--name/blobs/ETAG             a file's content
//! models--owner--name/snapshots/COMMIT/FILE  a link to a blob, or the content itself
//! models--owner--name/.no_exist/COMMIT/FILE  empty, if the commit has no such file
//! models--owner--name/trees/COMMIT.json      the commit's files, as `snapshot_download` lists them
//! models--owner--name/.latimer/COMMIT.json   the same, as Latimer does
//! .locks/models--owner--name/ETAG.lock       held while a blob is written
//! ```
//!
//! Every file appears by a rename or a link, so none is ever seen half written.
//!
//! `trees` is read and never written: once it is there, an offline `snapshot_download` refuses a
//! snapshot that lacks any file, even one that no model needs.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;
use std::path::{Path, PathBuf};

use crate::ErrorKind;
use crate::listing::Listing;
use crate::names::{Name, RepoId};
use crate::selection::SETTINGS;
use crate::settings::Settings;

const OWN_LISTINGS: &str = ".latimer";
const PYTHONS_LISTINGS: &str = "trees";

pub(crate) struct Cache {
    repo: PathBuf,
    locks: PathBuf,
    symlinks: bool,
}

/// The right to write one blob, until this is dropped.
pub(crate) struct Claim {
    /// Where to gather the content. It may hold the start of it, from an interrupted download.
    pub(crate) partial: PathBuf,
    _lock: File,
}

impl Cache {
    pub(crate) fn new(settings: &Settings, repo: RepoId<'_>) -> Self {
        Self {
            repo: settings.cache.join(repo.folder_name()),
            locks: settings.cache.join(".locks").join(repo.folder_name()),
            symlinks: settings.symlinks,
        }
    }

    /// A commit stands for itself, and has no ref.
    pub(crate) fn commit_of(&self, revision: &Name) -> Option<Name> {
        if revision.is_hash() {
            return Some(revision.clone());
        }
        Name::new(fs::read_to_string(self.ref_file(revision)).ok()?.trim())
    }

    pub(crate) fn set_ref(&self, revision: &Name, commit: &Name) -> Result<(), ErrorKind> {
        if revision == commit {
            return Ok(());
        }
        self.write_note(&self.ref_file(revision), commit.as_str())
    }

    pub(crate) fn snapshot(&self, commit: &Name) -> PathBuf {
        self.repo.join("snapshots").join(commit.as_str())
    }

    pub(crate) fn is_known_to_lack(&self, commit: &Name, file: &str) -> bool {
        self.lack(commit, file).exists()
    }

    pub(crate) fn listing(&self, commit: &Name) -> Option<Listing> {
        let read = |folder| Listing::read(&self.listing_file(folder, commit));
        read(OWN_LISTINGS).or_else(|| read(PYTHONS_LISTINGS))
    }

    /// Records what `commit` has and lacks. A cache that is read-only merely has to ask again.
    pub(crate) fn note_listing(&self, commit: &Name, listing: &Listing) {
        let _ = self.write_note(&self.listing_file(OWN_LISTINGS, commit), &listing.to_json());
        for file in SETTINGS {
            if !listing.has(file) && !self.is_known_to_lack(commit, file) {
                let _ = self.write_note(&self.lack(commit, file), "");
            }
        }
    }

    pub(crate) fn blob(&self, etag: &Name) -> PathBuf {
        self.repo.join("blobs").join(etag.as_str())
    }

    /// Waits until no other thread or process is writing the blob.
    pub(crate) fn claim(&self, etag: &Name) -> Result<Claim, ErrorKind> {
        let path = self.locks.join(format!("{etag}.lock"));
        create_parent(&self.blob(etag))?;
        create_parent(&path)?;
        // A lock file that another user made may be readable only, which is enough to lock it.
        let lock = File::create(&path).or_else(|error| File::open(&path).map_err(|_| error));
        let lock = lock.map_err(ErrorKind::cache(&path))?;
        let locked = match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                tracing::warn!("waiting for another download into {}", self.repo.display());
                lock.lock()
            }
            outcome => outcome.map_err(io::Error::from),
        };
        let partial = match locked {
            // Plain `ETAG.incomplete` is another program's, which may not fill it from the start.
            Ok(()) => self.blob(etag).with_added_extension("latimer.incomplete"),
            // Some network file systems have no locks. Each writer then works alone.
            Err(_) => self.draft(),
        };
        Ok(Claim { partial, _lock: lock })
    }

    /// Makes a claim's finished content the file `target` of a snapshot.
    pub(crate) fn store(&self, claim: &Claim, etag: &Name, target: &Path) -> Result<(), ErrorKind> {
        let blob = self.blob(etag);
        fs::rename(&claim.partial, &blob).map_err(ErrorKind::cache(&blob))?;
        // No other snapshot can be linked to a new blob, so without links it can simply move.
        self.link(etag, target).or_else(|_| self.publish(target, |draft| fs::rename(&blob, draft)))
    }

    /// Makes a blob that is there already the file `target` of a snapshot.
    pub(crate) fn reuse(&self, etag: &Name, target: &Path) -> Result<(), ErrorKind> {
        self.link(etag, target)
            .or_else(|_| self.publish(target, |draft| fs::copy(self.blob(etag), draft).map(drop)))
    }

    fn link(&self, etag: &Name, target: &Path) -> Result<(), ErrorKind> {
        let depth = target.ancestors().skip(1).take_while(|&folder| folder != self.repo).count();
        let blob =
            PathBuf::from_iter(std::iter::repeat_n("..", depth).chain(["blobs", etag.as_str()]));
        self.publish(target, |draft| match self.symlinks {
            true => symlink(blob, draft),
            false => Err(io::ErrorKind::Unsupported.into()),
        })
    }

    /// Writes a few bytes that other processes may be reading or writing at the same time.
    fn write_note(&self, path: &Path, text: &str) -> Result<(), ErrorKind> {
        let overwrite = || {
            let mut file = File::options().write(true).open(path)?;
            file.write_all(text.as_bytes())?;
            file.set_len(text.len() as u64)
        };
        match self.publish(path, |draft| fs::write(draft, text)) {
            // Windows may refuse to replace a file that is open, and still let it be written.
            Err(error) if cfg!(windows) => overwrite().map_err(|_| error),
            outcome => outcome,
        }
    }

    /// Lets `make` create a file under another name, then puts it at `path` in one step.
    fn publish(
        &self,
        path: &Path,
        make: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<(), ErrorKind> {
        let draft = self.draft();
        create_parent(&draft)?;
        create_parent(path)?;
        let outcome = make(&draft).and_then(|()| fs::rename(&draft, path));
        if outcome.is_err() {
            // Nothing would ever use it or remove it.
            let _ = fs::remove_file(&draft);
        }
        outcome.map_err(ErrorKind::cache(path))
    }

    fn draft(&self) -> PathBuf {
        let unique = RandomState::new().hash_one(());
        self.repo.join("blobs").join(format!("{unique:016x}.incomplete"))
    }

    fn lack(&self, commit: &Name, file: &str) -> PathBuf {
        self.repo.join(".no_exist").join(commit.as_str()).join(file)
    }

    fn listing_file(&self, folder: &str, commit: &Name) -> PathBuf {
        self.repo.join(folder).join(format!("{commit}.json"))
    }

    fn ref_file(&self, revision: &Name) -> PathBuf {
        self.repo.join("refs").join(revision.as_str())
    }
}

fn create_parent(path: &Path) -> Result<(), ErrorKind> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(ErrorKind::cache(folder))
}
