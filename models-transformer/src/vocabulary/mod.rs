//! Tokens and their ids, in both directions.

mod list;
mod seq2seq;

use std::collections::HashMap;
use std::sync::Arc;

use latimer_engine_core::TokenId;

pub use list::TokenList;
pub use seq2seq::Vocabularies;
pub(crate) use seq2seq::{SpecialTokens, TokenLists};

/// The tokens of one side of a model. Clones share them.
#[derive(Clone, Debug)]
pub struct Vocabulary(Arc<Tables>);

#[derive(Debug)]
struct Tables {
    tokens: Vec<Arc<str>>,
    ids: HashMap<Arc<str>, TokenId>,
    unknown: TokenId,
    bos: String,
    eos: String,
}

impl Vocabulary {
    /// A token that is listed twice has its first id, and the unknown token is added if it is not
    /// listed at all.
    pub(crate) fn new(listed: &[String], special_tokens: &SpecialTokens) -> Self {
        let mut tokens: Vec<Arc<str>> = listed.iter().map(|token| token.as_str().into()).collect();
        let unknown = listed.iter().position(|token| *token == special_tokens.unk_token);
        if unknown.is_none() {
            tokens.push(special_tokens.unk_token.as_str().into());
        }
        let numbered =
            tokens.iter().enumerate().map(|(id, token)| (token.clone(), TokenId(id as u32)));
        Self(Arc::new(Tables {
            ids: numbered.rev().collect(),
            unknown: TokenId(unknown.unwrap_or(listed.len()) as u32),
            bos: special_tokens.bos_token.clone(),
            eos: special_tokens.eos_token.clone(),
            tokens,
        }))
    }

    /// The id of `token`, if it has one.
    pub fn id(&self, token: &str) -> Option<TokenId> {
        self.0.ids.get(token).copied()
    }

    /// The id of `token`, or else of the unknown token.
    pub fn id_or_unknown(&self, token: &str) -> TokenId {
        self.id(token).unwrap_or(self.0.unknown)
    }

    /// The token with `id`, or else the unknown token.
    pub fn token(&self, id: TokenId) -> &str {
        self.0.tokens.get(id.index()).map_or(self.unknown(), |token| token)
    }

    /// The number of ids.
    #[expect(clippy::len_without_is_empty, reason = "there is always the unknown token")]
    pub fn len(&self) -> usize {
        self.0.tokens.len()
    }

    /// The token that stands for any that is not listed.
    pub fn unknown(&self) -> &str {
        &self.0.tokens[self.0.unknown.index()]
    }

    /// The token that begins a sentence. A model that never uses it need not list it.
    pub fn bos(&self) -> &str {
        &self.0.bos
    }

    /// The token that ends a sentence.
    pub fn eos(&self) -> &str {
        &self.0.eos
    }
}
