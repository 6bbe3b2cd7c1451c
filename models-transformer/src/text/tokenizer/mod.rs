//! Text and ids, for a model with a single stack. As in Transformers, the name of a special token
//! in a text is that token.

mod bytes;
mod files;
mod truncated;

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use latimer_engine_core::{Error, Result, TokenId, ensure_request};

use super::task_info::TaskInfo;
use crate::import::Config;
use crate::vocabulary::TokenList;
use crate::{Family, Transformer};

/// A directory's tokenizer and its list of tokens. Each is read at its first use, since a caller
/// with ids of its own needs neither.
pub struct Tokenizer {
    directory: PathBuf,
    /// The ids that the model has.
    size: usize,
    is_encoder: bool,
    scores_pairs: bool,
    pub(crate) settings: Config,
    tokenizer: OnceLock<Result<tokenizers::Tokenizer>>,
    vocabulary: OnceLock<Result<TokenTable>>,
}

/// A name for each of a model's ids.
#[derive(Debug)]
pub struct TokenTable {
    tokens: Vec<String>,
    ids: HashMap<String, TokenId>,
}

/// A text's ids.
pub(crate) struct Tokenized {
    /// The special ones that go before it, its own, and those that go after it.
    pub ids: Vec<TokenId>,
    /// How many go after it.
    pub closing: usize,
}

impl Tokenizer {
    pub(crate) fn new(directory: &Path, transformer: &Transformer) -> Result<Self> {
        let files = ["config.json", "special_tokens_map.json", "tokenizer_config.json"];
        let is_encoder = transformer.spec.family == Family::Encoder;
        Ok(Self {
            directory: directory.to_owned(),
            size: transformer.vocabulary_size()?,
            is_encoder,
            scores_pairs: is_encoder && TaskInfo::read(directory)?.scores_pairs,
            settings: Config::merged(directory, &files)?,
            tokenizer: OnceLock::new(),
            vocabulary: OnceLock::new(),
        })
    }

    /// The names of the ids.
    pub fn vocabulary(&self) -> Result<&TokenTable> {
        self.vocabulary.get_or_init(|| self.list()).as_ref().map_err(Error::clone)
    }

    /// The ids of `text`, with the special ones that the model expects around it.
    pub fn encode(&self, text: &str) -> Result<Vec<TokenId>> {
        self.tokenize(text, true).map(|tokenized| tokenized.ids)
    }

    /// The text of `ids`, without the special ones.
    pub fn decode(&self, ids: &[TokenId]) -> Result<String> {
        let ids = Vec::from_iter(ids.iter().map(|id| id.0));
        self.tokenizer()?.decode(&ids, true).map_err(|error| failure(&error))
    }

    /// Fails unless a text can be given to the model on its own.
    pub fn check(&self) -> Result<()> {
        if self.scores_pairs {
            let reason = "this model scores pairs of texts, so its vector for one text means nothing; \
                          it is for `latimer rerank`, so choose one that is trained to embed";
            return Err(Error::model(&self.directory, reason));
        }
        self.tokenizer().map(drop)
    }

    /// Unless it is `framed`, nothing goes around the text.
    pub(crate) fn tokenize(&self, text: &str, framed: bool) -> Result<Tokenized> {
        let tokenizer = self.tokenizer()?;
        let encoding = tokenizer.encode_fast(text, framed).map_err(|error| failure(&error))?;
        let added = encoding.get_special_tokens_mask();
        let closing = added.iter().skip(1).rev().take_while(|&&added| added == 1).count();
        let mut ids = Vec::from_iter(encoding.get_ids().iter().copied().map(TokenId));
        // Some tokenizers leave the start token to their configuration.
        if framed
            && added.first() != Some(&1)
            && self.settings.get("add_bos_token").unwrap_or(false)
        {
            let start =
                self.settings.token("bos_token").and_then(|start| tokenizer.token_to_id(&start));
            ids.splice(..0, start.map(TokenId));
        }
        self.check_ids(&ids).map(|()| Tokenized { ids, closing })
    }

    /// Fails if the model lacks one of `ids`.
    pub(crate) fn check_ids(&self, ids: &[TokenId]) -> Result<()> {
        for id in ids {
            ensure_request!(
                id.index() < self.size,
                "token {id} is outside the vocabulary of {}",
                self.size
            );
        }
        Ok(())
    }

    /// The id that the tokenizer has for the special token under `key`.
    pub(crate) fn special(&self, key: &str) -> Result<Option<TokenId>> {
        let tokenizer = self.tokenizer()?;
        Ok(self.settings.token(key).and_then(|token| tokenizer.token_to_id(&token)).map(TokenId))
    }

    /// The names that stand for special tokens in a text.
    pub(crate) fn special_names(&self) -> Result<impl Iterator<Item = &str>> {
        let added = self.tokenizer()?.get_added_vocabulary().get_added_tokens_decoder().values();
        Ok(added.filter(|token| token.special).map(|token| token.content.as_str()))
    }

    fn tokenizer(&self) -> Result<&tokenizers::Tokenizer> {
        let read = || files::read(&self.directory, &self.settings, self.is_encoder);
        self.tokenizer.get_or_init(read).as_ref().map_err(Error::clone)
    }

    fn list(&self) -> Result<TokenTable> {
        let mut tokens = match TokenList::from_ctranslate2(&self.directory, "vocabulary")? {
            Some(list) => list.tokens,
            None => {
                let tokenizer = self.tokenizer()?;
                let named = (0..self.size as u32).map(|id| tokenizer.id_to_token(id));
                // Embeddings are padded to round sizes.
                let mut spare = (0..).map(|index| format!("<extra_id_{index}>"));
                named.filter_map(|token| token.or_else(|| spare.next())).collect()
            }
        };
        tokens.truncate(self.size);
        let ids =
            tokens.iter().enumerate().rev().map(|(id, token)| (token.clone(), TokenId(id as u32)));
        Ok(TokenTable { ids: ids.collect(), tokens })
    }
}

impl TokenTable {
    /// The id of `token`, if it has one.
    pub fn id(&self, token: &str) -> Option<TokenId> {
        self.ids.get(token).copied()
    }

    /// The token with `id`, if there is one.
    pub fn token(&self, id: TokenId) -> Option<&str> {
        self.tokens.get(id.index()).map(String::as_str)
    }

    /// Each id's token.
    pub fn tokens(&self) -> &[String] {
        &self.tokens
    }
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokenizer").field("directory", &self.directory).finish_non_exhaustive()
    }
}

fn failure(error: &tokenizers::Error) -> Error {
    let reason = error.to_string().replace(char::is_control, " ");
    Error::Request(format!("the model's tokenizer fails on this text: {reason}"))
}
