//! Writes a model as a CTranslate2 directory.

mod quantization;
mod single;
mod staging;
mod variables;
mod whisper;

use std::path::Path;

use latimer_engine_core::Result;
use latimer_engine_core::formats::write_model_bin;
use serde::Serialize;

pub use quantization::Quantization;
use staging::Staging;

use crate::import::ctranslate2::Config;
use crate::import::generation;
use crate::lexicon::Listing;
use crate::text::purpose::Purpose;
use crate::{Family, Transformer};

/// The files that go with a model unchanged, by the ends of their names.
const COMPANIONS: [&str; 20] = [
    ".model",
    ".spm",
    "added_tokens.json",
    "chat_template.jinja",
    "config_sentence_transformers.json",
    "generation_config.json",
    "merges.txt",
    "modules.json",
    "preprocessor_config.json",
    "sentence_bert_config.json",
    "sentence_camembert_config.json",
    "sentence_distilbert_config.json",
    "sentence_roberta_config.json",
    "sentence_xlm-roberta_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vmap.txt",
    "vocab.json",
    "vocab.txt",
];

/// A text model's `config.json`: CTranslate2's keys, and one of ours.
#[derive(Serialize)]
struct TextConfig {
    #[serde(flatten)]
    config: Config,
    latimer: Purpose,
}

/// Converts the model in the directory `source` to CTranslate2's format, with its tokenizer.
///
/// Without a `quantization`, the weights keep their type. `output` must be empty or absent, and
/// stays so until the whole model has been written.
pub fn convert(source: &Path, output: &Path, quantization: Option<Quantization>) -> Result<()> {
    let transformer = Transformer::import(source)?;
    let variables = variables::of(&transformer, quantization)?;
    let staging = Staging::beside(output)?;
    staging.copy(source, |name| COMPANIONS.iter().any(|end| name.ends_with(end)))?;
    let (spec, revision) = match transformer.spec.family {
        Family::Text => {
            describe_text(source, &transformer, &staging).map(|()| ("TransformerSpec", 7))
        }
        Family::Whisper => {
            whisper::describe(source, &transformer, &staging).map(|()| ("WhisperSpec", 3))
        }
        _ => single::describe(source, &transformer, &staging),
    }?;
    write_model_bin(&staging.path("model.bin"), spec, revision, &variables)?;
    staging.finish()
}

/// Writes a text model's configuration and vocabularies.
fn describe_text(directory: &Path, transformer: &Transformer, staging: &Staging) -> Result<()> {
    let Listing { source, target, markers } = Listing::read(directory, transformer)?;
    // Stacks differ in this only where each has the default for its kind of norm.
    let [epsilon, other] =
        [&transformer.spec.encoder, &transformer.spec.decoder].map(|stack| stack.norm_epsilon);
    let layer_norm_epsilon = (epsilon == other).then_some(epsilon);
    let config = Config { layer_norm_epsilon, markers };
    staging
        .write_json("config.json", &TextConfig { config, latimer: Purpose::read(directory)? })?;
    if let Some(settings) = generation::from_legacy_keys(directory)? {
        staging.write_json(generation::FILE, &settings)?;
    }

    let write = |side: &str, tokens| staging.write_json(&format!("{side}_vocabulary.json"), tokens);
    match (&source[..], transformer.source_embeddings().len()) {
        ([], 1) => return write("shared", &target.tokens),
        ([only], _) => write("source", &only.tokens)?,
        (lists, factors) => (0..factors).try_for_each(|factor| {
            write(&format!("source_{}", factor + 1), &lists.get(factor).unwrap_or(&target).tokens)
        })?,
    }
    write("target", &target.tokens)
}
