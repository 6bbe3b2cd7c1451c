//! Recognises a Parakeet among model files, and maps it.

use latimer_engine_core::Result;
use latimer_engine_core::formats::{Checkpoint, Format, ModelFiles, read_json};
use latimer_engine_core::tensor::Element;
use serde::Deserialize;

use crate::config::Config;

const CONFIG: &str = "config.json";

/// A model's settings and mapped weights, in Transformers' layout.
#[derive(Debug)]
pub struct Conformer {
    pub(crate) config: Config,
    pub(crate) tensors: Checkpoint,
}

impl Conformer {
    /// The files that it needs beside its weights and `config.json`.
    pub const REQUIRED_FILES: [&str; 1] = [crate::vocabulary::FILE];

    /// Whether `files` say that they are a Parakeet.
    pub fn recognises(files: &ModelFiles) -> bool {
        #[derive(Deserialize)]
        struct Kind {
            model_type: String,
        }
        let is_parakeet = |kind: Kind| kind.model_type.starts_with("parakeet");
        files.format() == Format::HuggingFace
            && read_json(&files.file(CONFIG)).is_ok_and(is_parakeet)
    }

    /// Reads the settings, and maps the weights.
    pub fn from_files(files: &ModelFiles) -> Result<Self> {
        Ok(Self { config: Config::read(&files.file(CONFIG))?, tensors: files.tensors()? })
    }

    /// The type that its matrices are stored in.
    pub fn stored_element(&self) -> Option<Element> {
        self.tensors.get("encoder.subsampling.linear.weight").map(|tensor| tensor.element())
    }
}
