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
//! | `HF_HUB_OFFLINE` | Use the cache only |
//! | `HF_HUB_DISABLE_SYMLINKS` | Put plain files in the cache's snapshots |
//! | `HF_HUB_DOWNLOAD_TIMEOUT` | Seconds of silence to wait through, if more than 60 |
//! | `SSL_CERT_FILE` | Certificates to trust in place of the system's |
//! | `ALL_PROXY`, `HTTPS_PROXY`, `HTTP_PROXY`, `NO_PROXY` | A proxy: the first that is set |

#![forbid(unsafe_code)]

mod cache;
mod client;
mod download;
mod error;
mod names;
mod selection;
mod settings;
mod snapshot;
#[cfg(test)]
mod tests;
mod transport;

use std::path::{Path, PathBuf};

pub use download::Progress;
pub use error::{Error, ErrorKind};

/// Returns the folder of the model `repo_id`, after downloading whatever the cache lacks.
///
/// Only the configuration, the tokenizer and one set of weights are downloaded, from the main
/// branch. When the cache has those, no request is made, and so a cached model is never updated.
/// An interrupted download resumes at the next call, and processes may share a cache.
///
/// # Errors
///
/// If the id is malformed, the repository is absent, private or holds no usable model, the hub
/// cannot be reached, or the cache cannot be written.
pub fn fetch(repo_id: &str, progress: &mut dyn FnMut(Progress<'_>)) -> Result<PathBuf, Error> {
    fetch_with(repo_id, Overrides::default(), progress)
}

/// What a caller says in place of the environment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overrides<'a> {
    /// The cache.
    pub cache: Option<&'a Path>,
    /// Whether to use the cache only, whatever `HF_HUB_OFFLINE` is.
    pub offline: bool,
    /// Whether to ask the hub about a cached model that may lack its sentence-transformers
    /// configuration, as one that Transformers downloaded does.
    pub modules: bool,
}

/// Like [`fetch`], with `overrides`.
///
/// # Errors
///
/// As for [`fetch`].
pub fn fetch_with(
    repo_id: &str,
    overrides: Overrides<'_>,
    progress: &mut dyn FnMut(Progress<'_>),
) -> Result<PathBuf, Error> {
    settings::Settings::from_environment(overrides)
        .and_then(|settings| snapshot::fetch(&settings, repo_id, overrides.modules, progress))
        .map_err(|kind| kind.of(repo_id))
}
