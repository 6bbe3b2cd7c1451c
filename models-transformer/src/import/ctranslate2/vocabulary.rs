//! Finds a text model's vocabularies: one for both sides, one for each, or one for each factor.

use std::path::Path;

use latimer_engine_core::{Error, Result};

use crate::Transformer;
use crate::vocabulary::TokenList;
use crate::vocabulary::TokenLists;

pub(in crate::import) fn token_lists(
    directory: &Path,
    transformer: &Transformer,
) -> Result<TokenLists> {
    let read = |side: &str| TokenList::from_ctranslate2(directory, &format!("{side}_vocabulary"));
    let require = |side: &str| {
        let missing = format!(
            "a vocabulary is missing: {side}_vocabulary or shared_vocabulary, as .json or .txt"
        );
        read(side)?.ok_or_else(|| Error::model(directory, missing))
    };
    let special_tokens = transformer.special_tokens.clone();
    if let Some(target) = read("shared")? {
        return Ok(TokenLists { source: Vec::new(), target, special_tokens });
    }
    let source = match transformer.source_embeddings().len() {
        1 => vec![read("source_1")?.map_or_else(|| require("source"), Ok)?],
        factors => (1..=factors).map(|n| require(&format!("source_{n}"))).collect::<Result<_>>()?,
    };
    Ok(TokenLists { source, target: require("target")?, special_tokens })
}
