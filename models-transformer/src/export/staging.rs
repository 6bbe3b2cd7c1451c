//! A directory that is filled under a temporary name, and takes its own only once it is complete.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use latimer_engine_core::{Error, Result};
use serde::Serialize;
use tempfile::TempDir;

/// Fails unless `output` is absent or an empty directory.
pub fn check_output(output: &Path) -> Result<()> {
    match fs::read_dir(output).map(|mut entries| entries.next()) {
        Ok(Some(_)) => {
            Err(Error::model(output, "this directory is not empty; name a new one, or empty it"))
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::model(output, error)),
        _ => Ok(()),
    }
}

/// Dropping it unfinished removes what has been written.
pub(super) struct Staging {
    temporary: TempDir,
    destination: PathBuf,
}

impl Staging {
    /// Starts a directory next to `output`, so that renaming it copies nothing.
    pub(super) fn beside(output: &Path) -> Result<Self> {
        check_output(output)?;
        let start = || -> io::Result<Self> {
            let destination = if output.exists() {
                fs::canonicalize(output)
            } else {
                std::path::absolute(output)
            }?;
            let parent = destination.parent().unwrap_or(&destination);
            fs::create_dir_all(parent)?;
            let temporary = TempDir::with_prefix_in(".latimer-partial-", parent)?;
            if let Ok(replaced) = fs::metadata(&destination) {
                // Some file systems have no modes.
                let _ = fs::set_permissions(temporary.path(), replaced.permissions());
            }
            Ok(Self { temporary, destination })
        };
        start().map_err(|error| Error::model(output, error))
    }

    /// Where the file called `name` is to be written.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.temporary.path().join(name)
    }

    pub(super) fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let text = serde_json::to_string_pretty(value);
        let text = text.map_err(|error| Error::model(&self.destination.join(name), error))?;
        self.write(name, (text + "\n").as_bytes())
    }

    /// Copies the files in `directory` whose names are `wanted`.
    pub(super) fn copy(&self, directory: &Path, wanted: impl Fn(&str) -> bool) -> Result<()> {
        let unreadable = |error| Error::model(directory, error);
        for entry in fs::read_dir(directory).map_err(unreadable)? {
            let path = entry.map_err(unreadable)?.path();
            let name = path.file_name().and_then(|name| name.to_str());
            if let Some(name) = name.filter(|name| wanted(name) && path.is_file()) {
                self.write(name, File::open(&path).map_err(|error| Error::model(&path, error))?)?;
            }
        }
        Ok(())
    }

    /// Copies the files of `directory` into a folder of the same name.
    pub(super) fn copy_folder(&self, directory: &Path, folder: &str) -> Result<()> {
        let (from, to) = (directory.join(folder), self.path(folder));
        let copy = || {
            fs::create_dir(&to)?;
            let files = fs::read_dir(&from)?.flatten().filter(|entry| entry.path().is_file());
            files
                .into_iter()
                .try_for_each(|file| fs::copy(file.path(), to.join(file.file_name())).map(drop))
        };
        copy().map_err(|error: io::Error| Error::model(&from, error))
    }

    pub(super) fn finish(mut self) -> Result<()> {
        // Windows renames nothing over a directory. If one stays, the renaming says why.
        let _ = fs::remove_dir(&self.destination);
        fs::rename(self.temporary.path(), &self.destination)
            .map_err(|error| Error::model(&self.destination, error))?;
        self.temporary.disable_cleanup(true);
        Ok(())
    }

    fn write(&self, name: &str, mut content: impl Read) -> Result<()> {
        let written = File::create(self.path(name)).and_then(|mut file| {
            io::copy(&mut content, &mut file)?;
            file.sync_all()
        });
        written.map_err(|error| Error::model(&self.destination.join(name), error))
    }
}
