//! What a wav2vec2's ids stand for.

use std::path::Path;

use latimer_engine_core::formats::read_json;
use latimer_engine_core::{Error, Result};

use crate::Transformer;
use crate::import::Config;
use crate::vocabulary::TokenList;

/// Tokenizers add a few tokens that the model has no row for.
const SLACK: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Alphabet {
    /// One for each id.
    pub letters: Vec<String>,
    pub(super) blank: usize,
    /// Ends a word.
    pub(super) delimiter: String,
    pub(super) lowers_case: bool,
}

impl Alphabet {
    pub(crate) fn read(directory: &Path, transformer: &Transformer) -> Result<Self> {
        let size = transformer.vocabulary_size()?;
        let settings =
            Config::merged(directory, &["special_tokens_map.json", "tokenizer_config.json"])?;
        // CTranslate2's converter lists the letters in the order of this file, not of their ids.
        let [map, added] = ["vocab.json", "added_tokens.json"].map(|name| directory.join(name));
        let mut list = match TokenList::from_ctranslate2(directory, "vocabulary")? {
            Some(list) if !map.exists() => list,
            _ => TokenList::from_map(&map, size + SLACK)?,
        };
        if added.exists() {
            list.place(read_json::<std::collections::HashMap<_, _>>(&added)?, size + SLACK)?;
        }
        if list.tokens.len().abs_diff(size) > SLACK {
            return Err(list.misfit(size));
        }
        let mut letters = list.tokens;
        letters.resize(size, String::new());

        let named = settings.token("pad_token");
        let names = named.as_deref().into_iter().chain(["<pad>", "[PAD]"]);
        let blank =
            names.filter_map(|name| letters.iter().position(|letter| letter == name)).next();
        Ok(Self {
            blank: blank.ok_or_else(|| {
                Error::model(&list.path, "it has no pad token to stand for a blank")
            })?,
            delimiter: settings.token("word_delimiter_token").unwrap_or_else(|| "|".into()),
            lowers_case: settings.get_or("do_lower_case", false)?,
            letters,
        })
    }
}
