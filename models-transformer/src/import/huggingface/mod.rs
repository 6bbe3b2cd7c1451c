//! Hugging Face directories: each family is a reading of `config.json` and a table of names.

mod bart;
mod common;
mod config;
mod embeddings;
mod families;
mod lexicon;
mod pieces;
mod rename;
mod single;
mod t5;

use std::path::Path;

use latimer_engine_core::Result;
use latimer_engine_core::formats::read_weights;

pub(crate) use config::Config;
use families::{Architecture, Entry};
pub(super) use lexicon::listing;
use rename::Renamer;

use super::Format;
use crate::Transformer;
use crate::lexicon::Markers;

pub(super) fn import(directory: &Path) -> Result<Transformer> {
    let config = Config::read(&directory.join("config.json"))?;
    let mut renamer;
    let layout = single::find(&config.get::<String>("model_type")?);
    common::check(&config, layout.as_ref().map(single::Layout::is_causal))?;
    let spec = if let Some(layout) = layout {
        renamer = Renamer::new(read_weights(directory)?);
        layout.import(config, &mut renamer)
    } else {
        let entry = Entry::find(&config)?;
        renamer = Renamer::new(read_weights(directory)?);
        match &entry.architecture {
            Architecture::Whisper => bart::whisper(&config, &mut renamer),
            Architecture::Bart(variant) => variant.text(&config, &mut renamer),
            Architecture::T5 { scales_if_tied } => t5::text(&config, &mut renamer, *scales_if_tied),
        }
    }?;
    let (tensors, markers) = (renamer.finish()?, Markers::default());
    Ok(Transformer { spec, tensors, format: Format::HuggingFace, markers })
}
