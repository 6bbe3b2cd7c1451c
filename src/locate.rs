//! From what a caller calls a model to the directory that holds it.

use std::path::{Path, PathBuf};

use crate::{Error, ErrorKind, LoadOptions, Result};

/// `model` itself if it exists, and otherwise the download of a hub id or of one of `short_names`.
pub(crate) fn locate(
    model: &Path,
    short_names: &[(&str, &str)],
    options: &LoadOptions,
) -> Result<PathBuf> {
    let name = model.to_str().unwrap_or_default();
    let short = short_names.iter().find(|(short, _)| *short == name).map(|&(_, id)| id);
    // A folder that merely happens to be called `base` or `small` must not hide that model.
    let holds_model = || ["config.json", "model.bin"].iter().any(|file| model.join(file).exists());
    if model.exists() && (short.is_none() || holds_model()) {
        return Ok(model.to_owned());
    }
    if let Some(id) = short.or_else(|| is_hub_id(name).then_some(name)) {
        return download(id, options).map_err(|error| match short {
            Some(_) => error,
            None => Error::new(error.kind(), format!("there is no directory {name}, and {error}")),
        });
    }
    let names: Vec<&str> = short_names.iter().map(|&(short, _)| short).collect();
    let short =
        if names.is_empty() { String::new() } else { format!(", or one of {}", names.join(", ")) };
    let message =
        format!("there is no model {model:?}; name a directory or a hub id (owner/name){short}");
    Err(Error::new(ErrorKind::Model, message))
}

fn is_hub_id(name: &str) -> bool {
    let is_word = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part
                .chars()
                .all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
    };
    name.split_once('/').is_some_and(|(owner, repository)| is_word(owner) && is_word(repository))
}

#[cfg(feature = "hub")]
fn download(id: &str, options: &LoadOptions) -> Result<PathBuf> {
    let mut report = |progress: latimer_hub::Progress<'_>| {
        if let Some(listener) = &options.on_download {
            listener(crate::Download {
                file: progress.file,
                done: progress.done,
                total: progress.total,
            });
        }
    };
    let (cache, offline) = (options.cache_dir.as_deref(), options.local_files_only);
    let overrides = latimer_hub::Overrides { cache, offline, modules: options.embeds };
    latimer_hub::fetch_with(id, overrides, &mut report)
        .map_err(|error| Error::new(ErrorKind::Download, error))
}

#[cfg(not(feature = "hub"))]
fn download(id: &str, _: &LoadOptions) -> Result<PathBuf> {
    Err(Error::new(
        ErrorKind::Download,
        format!("cannot fetch {id}: this build lacks the feature `hub`"),
    ))
}
