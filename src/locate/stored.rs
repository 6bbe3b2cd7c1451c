//! The models that have been downloaded.

use std::path::PathBuf;

use latimer_hub::{Overrides, StoredModel};

use crate::{Error, ErrorKind, LoadOptions, Result};

/// The cache that downloads go to. Other programs share it.
#[derive(Clone, Debug)]
pub struct ModelCache {
    directory: PathBuf,
}

impl ModelCache {
    /// The one that `options` name, or else Hugging Face's.
    pub fn of(options: &LoadOptions) -> Result<Self> {
        let overrides = Overrides { cache: options.cache_dir.as_deref(), offline: true };
        let directory = latimer_hub::cache_directory(overrides);
        Ok(Self { directory: directory.map_err(|error| Error::new(ErrorKind::Download, error))? })
    }

    /// Its folder.
    pub fn directory(&self) -> &std::path::Path {
        &self.directory
    }

    /// Its models, in order of id.
    pub fn list(&self) -> Result<Vec<StoredModel>> {
        latimer_hub::list(self.overrides()).map_err(|error| Error::new(ErrorKind::Download, error))
    }

    /// Deletes the model with this hub id or short name, in all its revisions.
    pub fn remove(&self, name: &str) -> Result<StoredModel> {
        latimer_hub::remove(super::full_name(name), self.overrides())
            .map_err(|error| Error::new(ErrorKind::Model, format!("cannot remove {name}: {error}")))
    }

    fn overrides(&self) -> Overrides<'_> {
        Overrides { cache: Some(&self.directory), offline: true }
    }
}
