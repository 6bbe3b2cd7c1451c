//! Hugging Face directories: each family is a reading of `config.json` and a table of names.

mod bart;
mod common;
mod config;
mod embeddings;
mod families;
mod pieces;
mod rename;
mod single;
mod t5;
mod vocabulary;
mod wav2vec2_bert;

use std::path::Path;

use latimer_engine_core::Result;
use latimer_engine_core::formats::ModelFiles;

pub(crate) use config::Config;
use families::{Architecture, Entry};
use rename::Renamer;
pub(super) use vocabulary::token_lists;

use super::Format;
use super::awq::Awq;
use crate::Transformer;
use crate::vocabulary::SpecialTokens;

pub(super) fn import(files: &ModelFiles) -> Result<Transformer> {
    let config = read_config(&files.file("config.json"))?;
    let mut renamer;
    let layout = single::find(&config.get::<String>("model_type")?);
    common::check(&config, layout.as_ref().map(single::Layout::is_causal))?;
    let awq = Awq::of_hugging_face(&config)?;
    let stored = || {
        let mut tensors = files.tensors()?;
        awq.map_or(Ok(()), |awq| awq.join(&mut tensors)).map(|()| Renamer::new(tensors))
    };
    let spec = if let Some(layout) = layout {
        renamer = stored()?;
        layout.import(config, &mut renamer)
    } else {
        let entry = Entry::find(&config)?;
        renamer = stored()?;
        match &entry.architecture {
            Architecture::Whisper => bart::whisper(&config, &mut renamer),
            Architecture::Bart(variant) => variant.text(&config, &mut renamer),
            Architecture::T5(variant) => t5::text(&config, &mut renamer, *variant),
            Architecture::T5Gemma { merges } => single::t5gemma(&config, &mut renamer, *merges),
            Architecture::Wav2Vec2Bert => wav2vec2_bert::import(&config, &mut renamer),
        }
    }?;
    let (tensors, special_tokens) = (renamer.finish()?, SpecialTokens::default());
    Ok(Transformer { spec, tensors, format: Format::HuggingFace, special_tokens })
}

/// Google's own UMT5 checkpoints name only their class, and are given their `model_type`.
fn read_config(path: &Path) -> Result<Config> {
    let config = Config::read(path)?;
    let is_umt5 =
        config.get::<[String; 1]>("architectures").is_ok_and(|[it]| it.starts_with("UMT5"));
    Ok(if is_umt5 { config.with_defaults(r#"{"model_type": "umt5"}"#) } else { config })
}
