//! Finds the file that says how a directory's model cuts text into pieces.

use std::path::{Path, PathBuf};

use latimer_engine_core::formats::file_names::TOKENIZERS;
use latimer_engine_core::{Error, Result};

use super::pipeline::Pipeline;
use super::reserved::Reserved;
use super::sentencepiece::{self, SentencePiece};

pub(super) enum Piece {
    Known(String),
    /// Characters that no piece covers.
    Unknown(String),
}

pub(super) enum Segmenter {
    SentencePiece(Box<SentencePiece>),
    Pipeline(Box<Pipeline>),
}

impl Segmenter {
    pub(super) fn find(directory: &Path) -> Result<PathBuf> {
        let in_package =
            argos_package(directory).map(|package| package.join("sentencepiece.model"));
        let mut paths = TOKENIZERS.iter().map(|name| directory.join(name)).chain(in_package);
        paths.find(|path| path.is_file()).ok_or_else(|| {
            Error::model(
                directory,
                "there is no tokenizer here; add the original model's tokenizer.json, source.spm, \
                 sentencepiece.bpe.model or spiece.model, with its tokenizer_config.json",
            )
        })
    }

    /// Also adds the file's special and language tokens to `reserved`.
    pub(super) fn read(path: &Path, reserved: &mut Reserved) -> Result<Self> {
        Ok(if path.ends_with("tokenizer.json") {
            Self::Pipeline(Box::new(Pipeline::read(path, reserved)?))
        } else if path.ends_with("merges.txt") {
            Self::Pipeline(Box::new(Pipeline::read_merges(path)?))
        } else {
            Self::SentencePiece(Box::new(SentencePiece::read(path, reserved)?))
        })
    }

    pub(super) fn is_byte_level(&self) -> bool {
        matches!(self, Self::Pipeline(pipeline) if pipeline.is_byte_level)
    }

    pub(super) fn cut(&self, text: &str) -> Result<Vec<Piece>> {
        match self {
            Self::SentencePiece(model) => Ok(model.cut(text)),
            Self::Pipeline(pipeline) => pipeline.cut(text).map_err(|error| {
                let reason = error.to_string().replace(char::is_control, " ");
                Error::Request(format!("the model's tokenizer.json fails on this text: {reason}"))
            }),
        }
    }

    pub(super) fn text_of<'a>(&self, pieces: impl Iterator<Item = &'a str>) -> String {
        match self {
            Self::SentencePiece(_) => sentencepiece::text_of(pieces),
            Self::Pipeline(pipeline) => pipeline.text_of(pieces),
        }
    }
}

/// Argos Translate keeps the tokenizer and the languages beside the folder of the weights.
pub(super) fn argos_package(directory: &Path) -> Option<&Path> {
    let parent = directory.parent().filter(|_| directory.ends_with("model"))?;
    parent.join("metadata.json").is_file().then_some(parent)
}
