//! From what a caller calls a model to the directory that holds it. Every front end comes this way.

#[cfg(feature = "hub")]
mod hub;

use std::path::{Path, PathBuf};

use latimer_models_transformer::Transformer;

use crate::whisper::SHORT_NAMES;
use crate::{Error, ErrorKind, LoadOptions, Result};

/// The directory of a model of any kind, which is downloaded, completed or mended if need be.
///
/// `model` is a directory, a hub id or the short name of a Whisper model. Either kind of name may
/// end in `@` and a branch, a tag or a commit.
pub fn find_model(model: impl AsRef<Path>, options: &LoadOptions) -> Result<PathBuf> {
    locate(model.as_ref(), SHORT_NAMES, options).map(|(directory, _)| directory)
}

/// Whether `model` exists as a path, or has its weights in the cache. No request is made.
///
/// Loading such a model may still fetch a file that is missing or damaged.
pub fn is_local(model: impl AsRef<Path>, options: &LoadOptions) -> bool {
    match Source::of(model.as_ref(), SHORT_NAMES) {
        Some(Source::Path) => true,
        Some(Source::ShortName(id) | Source::HubId(id)) => hub::is_cached(&id, options),
        None => false,
    }
}

pub(crate) fn is_short_name(model: &Path) -> bool {
    matches!(Source::of(model, SHORT_NAMES), Some(Source::ShortName(_)))
}

/// Finds and imports `model`: itself if it exists, and otherwise a hub id or one of `short_names`.
pub(crate) fn locate(
    model: &Path,
    short_names: &[(&str, &str)],
    options: &LoadOptions,
) -> Result<(PathBuf, Transformer)> {
    let names = Vec::from_iter(short_names.iter().map(|&(short, _)| short)).join(", ");
    match Source::of(model, short_names) {
        Some(Source::Path) => {
            Ok((model.to_owned(), Transformer::import(model).map_err(Error::engine)?))
        }
        Some(Source::ShortName(id)) => hub::import(&id, options),
        Some(Source::HubId(id)) => hub::import(&id, options).map_err(|error| {
            if error.kind() != ErrorKind::Download {
                return error;
            }
            let may_be_misspelt = !names.is_empty() && !id.contains('/');
            let hint =
                if may_be_misspelt { format!("; the short names are {names}") } else { "".into() };
            Error::new(error.kind(), format!("there is no directory {id}, and {error}{hint}"))
        }),
        None => {
            let short = if names.is_empty() { names } else { format!(", or one of {names}") };
            let message = format!(
                "there is no model {model:?}; name a directory or a hub id (owner/name){short}"
            );
            Err(Error::new(ErrorKind::Model, message))
        }
    }
}

/// What a caller's name for a model is. The last two hold the hub's id, with any revision.
enum Source {
    Path,
    ShortName(String),
    HubId(String),
}

impl Source {
    fn of(model: &Path, short_names: &[(&str, &str)]) -> Option<Self> {
        let text = model.to_str().unwrap_or_default();
        let (name, revision) = text.split_at(text.find('@').unwrap_or(text.len()));
        let short = short_names.iter().find(|(short, _)| *short == name).map(|&(_, id)| id);
        // A folder that merely happens to be called `base` or `small` must not hide that model.
        let holds_model =
            || ["config.json", "model.bin"].iter().any(|file| model.join(file).exists());
        match short {
            _ if model.exists() && (short.is_none() || holds_model()) => Some(Self::Path),
            Some(id) => Some(Self::ShortName(format!("{id}{revision}"))),
            None => is_hub_id(name).then(|| Self::HubId(text.to_owned())),
        }
    }
}

/// `owner/name`, or a name alone, as the oldest repositories such as `gpt2` have.
fn is_hub_id(name: &str) -> bool {
    name.splitn(2, '/').all(|part| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    })
}

#[cfg(not(feature = "hub"))]
mod hub {
    use super::{Error, ErrorKind, LoadOptions, PathBuf, Result, Transformer};

    pub(super) fn is_cached(_: &str, _: &LoadOptions) -> bool {
        false
    }

    pub(super) fn import(id: &str, _: &LoadOptions) -> Result<(PathBuf, Transformer)> {
        let message = format!("cannot fetch {id}: this build lacks the feature `hub`");
        Err(Error::new(ErrorKind::Download, message))
    }
}
