//! The tokens that begin and end a model's texts.

use std::path::Path;

use latimer_engine_core::{Result, TokenId};
use serde::Deserialize;

use crate::import::Config;
use crate::text::Tokenizer;
use crate::{Format, Transformer};

#[derive(Debug)]
pub(crate) struct Markers {
    /// Stands for an empty prompt.
    pub start: Option<TokenId>,
    pub ends: Vec<TokenId>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an id or a list of them")]
enum Ids {
    One(i64),
    Many(Vec<i64>),
}

impl Markers {
    /// By their ids, as Transformers has them, or else by their names.
    pub(crate) fn read(
        directory: &Path,
        transformer: &Transformer,
        tokenizer: &Tokenizer,
    ) -> Result<Self> {
        let settings = Config::merged(directory, &["config.json", "generation_config.json"])?;
        let size = transformer.vocabulary_size()?;
        let find = |key: &str, oldest: &str| -> Result<Vec<TokenId>> {
            let inner = format!("text_config.{key}_id");
            let stated = match settings.first(&[&format!("{key}_id"), &inner])? {
                Some(Ids::One(id)) => vec![id],
                Some(Ids::Many(ids)) => ids,
                None if transformer.format == Format::CTranslate2 => {
                    let name = settings.token(key).unwrap_or_else(|| oldest.to_owned());
                    return Ok(Vec::from_iter(tokenizer.vocabulary()?.id(&name)));
                }
                None => return Ok(Vec::from_iter(tokenizer.special(key).ok().flatten())),
            };
            let ids = stated.into_iter().filter_map(|id| u32::try_from(id).ok());
            Ok(ids.map(TokenId).filter(|id| id.index() < size).collect())
        };
        let oldest = &transformer.special_tokens;
        Ok(Self {
            start: find("bos_token", &oldest.bos_token)?.pop(),
            ends: find("eos_token", &oldest.eos_token)?,
        })
    }
}
