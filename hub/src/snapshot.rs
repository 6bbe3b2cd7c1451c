//! Finds a whole snapshot of a model in the cache, or completes one from the hub.

use std::path::PathBuf;

use crate::cache::Cache;
use crate::cached::{Cached, Gap};
use crate::client::{Client, Revision};
use crate::digest::Hash;
use crate::download::{Progress, download};
use crate::names::{ModelId, Name};
use crate::retry::Pace;
use crate::settings::Settings;
use crate::{ErrorKind, Requirements, selection, truncation};

/// A model in the cache.
#[derive(Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// The folder that holds its files.
    pub directory: PathBuf,
    /// Whether this fetch has added or replaced any.
    pub has_changed: bool,
    /// Names a required file that the folder lacks, if the hub could not say whether the model has it.
    pub warning: Option<String>,
}

struct Fetch<'a> {
    settings: &'a Settings,
    id: ModelId<'a>,
    cache: Cache,
    requirements: Requirements<'a>,
    progress: &'a mut dyn FnMut(Progress<'_>),
    has_changed: bool,
}

pub(crate) fn fetch(
    settings: &Settings,
    model: &str,
    requirements: Requirements<'_>,
    progress: &mut dyn FnMut(Progress<'_>),
) -> Result<Snapshot, ErrorKind> {
    let id = ModelId::parse(model)?;
    let cache = Cache::new(settings, id.repo);
    Fetch { settings, id, cache, requirements, progress, has_changed: false }.run()
}

impl<'a> Fetch<'a> {
    fn run(mut self) -> Result<Snapshot, ErrorKind> {
        let (cached, pace) = match self.inspect(None) {
            Some((cached, None)) => return Ok(self.snapshot(cached.directory, None)),
            Some((cached, Some(Gap::Fault(_)))) => (Some(cached), Pace::Patient),
            Some((cached, Some(_))) => (Some(cached), Pace::Hurried),
            None => (None, Pace::Patient),
        };
        let mut revision = None;
        let outcome = self.connect().and_then(|client| {
            let revision = revision.insert(self.choose(&client, cached.as_ref(), pace)?);
            self.complete(&client, revision, cached.as_ref())
        });
        match outcome {
            Ok(directory) => Ok(self.snapshot(directory, None)),
            Err(cause) => self.fall_back(cause, revision.as_ref()),
        }
    }

    /// `revision` is what the hub has just said, which a read-only cache cannot have recorded.
    fn inspect(&self, revision: Option<&Revision>) -> Option<(Cached, Option<Gap>)> {
        let cached = Cached::find(&self.cache, &self.id)?;
        let recorded = self.cache.listing(&cached.commit);
        let told = revision.filter(|revision| revision.commit == cached.commit);
        let listing = told.map(|revision| &revision.listing).or(recorded.as_ref());
        let gap = cached.gap(&self.cache, &self.id, listing, self.requirements);
        Some((cached, gap))
    }

    fn connect(&self) -> Result<Client<'a>, ErrorKind> {
        match self.settings.offline {
            true => Err(ErrorKind::Offline(self.settings.cache.clone())),
            false => Client::new(self.settings, self.id.repo),
        }
    }

    /// A cached model stays at its commit while the hub has that, so that its results do not change.
    fn choose(
        &self,
        client: &Client<'_>,
        cached: Option<&Cached>,
        pace: Pace,
    ) -> Result<Revision, ErrorKind> {
        let latest = client.revision(&self.id.revision, pace)?;
        match cached.filter(|cached| cached.commit != latest.commit) {
            None => Ok(latest),
            Some(cached) => match client.revision(&cached.commit, pace) {
                Err(ErrorKind::NotFound) => Ok(latest),
                outcome => outcome,
            },
        }
    }

    fn complete(
        &mut self,
        client: &Client<'_>,
        revision: &mut Revision,
        cached: Option<&Cached>,
    ) -> Result<PathBuf, ErrorKind> {
        let cached = cached.filter(|cached| cached.commit == revision.commit);
        let held = cached.map_or(&[][..], |cached| &cached.files);
        let files = selection::completing(&revision.listing, held)?;
        if let Some(earlier) = self.cache.listing(&revision.commit) {
            revision.listing.keep_sizes_of(&earlier);
        }
        self.cache.note_listing(&revision.commit, &revision.listing);

        let directory = self.cache.snapshot(&revision.commit);
        for file in &files {
            self.ensure(client, revision, file)?;
        }
        for shard in selection::shards(&files, &directory)? {
            self.ensure(client, revision, &shard)?;
        }
        if cached.is_none() {
            self.has_changed = true;
            self.cache.set_ref(&self.id.revision, &revision.commit)?;
        }
        Ok(directory)
    }

    /// Downloads `file`, unless the snapshot has a sound copy.
    fn ensure(
        &mut self,
        client: &Client<'_>,
        Revision { commit, listing }: &mut Revision,
        file: &Name,
    ) -> Result<(), ErrorKind> {
        let path = self.cache.snapshot(commit).join(file.as_str());
        let (size, is_suspect) =
            (listing.size(file.as_str()), self.requirements.suspect == Some(&path));
        let is_whole = |size| path.is_file() && !truncation::is_cut(&path, size);
        if size.is_some_and(is_whole) && !is_suspect {
            return Ok(());
        }
        if !listing.has(file.as_str()) {
            return Err(ErrorKind::Lacks(file.to_string()));
        }
        let remote = client.describe(commit, file)?;
        listing.set_size(file.as_str(), remote.size);
        // Other programs check no hash, and damage to weights would not show.
        let needs_hash = is_suspect || Hash::of(&remote.etag) == Some(Hash::Lfs);
        if !is_whole(remote.size) || needs_hash && !remote.is_at(&path)? {
            self.has_changed = true;
            download(client, &self.cache, &remote, &path, self.progress)?;
        }
        self.cache.note_listing(commit, listing);
        Ok(())
    }

    /// Makes do with the cache after the hub has failed for this `cause`.
    fn fall_back(
        &self,
        cause: ErrorKind,
        revision: Option<&Revision>,
    ) -> Result<Snapshot, ErrorKind> {
        let Some((cached, gap)) = self.inspect(revision) else { return Err(cause) };
        let warning = match gap {
            Some(Gap::Fault(fault)) => return Err(ErrorKind::Partial(fault, Box::new(cause))),
            Some(Gap::Unknown(file)) => Some(format!(
                "the cached copy of {} has no {file}, and the hub could not be asked whether the \
                 model has one; if it does, results will differ until it is loaded online once",
                self.id.repo
            )),
            Some(Gap::Doubt) | None => None,
        };
        tracing::info!("using the cached copy of {}: {cause}", self.id.repo);
        Ok(self.snapshot(cached.directory, warning))
    }

    fn snapshot(&self, directory: PathBuf, warning: Option<String>) -> Snapshot {
        Snapshot { directory, has_changed: self.has_changed, warning }
    }
}
