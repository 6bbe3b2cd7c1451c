//! Writes a model as a CTranslate2 directory.

mod layers;
mod quantization;
mod single;
mod staging;
mod variables;
mod whisper;

use std::path::Path;

use latimer_engine_core::formats::file_names::{MODULE_SETTINGS, MODULES, OLDER_MODULE_SETTINGS};
use latimer_engine_core::formats::write_model_bin;
use latimer_engine_core::{Error, Result};
use serde::Serialize;

pub use quantization::Quantization;
use staging::Staging;
pub use staging::check_output;

use crate::import::ctranslate2::Config;
use crate::import::generation;
use crate::text::task_info::TaskInfo;
use crate::vocabulary::TokenLists;
use crate::{Family, Transformer};

/// The files that go with a model unchanged, by the ends of their names.
const COMPANIONS: [&str; 13] = [
    ".model",
    ".spm",
    "added_tokens.json",
    "chat_template.jinja",
    "generation_config.json",
    "merges.txt",
    "preprocessor_config.json",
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
    latimer: TaskInfo,
}

/// Writes `transformer` in CTranslate2's format, with the tokenizer in its directory `source`.
///
/// Without a `quantization`, the weights keep their type. `output` must be empty or absent, and
/// stays so until the whole model has been written.
pub fn convert(
    source: &Path,
    transformer: &Transformer,
    output: &Path,
    quantization: Option<Quantization>,
) -> Result<()> {
    let awq_group = awq_group(transformer).filter(|_| quantization.is_none());
    let variables = variables::of(transformer, quantization, awq_group.is_some())?;
    let staging = Staging::beside(output)?;
    let companions =
        [&COMPANIONS[..], &[MODULES], &MODULE_SETTINGS, &OLDER_MODULE_SETTINGS].concat();
    staging.copy(source, |name| companions.iter().any(|end| name.ends_with(end)))?;
    let (spec, revision) = match transformer.spec.family {
        Family::Text => {
            describe_text(source, transformer, &staging).map(|()| ("TransformerSpec", 7))
        }
        Family::Whisper => {
            whisper::describe(source, transformer, &staging).map(|()| ("WhisperSpec", 3))
        }
        _ => single::describe(source, transformer, &staging, awq_group),
    }?;
    write_model_bin(&staging.path("model.bin"), spec, revision, &variables)?;
    staging.finish()
}

/// Writes a text model's configuration and vocabularies.
fn describe_text(directory: &Path, transformer: &Transformer, staging: &Staging) -> Result<()> {
    let TokenLists { source, target, special_tokens } = TokenLists::read(directory, transformer)?;
    // Stacks differ in this only where each has the default for its kind of norm.
    let [epsilon, other] =
        [&transformer.spec.encoder, &transformer.spec.decoder].map(|stack| stack.norm_epsilon);
    let layer_norm_epsilon = (epsilon == other).then_some(epsilon);
    let config = Config { layer_norm_epsilon, special_tokens };
    staging
        .write_json("config.json", &TextConfig { config, latimer: TaskInfo::read(directory)? })?;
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

/// The group size of a decoder-only model whose AWQ matrices all have the same.
fn awq_group(transformer: &Transformer) -> Option<usize> {
    let mut groups = transformer.tensors.iter().filter_map(|(_, tensor)| tensor.awq_group());
    let first = groups.next().filter(|_| transformer.spec.family == Family::Generator)?;
    groups.all(|group| group == first).then_some(first)
}

fn inexpressible(transformer: &Transformer, what: &str) -> Error {
    let reason =
        format!("CTranslate2's format cannot express {what}; Latimer opens the model as it is");
    transformer.tensors.error(reason)
}
