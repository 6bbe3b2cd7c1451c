//! Finds out what a directory holds, and hands it to its importer.

pub(crate) mod ctranslate2;
pub(crate) mod generation;
mod huggingface;

use std::path::Path;

use latimer_engine_core::formats::has_weights;
use latimer_engine_core::graph::Heads;
use latimer_engine_core::{Error, Result};

pub(crate) use huggingface::Config;

use crate::Transformer;
use crate::lexicon::Listing;

/// The layout of a model's directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `config.json` and safetensors, or `pytorch_model.bin`.
    HuggingFace,
    /// `model.bin`.
    CTranslate2,
}

pub(crate) fn import(directory: &Path) -> Result<Transformer> {
    if directory.join("model.bin").exists() {
        return ctranslate2::import(directory);
    }
    if has_weights(directory) {
        return huggingface::import(directory);
    }
    Err(Error::model(
        directory,
        if directory.is_dir() {
            "this is not a model: it has no model.safetensors or pytorch_model.bin (Hugging Face), and no model.bin (CTranslate2)"
        } else {
            "this is not a directory; name the directory that holds the model's files"
        },
    ))
}

/// The tokens of the text model in `directory`, which `transformer` was imported from.
pub(crate) fn listing(directory: &Path, transformer: &Transformer) -> Result<Listing> {
    match transformer.format {
        Format::HuggingFace => huggingface::listing(directory, transformer),
        Format::CTranslate2 => ctranslate2::listing(directory, transformer),
    }
}

/// `count` heads that share `width` columns.
fn divide(width: usize, count: usize) -> Result<Heads, String> {
    if width == 0 || !width.is_multiple_of(count) {
        return Err(format!("a width of {width} does not divide into {count} attention heads"));
    }
    Ok(Heads { count, dim: width / count })
}
