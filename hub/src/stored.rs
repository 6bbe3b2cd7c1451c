//! The repositories in a cache, whoever downloaded them.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::ErrorKind;
use crate::cache::Cache;
use crate::cached::Cached;
use crate::names::ModelId;
use crate::settings::Settings;

/// A model's repository in the cache, with all its revisions.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredModel {
    /// Its id on the hub.
    pub id: String,
    /// Its folder.
    pub directory: PathBuf,
    /// The size of its files, with any unfinished downloads.
    pub bytes: u64,
    /// Whether its main branch has a configuration, a tokenizer and weights in a format that can be read.
    pub has_model: bool,
}

pub(crate) fn list(settings: &Settings) -> Result<Vec<StoredModel>, ErrorKind> {
    let entries = match fs::read_dir(&settings.cache) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(ErrorKind::cache(&settings.cache))?,
    };
    let ids = entries.filter_map(|entry| {
        Some(entry.ok()?.file_name().to_str()?.strip_prefix("models--")?.replace("--", "/"))
    });
    let mut all = Vec::from_iter(ids.filter_map(|id| find(settings, &id).ok()));
    all.sort_by_key(|model| model.id.to_lowercase());
    Ok(all)
}

/// A download into it is an obstacle, since that would fail or leave half a model.
pub(crate) fn remove(settings: &Settings, id: &str) -> Result<StoredModel, ErrorKind> {
    let model = find(settings, id)?;
    let locks = settings.cache.join(".locks").join(model.directory.file_name().unwrap_or_default());
    let locks = fs::read_dir(locks)
        .into_iter()
        .flatten()
        .filter_map(|entry| File::open(entry.ok()?.path()).ok());
    let locks = Vec::from_iter(locks);
    if locks.iter().any(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock))) {
        return Err(ErrorKind::Downloading);
    }
    // This follows no link, so what a snapshot points to elsewhere stays.
    fs::remove_dir_all(&model.directory).map_err(ErrorKind::cache(&model.directory))?;
    Ok(model)
}

fn find(settings: &Settings, text: &str) -> Result<StoredModel, ErrorKind> {
    if text.contains('@') {
        return Err(ErrorKind::OneRevision);
    }
    let id = ModelId::parse(text)?;
    let directory = settings.cache.join(id.repo.folder_name());
    if !directory.is_dir() {
        return Err(ErrorKind::NotStored(settings.cache.clone()));
    }
    let has_model = Cached::find(&Cache::new(settings, id.repo), &id).is_some();
    Ok(StoredModel { id: text.into(), bytes: size(&directory), directory, has_model })
}

/// Links count for nothing, and neither does what cannot be read.
fn size(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let sizes = entries.map(|entry| match entry.metadata() {
        Ok(about) if about.is_dir() => size(&entry.path()),
        Ok(about) if about.is_file() => about.len(),
        _ => 0,
    });
    sizes.sum()
}
