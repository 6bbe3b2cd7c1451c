//! What a text model calls its tokens, and which ones it expects around a sentence.

use std::path::Path;

use latimer_engine_core::{Error, Result, TokenId};
use serde::{Deserialize, Serialize};

use crate::vocabulary::TokenList;
use crate::{Family, Transformer, Vocabulary, import};

/// The vocabularies of a text model, and its conventions for them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Vocabularies {
    /// One for each factor of a source token. Most models have a single factor.
    pub source: Vec<Vocabulary>,
    /// The decoder's.
    pub target: Vocabulary,
    /// Whether each source is to be given [`Vocabulary::bos`] at its start.
    pub add_source_bos: bool,
    /// Whether each source is to be given [`Vocabulary::eos`] at its end.
    pub add_source_eos: bool,
    /// The decoder's first token. Without one, a target prefix has to supply it.
    pub decoder_start: Option<String>,
}

/// The special tokens, under the keys that CTranslate2's `config.json` has for them.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct SpecialTokens {
    pub add_source_bos: bool,
    pub add_source_eos: bool,
    pub bos_token: String,
    pub decoder_start_token: Option<String>,
    pub eos_token: String,
    pub unk_token: String,
}

/// A vocabularies as an importer finds it, before it is checked and indexed.
pub(crate) struct TokenLists {
    /// Empty if the source shares the target's tokens.
    pub source: Vec<TokenList>,
    pub target: TokenList,
    pub special_tokens: SpecialTokens,
}

impl Vocabularies {
    /// Reads the vocabularies in `directory`, which `transformer` was imported from.
    pub fn read(directory: &Path, transformer: &Transformer) -> Result<Self> {
        let TokenLists { source, target, special_tokens } =
            TokenLists::read(directory, transformer)?;
        let target = Vocabulary::new(&target.tokens, &special_tokens);
        let source = match &source[..] {
            [] => vec![target.clone(); transformer.source_embeddings().len()],
            lists => {
                lists.iter().map(|list| Vocabulary::new(&list.tokens, &special_tokens)).collect()
            }
        };
        Ok(Self {
            source,
            target,
            add_source_bos: special_tokens.add_source_bos,
            add_source_eos: special_tokens.add_source_eos,
            decoder_start: special_tokens.decoder_start_token,
        })
    }

    /// The encoder's input for a source, given as its ids in each factor's vocabulary.
    ///
    /// The encoder reads all factors from one table, so they take turns, and each one's ids
    /// follow on from the last's.
    pub fn source_input(&self, factors: &[Vec<TokenId>]) -> Vec<TokenId> {
        let len = factors.iter().map(Vec::len).min().unwrap_or(0);
        let mut input = Vec::with_capacity(len * factors.len());
        for position in 0..len {
            let mut first = 0;
            for (ids, vocabulary) in factors.iter().zip(&self.source) {
                input.push(ids[position].plus(first));
                first += vocabulary.len() as u32;
            }
        }
        input
    }
}

impl TokenLists {
    /// Reads the lists, and checks them against the weights.
    pub(crate) fn read(directory: &Path, transformer: &Transformer) -> Result<Self> {
        transformer.require(Family::Text)?;
        let token_lists = import::token_lists(directory, transformer)?;
        let (tables, lists) = (transformer.source_embeddings(), token_lists.source.len());
        if lists != 0 && lists != tables.len() {
            let factors = tables.len();
            let reason =
                format!("the model has {factors} source factors, and vocabularies for {lists}");
            return Err(Error::model(directory, reason));
        }

        let check = |list: &TokenList, rows: usize, exact: bool| {
            let listed = list.tokens.len();
            let len =
                listed + usize::from(!list.tokens.contains(&token_lists.special_tokens.unk_token));
            // A model may have no row for the unknown token, unless another factor's rows follow.
            if len == rows || (listed == rows && !exact) { Ok(()) } else { Err(list.misfit(rows)) }
        };
        check(&token_lists.target, transformer.vocabulary_size()?, false)?;
        for (factor, table) in tables.iter().enumerate() {
            let list = token_lists.source.get(factor).unwrap_or(&token_lists.target);
            check(list, table.rows(), factor + 1 < tables.len())?;
        }
        Ok(token_lists)
    }
}

impl Default for SpecialTokens {
    fn default() -> Self {
        Self {
            add_source_bos: false,
            add_source_eos: false,
            bos_token: "<s>".into(),
            decoder_start_token: Some("<s>".into()),
            eos_token: "</s>".into(),
            unk_token: "<unk>".into(),
        }
    }
}
