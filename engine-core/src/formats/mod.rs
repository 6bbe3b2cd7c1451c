//! Readers for the files that models come in, and a writer for one of them.
//!
//! Weights are mapped, not read. Every size in a header is checked against the file before
//! anything is allocated for it.

mod ctranslate2;
mod cursor;
pub mod file_names;
mod json;
mod model_files;
mod pytorch;
mod safetensors;
mod wrong_file;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use ctranslate2::{ModelBin, read_model_bin, write_model_bin};
pub use json::read_json;
pub use model_files::{Format, ModelFiles, ShardIndex, read_weights};

use crate::tensor::Tensor;
use crate::{Error, Result};

/// Tensors by name, and the file that errors about them name.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    path: PathBuf,
    tensors: BTreeMap<String, Tensor>,
}

impl Checkpoint {
    /// An empty checkpoint, for tensors that come from `path`.
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), tensors: BTreeMap::new() }
    }

    /// The file that the tensors come from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds a tensor, replacing any of that name.
    pub fn insert(&mut self, name: impl Into<String>, tensor: Tensor) {
        self.tensors.insert(name.into(), tensor);
    }

    /// The tensor called `name`, if there is one.
    pub fn get(&self, name: &str) -> Option<&Tensor> {
        self.tensors.get(name)
    }

    /// The tensor called `name`.
    pub fn require(&self, name: &str) -> Result<&Tensor> {
        self.get(name).ok_or_else(|| self.error(format!("the tensor {name} is missing")))
    }

    /// Removes the tensor called `name`. Those that remain after importing are unused.
    pub fn take(&mut self, name: &str) -> Option<Tensor> {
        self.tensors.remove(name)
    }

    /// Every tensor, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.tensors.iter().map(|(name, tensor)| (name.as_str(), tensor))
    }

    /// An error for a weight or an attribute that would change the results if it were ignored.
    pub fn unimplemented(&self, name: &str) -> Error {
        self.error(format!("the model uses {name:?}, which Latimer does not implement"))
    }

    /// An error that names the checkpoint's file.
    pub fn error(&self, reason: impl std::fmt::Display) -> Error {
        Error::model(&self.path, reason)
    }
}
