//! A snapshot that is in the cache, and what it may be short of. Nothing here makes a request.

use std::path::PathBuf;

use crate::cache::Cache;
use crate::listing::Listing;
use crate::names::{ModelId, Name};
use crate::{Requirements, selection, truncation};

/// A snapshot with a configuration, a tokenizer and weights.
pub(crate) struct Cached {
    pub(crate) commit: Name,
    pub(crate) directory: PathBuf,
    /// The model's files that it has, less any shards.
    pub(crate) files: Vec<Name>,
    shards: Vec<Name>,
}

/// Why a snapshot may not be whole, from the most serious.
pub(crate) enum Gap {
    /// It must not be used, for the stated reason.
    Fault(String),
    /// It lacks this required file, and only the hub can say whether the model has one.
    Unknown(String),
    /// It can be used, but the hub is worth asking.
    Doubt,
}

impl Cached {
    pub(crate) fn find(cache: &Cache, id: &ModelId<'_>) -> Option<Self> {
        let commit = cache.commit_of(&id.revision)?;
        let directory = cache.snapshot(&commit);
        let has = |name: &str| directory.join(name).is_file();
        let files = selection::model_files(has).ok()?;
        let shards = Vec::from_iter(selection::shards(&files, &directory).ok()?);
        let has_shards = shards.iter().all(|shard| has(shard.as_str()));
        has_shards.then_some(Self { commit, directory, files, shards })
    }

    /// `listing` is that of its commit, if it is known.
    pub(crate) fn gap(
        &self,
        cache: &Cache,
        id: &ModelId<'_>,
        listing: Option<&Listing>,
        requirements: Requirements<'_>,
    ) -> Option<Gap> {
        let path = |file: &str| self.directory.join(file);
        let size = |file: &str| listing?.size(file);
        let held = || self.files.iter().chain(&self.shards).map(Name::as_str);
        let is_cut = |file: &&str| size(file).is_some_and(|n| truncation::is_cut(&path(file), n));
        if let Some(file) = held().find(is_cut) {
            return Some(Gap::Fault(format!("the cached {file} is cut short")));
        }

        let exists = |file: &str| match listing {
            Some(listing) => Some(listing.has(file)),
            None if cache.is_known_to_lack(&self.commit, file) => Some(false),
            None => selection::is_certain(id.repo, file, &self.directory).then_some(true),
        };
        let absent = || requirements.files.iter().copied().filter(|file| !path(file).is_file());
        if let Some(file) = absent().find(|file| exists(file) == Some(true)) {
            return Some(Gap::Fault(format!("the cached copy lacks {file}")));
        }
        if let Some(file) = absent().find(|file| exists(file).is_none()) {
            return Some(Gap::Unknown(file.to_owned()));
        }

        let wanted = listing.and_then(|listing| selection::completing(listing, &self.files).ok());
        let seems_cut = |file: &str| {
            size(file).is_none()
                && listing.is_none_or(|listing| listing.has(file))
                && truncation::seems_cut(&path(file))
        };
        let is_doubtful = requirements.suspect.is_some()
            || wanted.iter().flatten().any(|file| !path(file.as_str()).is_file())
            || held().any(seems_cut);
        is_doubtful.then_some(Gap::Doubt)
    }
}
