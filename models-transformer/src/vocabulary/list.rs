//! A model's tokens in the order of their ids, from whichever file lists them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use latimer_engine_core::formats::read_json;
use latimer_engine_core::{Error, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// A list of tokens, and the file that it came from.
#[derive(Clone, Debug)]
pub struct TokenList {
    /// The file, for errors.
    pub path: PathBuf,
    /// Each id's token. An id that the file skips has the empty token.
    pub tokens: Vec<String>,
}

#[derive(Deserialize)]
struct TokenizerFile {
    #[serde(default)]
    added_tokens: Vec<AddedToken>,
    model: TokenizerModel,
}

#[derive(Deserialize)]
struct AddedToken {
    id: usize,
    content: String,
}

#[derive(Deserialize)]
struct TokenizerModel {
    vocab: ModelTokens,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a BPE or Unigram vocabulary")]
enum ModelTokens {
    Ids(HashMap<String, usize>),
    Scores(Vec<(String, IgnoredAny)>),
}

impl TokenList {
    /// Reads CTranslate2's `<stem>.json` or `<stem>.txt`, if `directory` has either.
    pub fn from_ctranslate2(directory: &Path, stem: &str) -> Result<Option<Self>> {
        let (json, text) =
            (directory.join(format!("{stem}.json")), directory.join(format!("{stem}.txt")));
        if json.exists() {
            return Ok(Some(Self { tokens: read_json(&json)?, path: json }));
        }
        if !text.exists() {
            return Ok(None);
        }
        let content = std::fs::read_to_string(&text).map_err(|error| Error::model(&text, error))?;
        let content = content.trim_start_matches('\u{feff}');
        // A token may end in a carriage return. Only one on every line belongs to the line's end.
        let windows = content.matches('\n').count() == content.matches("\r\n").count();
        let lines = content.split_terminator(if windows { "\r\n" } else { "\n" });
        let tokens = lines.map(str::to_owned).collect();
        Ok(Some(Self { path: text, tokens }))
    }

    /// Reads a byte-pair vocabulary from `tokenizer.json`, or else from `vocab.json` and
    /// `added_tokens.json`, if `directory` has them. The model has `size` ids.
    pub fn from_byte_pairs(directory: &Path, size: usize) -> Result<Option<Self>> {
        let [whole, plain, added] =
            ["tokenizer.json", "vocab.json", "added_tokens.json"].map(|name| directory.join(name));
        if whole.exists() {
            return Self::from_tokenizer(&whole, size).map(Some);
        }
        if !plain.exists() {
            return Ok(None);
        }
        let mut list = Self::from_map(&plain, size)?;
        if added.exists() {
            list.place(read_json::<HashMap<String, usize>>(&added)?, size)?;
        }
        Ok(Some(list))
    }

    /// Reads Whisper's vocabulary of `size` ids from a directory of either kind.
    pub fn of_whisper(directory: &Path, size: usize) -> Result<Self> {
        let list = match Self::from_ctranslate2(directory, "vocabulary")? {
            Some(list) => Some(list),
            None => Self::from_byte_pairs(directory, size)?,
        };
        let missing = "the model has no vocabulary: tokenizer.json, vocab.json, vocabulary.json or vocabulary.txt";
        list.ok_or_else(|| Error::model(directory, missing))
    }

    /// An error for a list that does not go with weights for `size` ids.
    pub fn misfit(&self, size: usize) -> Error {
        let count = self.tokens.len();
        let reason = format!(
            "its {count} tokens do not fit the weights, which have {size}; it may belong to another model"
        );
        Error::model(&self.path, reason)
    }

    /// Reads a `tokenizer.json` whose ids lie below `limit`.
    pub(crate) fn from_tokenizer(path: &Path, limit: usize) -> Result<Self> {
        let file: TokenizerFile = read_json(path)?;
        let mut list = Self { path: path.to_owned(), tokens: Vec::new() };
        match file.model.vocab {
            ModelTokens::Ids(ids) => list.place(ids, limit)?,
            ModelTokens::Scores(scores) => {
                list.place(scores.into_iter().map(|(token, _)| token).zip(0..), limit)?;
            }
        }
        list.place(file.added_tokens.into_iter().map(|token| (token.content, token.id)), limit)?;
        Ok(list)
    }

    /// Reads a JSON object that gives each token an id below `limit`.
    pub(crate) fn from_map(path: &Path, limit: usize) -> Result<Self> {
        let mut list = Self { path: path.to_owned(), tokens: Vec::new() };
        list.place(read_json::<HashMap<String, usize>>(path)?, limit)?;
        Ok(list)
    }

    /// Puts each token at its id, which has to lie below `limit`.
    pub(crate) fn place(
        &mut self,
        ids: impl IntoIterator<Item = (String, usize)>,
        limit: usize,
    ) -> Result<()> {
        for (token, id) in ids {
            if id >= limit {
                let reason =
                    format!("this belongs to another model: the weights have no token {id}");
                return Err(Error::model(&self.path, reason));
            }
            self.tokens.resize(self.tokens.len().max(id + 1), String::new());
            self.tokens[id] = token;
        }
        Ok(())
    }
}
