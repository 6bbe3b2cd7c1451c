//! Hands a model's files to the importer for their format.

mod awq;
pub(crate) mod ctranslate2;
pub(crate) mod generation;
mod huggingface;

use std::path::Path;

use latimer_engine_core::Result;
use latimer_engine_core::formats::file_names::{MODULE_SETTINGS, MODULES};
use latimer_engine_core::formats::{Checkpoint, Format, ModelFiles};
use latimer_engine_core::graph::Heads;

pub(crate) use huggingface::Config;

use crate::vocabulary::TokenLists;
use crate::{Family, Transformer};

impl Transformer {
    /// Whether `files` say what model they hold, as a CTranslate2 model or a `config.json` does.
    pub fn recognises(files: &ModelFiles) -> bool {
        files.format() == Format::CTranslate2 || files.file("config.json").exists()
    }

    /// Reads a Hugging Face or CTranslate2 model. Its weights are mapped, and not read yet.
    pub fn from_files(files: &ModelFiles) -> Result<Self> {
        match files.format() {
            Format::HuggingFace => huggingface::import(files),
            Format::CTranslate2 => ctranslate2::import(files),
        }
    }

    /// The same, for a directory or a file of weights.
    pub fn import(path: &Path) -> Result<Self> {
        Self::from_files(&ModelFiles::open(path)?)
    }

    /// The files that the model in `directory` loads without, but then gives other results. A
    /// cached copy may lack them, since Transformers fetches only what the class in use reads.
    pub fn required_files(&self, directory: &Path) -> Vec<&'static str> {
        let has = |file| directory.join(file).is_file();
        let mut files = match (self.format, self.spec.family) {
            (Format::CTranslate2, _) => vec![],
            (_, Family::Whisper) => vec![generation::FILE],
            (_, Family::Wav2Vec2) if has("processor_config.json") => vec!["tokenizer_config.json"],
            (_, Family::Wav2Vec2) => vec!["preprocessor_config.json", "tokenizer_config.json"],
            (_, Family::Encoder) => vec!["tokenizer_config.json"],
            (_, Family::Text | Family::Generator) => {
                vec![generation::FILE, "tokenizer_config.json"]
            }
        };
        if self.spec.family == Family::Encoder {
            files.insert(0, MODULES);
            if has(MODULES) {
                files.extend(MODULE_SETTINGS);
            }
        }
        files
    }
}

/// The tokens of the text model in `directory`, which `transformer` was imported from.
pub(crate) fn token_lists(directory: &Path, transformer: &Transformer) -> Result<TokenLists> {
    match transformer.format {
        Format::HuggingFace => huggingface::token_lists(directory, transformer),
        Format::CTranslate2 => ctranslate2::token_lists(directory, transformer),
    }
}

/// `count` heads that share `width` columns.
fn divide(width: usize, count: usize) -> Result<Heads, String> {
    if width == 0 || !width.is_multiple_of(count) {
        return Err(format!("a width of {width} does not divide into {count} attention heads"));
    }
    Ok(Heads { count, dim: width / count })
}

/// The `count` heads of a query in the self-attention at `scope`, and how many heads a key has. Its
/// first matmul may also make a `gate`.
fn heads_by_shape(
    tensors: &Checkpoint,
    scope: &str,
    count: usize,
    gate: bool,
) -> Result<(Heads, usize)> {
    let [fused, output] =
        [0, 1].map(|index| tensors.require(&format!("{scope}/linear_{index}/weight")));
    let (fused, inner) = (fused?.rows(), output?.cols());
    let heads = divide(inner, count).map_err(|reason| tensors.error(reason))?;
    Ok((heads, fused.saturating_sub(inner << usize::from(gate)) / (2 * heads.dim)))
}
