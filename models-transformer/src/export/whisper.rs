//! The files in which CTranslate2 and faster-whisper look for Whisper's tokens and settings.

use std::collections::BTreeMap;
use std::path::Path;

use latimer_engine_core::Result;
use latimer_engine_core::formats::read_json;
use serde::Deserialize;
use serde_json::json;

use super::Staging;
use crate::vocabulary::TokenList;
use crate::{Format, Transformer, alignment_heads};

/// The timestamps of a window, which older tokenizers leave out.
const TIMESTAMPS: usize = 1501;

/// Transformers' settings for generating, which it once kept in `config.json`.
#[derive(Deserialize)]
struct Generation {
    begin_suppress_tokens: Option<Vec<i64>>,
    lang_to_id: Option<BTreeMap<String, usize>>,
    suppress_tokens: Option<Vec<i64>>,
}

/// Writes the configuration and the vocabulary, and the number of mels unless that is there.
pub(super) fn describe(source: &Path, transformer: &Transformer, staging: &Staging) -> Result<()> {
    if !staging.path("preprocessor_config.json").exists() {
        let filter = transformer.tensors.require("encoder/conv1/weight")?;
        let settings = json!({ "feature_size": filter.shape().get(1) });
        staging.write_json("preprocessor_config.json", &settings)?;
    }
    let tokens = tokens(source, transformer.vocabulary_size()?)?;
    staging.write_json("vocabulary.json", &tokens)?;
    if transformer.format == Format::CTranslate2 {
        return staging.copy(source, |name| name == "config.json");
    }

    let own = source.join("generation_config.json");
    let generation: Generation =
        read_json(&if own.exists() { own } else { source.join("config.json") })?;
    let id = |name| tokens.iter().position(|token| token == name).unwrap_or(0);
    let mut lang_ids: Vec<usize> = match generation.lang_to_id {
        Some(ids) => ids.into_values().collect(),
        None => (id("<|startoftranscript|>") + 1..id("<|translate|>")).collect(),
    };
    lang_ids.sort_unstable();
    let heads = alignment_heads(source, &transformer.spec.decoder)?;
    let config = json!({
        "alignment_heads": Vec::from_iter(heads.iter().map(|head| [head.layer, head.head])),
        "lang_ids": lang_ids,
        "suppress_ids": generation.suppress_tokens.unwrap_or_default(),
        "suppress_ids_begin": generation.begin_suppress_tokens.unwrap_or_default(),
    });
    staging.write_json("config.json", &config)
}

/// A token for each of `size` ids.
fn tokens(source: &Path, size: usize) -> Result<Vec<String>> {
    let mut list = TokenList::of_whisper(source, size)?;
    if list.tokens.len() + TIMESTAMPS == size {
        let timestamp = |step| format!("<|{}.{:02}|>", step / 50, step % 50 * 2);
        list.tokens.extend((0..TIMESTAMPS).map(timestamp));
    }
    if list.tokens.len() == size { Ok(list.tokens) } else { Err(list.misfit(size)) }
}
