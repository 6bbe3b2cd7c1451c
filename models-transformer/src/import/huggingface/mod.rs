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

use latimer_engine_core::Result;
use latimer_engine_core::formats::ModelFiles;

pub(crate) use config::Config;
use families::{Architecture, Entry};
use rename::Renamer;
pub(super) use vocabulary::token_lists;

use super::Format;
use crate::Transformer;
use crate::vocabulary::SpecialTokens;

pub(super) fn import(files: &ModelFiles) -> Result<Transformer> {
    let config = Config::read(&files.file("config.json"))?;
    let mut renamer;
    let layout = single::find(&config.get::<String>("model_type")?);
    common::check(&config, layout.as_ref().map(single::Layout::is_causal))?;
    let spec = if let Some(layout) = layout {
        renamer = Renamer::new(files.tensors()?);
        layout.import(config, &mut renamer)
    } else {
        let entry = Entry::find(&config)?;
        renamer = Renamer::new(files.tensors()?);
        match &entry.architecture {
            Architecture::Whisper => bart::whisper(&config, &mut renamer),
            Architecture::Bart(variant) => variant.text(&config, &mut renamer),
            Architecture::T5 { scales_if_tied } => t5::text(&config, &mut renamer, *scales_if_tied),
        }
    }?;
    let (tensors, special_tokens) = (renamer.finish()?, SpecialTokens::default());
    Ok(Transformer { spec, tensors, format: Format::HuggingFace, special_tokens })
}
