//! Finds a complete snapshot of a model in the cache, or completes one from the hub.

use std::path::{Path, PathBuf};

use crate::cache::Cache;
use crate::client::Client;
use crate::download::{Progress, download};
use crate::names::{Name, RepoId};
use crate::selection::MODULES;
use crate::settings::Settings;
use crate::{ErrorKind, selection};

pub(crate) fn fetch(
    settings: &Settings,
    repo_id: &str,
    modules: bool,
    progress: &mut dyn FnMut(Progress<'_>),
) -> Result<PathBuf, ErrorKind> {
    let repo = RepoId::new(repo_id)?;
    let cache = Cache::new(settings, repo);
    let is_settled = |path: &Path| {
        !modules
            || settings.offline
            || path.join(MODULES).is_file()
            || cache.is_known_to_lack(path, MODULES)
    };
    if let Some(snapshot) =
        cache.main_snapshot().filter(|path| is_complete(path) && is_settled(path))
    {
        return Ok(snapshot);
    }
    if settings.offline {
        return Err(ErrorKind::Offline(settings.cache.clone()));
    }

    let client = Client::new(settings, repo)?;
    let main = client.main_revision()?;
    let snapshot = cache.snapshot(&main.commit);
    let mut ensure = |file: &Name| match snapshot.join(file.as_str()).is_file() {
        true => Ok(()),
        false if main.has(file.as_str()) => download(&client, &cache, &main.commit, file, progress),
        false => Err(ErrorKind::Lacks(file.to_string())),
    };
    let files = selection::model_files(|name| main.has(name))?;
    files.iter().try_for_each(&mut ensure)?;
    selection::shards(&files, &snapshot)?.iter().try_for_each(ensure)?;
    if modules && !main.has(MODULES) {
        cache.note_lack(&snapshot, MODULES)?;
    }
    cache.set_main(&main.commit)?;
    Ok(snapshot)
}

fn is_complete(snapshot: &Path) -> bool {
    let has = |name: &str| snapshot.join(name).is_file();
    selection::model_files(has)
        .and_then(|files| selection::shards(&files, snapshot))
        .is_ok_and(|shards| shards.iter().all(|shard| has(shard.as_str())))
}
