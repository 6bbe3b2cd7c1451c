//! From a model's name to its files, imported and ready to load. Every front end comes this way.

#[cfg(feature = "hub")]
mod hub;
mod registry;
mod short_names;
#[cfg(feature = "hub")]
pub(crate) mod stored;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use latimer_engine_core::backend::Backend;
use latimer_engine_core::formats::ModelFiles;
use latimer_engine_core::formats::file_names::CAMPPLUS;

pub(crate) use registry::Family;
use registry::Imported;

use crate::device::{self, Replicas};
use crate::{Error, ErrorKind, LoadOptions, Result};

/// The kinds of model, each named for the type that opens it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ModelKind {
    /// [`Transcriber`](crate::Transcriber).
    Transcriber,
    /// [`Translator`](crate::Translator).
    Translator,
    /// [`Generator`](crate::Generator).
    Generator,
    /// [`Encoder`](crate::Encoder).
    Encoder,
}

impl ModelKind {
    /// The kind of `model`, named as for [`find_model`]. It is downloaded if need be, but not loaded.
    pub fn of(model: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        Ok(options.locate(model.as_ref())?.kind())
    }
}

/// The local path of a model of any kind, which is downloaded, completed or repaired if need be.
///
/// `model` is a path, a hub id or the short name of a speech model. Either kind of name may end in
/// `@` and a branch, a tag or a commit, and gives a directory. A path is a directory, or a file of
/// weights with the model's other files beside it, and is returned as it is.
pub fn find_model(model: impl AsRef<Path>, options: &LoadOptions) -> Result<PathBuf> {
    Ok(options.locate(model.as_ref())?.path)
}

/// The hub id that `name` is short for, or else `name` itself.
pub fn full_name(name: &str) -> &str {
    short_names::hub_id(name).unwrap_or(name)
}

/// Whether `model` exists as a path, or has its weights in the cache. No request is made.
///
/// Loading such a model may still fetch a file that is missing or damaged.
pub fn is_local(model: impl AsRef<Path>, options: &LoadOptions) -> bool {
    match Name::parse(model.as_ref(), true, options) {
        Some(Name::Path) => true,
        Some(Name::Short(ids)) => hub::is_cached(&ids, options),
        Some(Name::HubId(id)) => hub::is_cached(&[id], options),
        None => false,
    }
}

pub(crate) fn is_short_name(model: &Path) -> bool {
    matches!(Name::parse(model, true, &LoadOptions::default()), Some(Name::Short(_)))
}

/// A model that has been found and imported. No weight has been read yet.
pub(crate) struct Located {
    /// The directory or the file of weights that was opened.
    path: PathBuf,
    files: ModelFiles,
    imported: Imported,
}

impl Located {
    fn import(path: &Path) -> latimer_engine_core::Result<Self> {
        let files = ModelFiles::open(path)?;
        Ok(Self { path: path.to_owned(), imported: registry::import(&files)?, files })
    }

    pub(crate) fn kind(&self) -> ModelKind {
        self.family().kind()
    }

    pub(crate) fn family(&self) -> Family {
        self.imported.family
    }

    /// Where its configuration and tokenizer are.
    pub(crate) fn directory(&self) -> &Path {
        self.files.directory()
    }

    /// What its importer made of it. It is an error if that is not a `T`.
    pub(crate) fn imported<T: 'static>(&self) -> Result<&T> {
        self.imported.model.downcast_ref().ok_or_else(|| {
            let (path, family, kind) = (self.path.display(), self.family(), self.kind());
            let message = match family {
                Family::CamPlusPlus => format!("{path}: this is a speaker model, which goes beside a speech model; it is for `--speaker-model`"),
                _ => format!("{path}: this is a {family:?}, which only a {kind:?} opens; it is for `latimer transcribe`"),
            };
            Error::new(ErrorKind::Model, message)
        })
    }

    /// Opens the devices that `options` choose, and has `load` put the model on each.
    pub(crate) fn load<T: 'static, M>(
        &self,
        options: &LoadOptions,
        load: impl Fn(&Path, &T, Box<dyn Backend>) -> latimer_engine_core::Result<M>,
    ) -> Result<Arc<Replicas<M>>> {
        let model = self.imported()?;
        let replicas = device::open(options, Some(self.imported.precision), |device, backends| {
            Replicas::load(device, backends, |backend| load(self.directory(), model, backend))
        })?;
        Ok(Arc::new(replicas))
    }
}

impl LoadOptions {
    /// Finds and imports a model of any kind, named as for [`find_model`].
    pub(crate) fn locate(&self, model: &Path) -> Result<Located> {
        locate(model, true, self)
    }

    /// The same without short names, so that `base` does not download a speech model in vain.
    pub(crate) fn locate_text(&self, model: &Path) -> Result<Located> {
        locate(model, false, self)
    }

    /// The same for one that must be a speaker model.
    pub(crate) fn locate_speaker_model(&self, model: &Path) -> Result<Located> {
        if model.is_dir() && ModelFiles::open(model).is_err() {
            let (model, names) = (model.display(), CAMPPLUS.join(" or "));
            return Err(Error::new(
                ErrorKind::Model,
                format!("{model} has no {names}; name the checkpoint itself"),
            ));
        }
        let located =
            Some(self.locate_text(model)?).filter(|it| it.family() == Family::CamPlusPlus);
        located.ok_or_else(|| {
            Error::new(ErrorKind::Model, format!("{} is not a CAM++ model", model.display()))
        })
    }
}

fn locate(model: &Path, has_short_names: bool, options: &LoadOptions) -> Result<Located> {
    let hint = |lead| has_short_names.then(|| format!("{lead} {}", short_names::list()));
    match Name::parse(model, has_short_names, options) {
        Some(Name::Path) => Located::import(model).map_err(Error::from),
        Some(Name::Short(ids)) => hub::import(&ids, options),
        Some(Name::HubId(id)) => hub::import(std::slice::from_ref(&id), options).map_err(|error| {
            if error.kind() != ErrorKind::Download {
                return error;
            }
            let hint = hint("; the short names are").filter(|_| !id.contains('/'));
            let hint = hint.unwrap_or_default();
            Error::new(error.kind(), format!("there is no directory {id}, and {error}{hint}"))
        }),
        None => {
            let hint = hint(", or one of").unwrap_or_default();
            let message = format!(
                "there is no model {model:?}; name a directory or a hub id (owner/name){hint}"
            );
            Err(Error::new(ErrorKind::Model, message))
        }
    }
}

/// What a caller's name for a model stands for. Hub ids keep their revision.
enum Name {
    Path,
    /// The model's hub id, and then those of conversions that will do if they are cached.
    Short(Vec<String>),
    HubId(String),
}

impl Name {
    fn parse(model: &Path, has_short_names: bool, options: &LoadOptions) -> Option<Self> {
        let text = model.to_str().unwrap_or_default();
        let (name, revision) = text.split_at(text.find('@').unwrap_or(text.len()));
        let size = short_names::from_wyoming(name).filter(|_| options.faster_whisper_models);
        let short = size.unwrap_or(name);
        // A folder that merely happens to be called `base` or `small` must not hide that model.
        let holds_model = || model.join("config.json").exists() || ModelFiles::open(model).is_ok();
        match short_names::hub_id(short).filter(|_| has_short_names) {
            Some(id) if !holds_model() => {
                let mut ids = vec![format!("{id}{revision}")];
                if options.faster_whisper_models && revision.is_empty() {
                    ids.extend(short_names::faster_whisper_ids(short));
                }
                Some(Self::Short(ids))
            }
            _ if model.exists() => Some(Self::Path),
            _ => is_hub_id(name).then(|| Self::HubId(text.to_owned())),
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
    use super::{Error, ErrorKind, LoadOptions, Located, Result};

    pub(super) fn is_cached(_: &[String], _: &LoadOptions) -> bool {
        false
    }

    pub(super) fn import(ids: &[String], _: &LoadOptions) -> Result<Located> {
        let message = format!("cannot fetch {}: this build lacks the feature `hub`", ids[0]);
        Err(Error::new(ErrorKind::Download, message))
    }
}
