//! Downloads models from the Hugging Face Hub into the cache that Python's `huggingface_hub` uses.
//!
//! ```no_run
//! # fn main() -> Result<(), latimer_hub::Error> {
//! let folder = latimer_hub::fetch("openai/whisper-tiny", &mut |progress| {
//!     eprintln!("{}: {} of {} bytes", progress.file, progress.done, progress.total);
//! })?;
//! # Ok(())
//! # }
//! ```
//!
//! | Variable | Meaning |
//! | --- | --- |
//! | `HF_HUB_CACHE` | The cache. By default `hub` in `HF_HOME` |
//! | `HF_HOME` | By default `huggingface` in `XDG_CACHE_HOME`, or in `~/.cache` |
//! | `HF_ENDPOINT` | The hub, or a mirror of it |
//! | `HF_TOKEN` | An access token. By default the content of `HF_TOKEN_PATH`, or of `token` in `HF_HOME` |
//! | `HF_HUB_DISABLE_IMPLICIT_TOKEN` | Send no token |
//! | `HF_HUB_OFFLINE`, or else `TRANSFORMERS_OFFLINE` | Use the cache only |
//! | `HF_HUB_DISABLE_SYMLINKS` | Put plain files in the cache's snapshots |
//! | `HF_HUB_DOWNLOAD_TIMEOUT` | Seconds of silence before a retry. By default 60 |
//! | `HF_HUB_ETAG_TIMEOUT` | Seconds to wait for the hub when a cached copy can serve. By default 10 |
//! | `SSL_CERT_FILE` | Certificates to trust in place of the system's |
//! | `ALL_PROXY`, `HTTPS_PROXY`, `HTTP_PROXY`, `NO_PROXY` | A proxy: the first that is set |

#![forbid(unsafe_code)]

mod cache;
mod cached;
mod client;
mod digest;
mod download;
mod error;
mod listing;
mod names;
mod retry;
mod selection;
mod settings;
mod snapshot;
mod stored;
#[cfg(test)]
mod tests;
mod transport;
mod truncation;

use std::path::{Path, PathBuf};

pub use download::Progress;
pub use error::{Error, ErrorKind};
pub use snapshot::Snapshot;
pub use stored::StoredModel;

use cache::Cache;
use cached::Cached;
use names::ModelId;
use settings::Settings;

/// Returns the folder of `model`, after downloading whatever the cache lacks.
///
/// `model` is a repository's id, perhaps with `@` and a branch, a tag or a commit. Only the
/// configuration, the tokenizer and one set of weights are downloaded, and each file is checked
/// against the hub's hash. When the cache has those, no request is made, and so a cached model is
/// never updated. Failed requests are retried, an interrupted download resumes, and processes may
/// share a cache.
///
/// # Errors
///
/// If the id is malformed, the repository is absent, private or holds no usable model, or the cache
/// has no usable copy and none can be downloaded.
pub fn fetch(model: &str, progress: &mut dyn FnMut(Progress<'_>)) -> Result<PathBuf, Error> {
    fetch_with(model, Overrides::default(), Requirements::default(), progress)
        .map(|snapshot| snapshot.directory)
}

/// What a caller says in place of the environment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overrides<'a> {
    /// The cache.
    pub cache: Option<&'a Path>,
    /// Whether to use the cache only, whatever `HF_HUB_OFFLINE` is.
    pub offline: bool,
}

/// What a caller has learnt from the copy that [`find_cached`] gave it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Requirements<'a> {
    /// Optional files that change this model's results. The copy must have each, or else the
    /// repository must be known to lack it.
    pub files: &'a [&'a str],
    /// A file of the copy that could not be read. It is hashed, and replaced if it is damaged.
    pub suspect: Option<&'a Path>,
}

/// Like [`fetch`], with `overrides` and `requirements`.
///
/// # Errors
///
/// As for [`fetch`].
pub fn fetch_with(
    model: &str,
    overrides: Overrides<'_>,
    requirements: Requirements<'_>,
    progress: &mut dyn FnMut(Progress<'_>),
) -> Result<Snapshot, Error> {
    Settings::from_environment(overrides)
        .and_then(|settings| snapshot::fetch(&settings, model, requirements, progress))
        .map_err(|kind| kind.of(model))
}

/// The folder of a cached copy of `model` that has its weights, and may not be whole otherwise.
pub fn find_cached(model: &str, overrides: Overrides<'_>) -> Option<PathBuf> {
    let (settings, id) = (Settings::from_environment(overrides).ok()?, ModelId::parse(model).ok()?);
    Some(Cached::find(&Cache::new(&settings, id.repo), &id)?.directory)
}

/// The cache's folder.
///
/// # Errors
///
/// If no variable names one, and the user has no home directory.
pub fn cache_directory(overrides: Overrides<'_>) -> Result<PathBuf, ErrorKind> {
    Settings::from_environment(overrides).map(|settings| settings.cache)
}

/// The models in the cache, in order of id.
///
/// # Errors
///
/// If the cache cannot be read.
pub fn list(overrides: Overrides<'_>) -> Result<Vec<StoredModel>, ErrorKind> {
    stored::list(&Settings::from_environment(overrides)?)
}

/// Deletes the repository `id` from the cache, and nothing else.
///
/// # Errors
///
/// If it is not there, is being downloaded, or cannot be deleted.
pub fn remove(id: &str, overrides: Overrides<'_>) -> Result<StoredModel, ErrorKind> {
    stored::remove(&Settings::from_environment(overrides)?, id)
}
