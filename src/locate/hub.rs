//! Imports a model from the hub's cache, once that has every file that affects its results.

use std::iter;

use latimer_engine_core::Error as EngineError;
use latimer_hub::{Overrides, Progress, Requirements};

use super::Located;
use crate::{Download, Error, ErrorKind, LoadOptions, Result, device};

pub(super) fn is_cached(ids: &[String], options: &LoadOptions) -> bool {
    cached_copies(ids, options).next().is_some()
}

/// Takes any of `ids` from any cache that has it, and downloads the first only if none does.
pub(super) fn import(ids: &[String], options: &LoadOptions) -> Result<Located> {
    let main = caches(options).next().expect("there is always one");
    let mut main_failure = None;
    for (id, cache) in cached_copies(ids, options) {
        match import_from(id, cache, options) {
            // A partial copy that cannot be completed gives way to the next.
            Err(error) if error.kind() == ErrorKind::Download => {
                if id == ids[0] && cache.cache == main.cache {
                    main_failure = Some(error);
                }
            }
            outcome => return outcome,
        }
    }
    main_failure.map_or_else(|| import_from(&ids[0], main, options), Err)
}

/// The cache that downloads go to, and then the others.
fn caches(options: &LoadOptions) -> impl Iterator<Item = Overrides<'_>> {
    let others = options.search_dirs.iter().map(|directory| Some(directory.as_path()));
    let all = iter::once(options.cache_dir.as_deref()).chain(others);
    all.map(|cache| Overrides { cache, offline: options.is_offline() })
}

fn cached_copies<'a>(
    ids: &'a [String],
    options: &'a LoadOptions,
) -> impl Iterator<Item = (&'a str, Overrides<'a>)> {
    let all = ids.iter().flat_map(|id| caches(options).map(move |cache| (id.as_str(), cache)));
    all.filter(|&(id, cache)| latimer_hub::find_cached(id, cache).is_some())
}

/// A cached copy is imported first, since that shows which files it needs, or which is damaged.
fn import_from(id: &str, cache: Overrides<'_>, options: &LoadOptions) -> Result<Located> {
    let cached = latimer_hub::find_cached(id, cache).map(|path| Located::import(&path));
    let requirements = match &cached {
        Some(Ok(model)) => Requirements { files: &model.imported.required_files, suspect: None },
        Some(Err(EngineError::Model { path, .. })) => {
            Requirements { files: &[], suspect: Some(path) }
        }
        _ => Requirements::default(),
    };
    if cached.is_none() && !options.is_offline() {
        check_device(options)?;
    }

    let directory = latimer_hub::cache_directory(cache).unwrap_or_default();
    let mut report = |Progress { file, done, total, .. }: Progress<'_>| {
        if let Some(listener) = &options.on_download {
            listener.0(Download { model: id, cache: &directory, file, done, total });
        }
    };
    let snapshot = latimer_hub::fetch_with(id, cache, requirements, &mut report)
        .map_err(|error| Error::new(ErrorKind::Download, error))?;
    if let Some(warning) = &snapshot.warning {
        tracing::warn!("{warning}");
    }
    match cached {
        Some(Ok(model)) if !snapshot.has_changed && model.path == snapshot.directory => Ok(model),
        // Another process may have repaired the copy, so an earlier failure is not final.
        _ => Located::import(&snapshot.directory).map_err(Error::from),
    }
}

/// A device that is absent, or lacks the compute type, is reported before a download and not after.
fn check_device(options: &LoadOptions) -> Result<()> {
    if options.may_fall_back() && !options.needs_cpu() {
        return Ok(());
    }
    device::open(options, None, |_, _| Ok(()))
}
