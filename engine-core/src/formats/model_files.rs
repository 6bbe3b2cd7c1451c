//! A model on disk, of any architecture: one set of weights, and the files beside it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::file_names::{
    CAMPPLUS, CTRANSLATE2, PYTORCH, PYTORCH_INDEX, SAFETENSORS, SAFETENSORS_INDEX,
};
use super::{Checkpoint, pytorch, read_json, read_model_bin, safetensors};
use crate::{Error, Result};

/// The weights that a directory may hold, in order of preference.
const WEIGHTS: [&str; 5] = [CTRANSLATE2, SAFETENSORS, SAFETENSORS_INDEX, PYTORCH, PYTORCH_INDEX];

/// Whose conventions a model's files follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Safetensors or a PyTorch checkpoint, in one file or in shards.
    HuggingFace,
    /// `model.bin`.
    CTranslate2,
}

/// The files of one model.
#[derive(Clone, Debug)]
pub struct ModelFiles {
    weights: PathBuf,
    container: Container,
}

#[derive(Clone, Copy, Debug)]
enum Container {
    CTranslate2,
    Safetensors,
    PyTorch,
}

/// Says which shard holds each tensor.
#[derive(Deserialize)]
pub struct ShardIndex {
    weight_map: BTreeMap<String, String>,
}

impl ShardIndex {
    /// The shards' file names, which have not been checked.
    pub fn shards(self) -> BTreeSet<String> {
        self.weight_map.into_values().collect()
    }
}

impl ModelFiles {
    /// Finds the weights in the directory `path`, or takes `path` as the weights. Nothing is read.
    pub fn open(path: &Path) -> Result<Self> {
        let weights = if path.is_dir() {
            let missing = "this is not a model: it has no model.safetensors or pytorch_model.bin \
                           (Hugging Face), and no model.bin (CTranslate2)";
            let found = WEIGHTS
                .iter()
                .chain(&CAMPPLUS)
                .map(|name| path.join(name))
                .find(|file| file.exists());
            found.ok_or_else(|| Error::model(path, missing))?
        } else {
            path.to_owned()
        };
        let name = weights.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let container = match name.trim_end_matches(".index.json").rsplit_once('.') {
            _ if name == CTRANSLATE2 => Container::CTranslate2,
            Some((_, "safetensors")) => Container::Safetensors,
            Some((_, "bin" | "ckpt" | "pt" | "pth")) => Container::PyTorch,
            _ => {
                let reason = "this is not a directory or a file of weights; name the directory \
                              that holds the model's files";
                return Err(Error::model(path, reason));
            }
        };
        Ok(Self { weights, container })
    }

    /// The file of weights, or the index of their shards.
    pub fn weights(&self) -> &Path {
        &self.weights
    }

    /// Where the configuration and the tokenizer are. Links are not followed, since a snapshot in
    /// the hub's cache is a folder of links.
    pub fn directory(&self) -> &Path {
        let parent = self.weights.parent().filter(|parent| !parent.as_os_str().is_empty());
        parent.unwrap_or(Path::new("."))
    }

    /// The path of the file called `name`, which need not exist.
    pub fn file(&self, name: &str) -> PathBuf {
        self.directory().join(name)
    }

    /// Whose conventions the files follow.
    pub fn format(&self) -> Format {
        match self.container {
            Container::CTranslate2 => Format::CTranslate2,
            Container::Safetensors | Container::PyTorch => Format::HuggingFace,
        }
    }

    /// Maps the tensors, under their stored names.
    pub fn tensors(&self) -> Result<Checkpoint> {
        let read = match self.container {
            Container::CTranslate2 => return Ok(read_model_bin(&self.weights)?.variables),
            Container::Safetensors => safetensors::read,
            Container::PyTorch => pytorch::read,
        };
        let mut checkpoint = Checkpoint::new(&self.weights);
        if self.weights.extension().is_none_or(|extension| extension != "json") {
            return read(&self.weights, &mut checkpoint).map(|()| checkpoint);
        }
        for shard in read_json::<ShardIndex>(&self.weights)?.shards() {
            if Path::new(&shard).file_name().is_none_or(|name| *name != *shard) {
                let reason = format!("the shard {shard:?} is not a plain file name");
                return Err(checkpoint.error(reason));
            }
            read(&self.file(&shard), &mut checkpoint)?;
        }
        Ok(checkpoint)
    }
}

/// Maps the tensors in the directory or file `path`.
pub fn read_weights(path: &Path) -> Result<Checkpoint> {
    ModelFiles::open(path)?.tensors()
}
