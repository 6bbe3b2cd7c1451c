//! Where results go: standard output, or a file that takes its name only when it is complete.

mod partial;

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use same_file::Handle;

use self::partial::Partial;
use crate::{paths, terminal};

/// A longer chain of symbolic links is a loop.
const MAX_LINKS: usize = 40;

pub(crate) enum Output {
    Stdout,
    /// A pipe or a device, which cannot be replaced.
    Stream(File, PathBuf),
    File(Replacement),
}

pub(crate) struct Replacement {
    partial: Partial,
    /// The name that it is to take.
    target: PathBuf,
    inputs: Inputs,
    has_warned: bool,
}

/// What a command reads. `None` is standard input, which the shell may have opened on a file.
struct Inputs(Vec<Option<PathBuf>>);

impl Output {
    /// Writes to `path`, or to standard output if that is `-` or absent. Neither may be one of `inputs`,
    /// among which `None` is standard input.
    pub(crate) fn open(path: Option<&Path>, inputs: &[Option<&Path>]) -> Result<Self> {
        Self::start(path, inputs, false)
    }

    /// Like [`Self::open`], but the file may be an input. It then replaces that input only if there
    /// was no [warning](Self::warn).
    pub(crate) fn in_place(path: Option<&Path>, inputs: &[Option<&Path>]) -> Result<Self> {
        Self::start(path, inputs, true)
    }

    /// Checks that `path` is not a directory, and that its parent exists. Nothing is opened.
    pub(crate) fn check(path: Option<&Path>) -> Result<()> {
        let Some(path) = path.filter(|path| !paths::is_windows_device(path)) else { return Ok(()) };
        ensure!(!path.is_dir(), "cannot write {}: it is a directory", path.display());
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let found = folder.map(fs::metadata).transpose();
        found.map(drop).with_context(|| format!("cannot write {}", path.display()))
    }

    fn start(path: Option<&Path>, inputs: &[Option<&Path>], in_place: bool) -> Result<Self> {
        let inputs = Inputs(inputs.iter().map(|input| input.map(Path::to_owned)).collect());
        let Some(path) = path.filter(|path| path.as_os_str() != "-") else {
            ensure!(
                !Handle::stdout().is_ok_and(|stdout| inputs.have(&stdout)),
                "standard output goes to the file that is being read; name another"
            );
            return Ok(Self::Stdout);
        };
        Self::check(Some(path))?;
        let target = replaceable(path);
        ensure!(
            in_place && target.is_some() || !inputs.include(path),
            "{} is an input, and writing to it would erase it",
            path.display()
        );
        let output = match target {
            Some(target) => Partial::beside(&target).map(|partial| {
                Self::File(Replacement { partial, target, inputs, has_warned: false })
            }),
            // Appending keeps what is in a file that the shell opened, as with `/dev/stdout >> log`.
            None => (File::options().write(true).append(cfg!(unix)).open(path))
                .map(|file| Self::Stream(file, path.to_owned())),
        };
        output.with_context(|| format!("cannot write {}", path.display()))
    }

    /// Nothing is held back, so that a reader has each result at once.
    pub(crate) fn write(&mut self, text: &str) -> Result<()> {
        let (mut file, path) = match &*self {
            Self::Stdout => {
                return terminal::without_bars(|| {
                    io::stdout().write_all(text.as_bytes())?;
                    io::stdout().flush()
                })
                .context("cannot write to standard output");
            }
            Self::Stream(file, path) => (file, path),
            Self::File(Replacement { partial, .. }) => (&partial.file, &partial.path),
        };
        file.write_all(text.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Warns that the results lack some of what the input holds.
    pub(crate) fn warn(&mut self, message: impl Display) {
        terminal::warn(message);
        if let Self::File(file) = self {
            file.has_warned = true;
        }
    }

    /// Gives a file another name than the one that it was opened for.
    pub(crate) fn redirect(&mut self, path: &Path) {
        if let (Self::File(file), Some(target)) = (self, replaceable(path)) {
            file.target = target;
        }
    }

    pub(crate) fn finish(self) -> Result<()> {
        let Self::File(Replacement { partial, target, inputs, has_warned }) = self else {
            return Ok(());
        };
        let (from, to) = (partial.path.display().to_string(), target.display());
        if has_warned && inputs.include(&target) {
            bail!("{to} is kept, since the results lack some of its text; they are in {from}");
        }
        partial
            .finish(&target, |leftover| inputs.include(leftover))
            .with_context(|| format!("cannot rename {from} to {to}"))
    }
}

impl Inputs {
    fn include(&self, path: &Path) -> bool {
        paths::is_regular(path) && Handle::from_path(path).is_ok_and(|file| self.have(&file))
    }

    fn have(&self, file: &Handle) -> bool {
        let open = |input: &Option<PathBuf>| match input {
            None => Handle::stdin().ok(),
            Some(path) => paths::is_regular(path).then(|| Handle::from_path(path).ok()).flatten(),
        };
        file.as_file().metadata().is_ok_and(|about| about.is_file())
            && self.0.iter().filter_map(open).any(|input| input == *file)
    }
}

/// The regular file that `path` names or would create, at the end of any symbolic links. A pipe, a
/// device or an open descriptor such as `/dev/stdout` has none.
fn replaceable(path: &Path) -> Option<PathBuf> {
    let is_descriptor = |path: PathBuf| path.starts_with("/dev/fd") || path.starts_with("/proc");
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        if paths::is_windows_device(&path) || std::path::absolute(&path).is_ok_and(is_descriptor) {
            return None;
        }
        match fs::read_link(&path) {
            Ok(next) => path = path.parent()?.join(next),
            Err(_) => return (path.is_file() || !path.exists()).then_some(path),
        }
    }
    None
}
