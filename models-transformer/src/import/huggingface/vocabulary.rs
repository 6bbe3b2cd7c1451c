//! Lists a text model's tokens as CTranslate2's converter would, so that a directory behaves like
//! its conversion.

use std::collections::HashMap;
use std::path::Path;

use latimer_engine_core::Result;
use latimer_engine_core::formats::read_json;
use serde::Deserialize;

use super::families::Start;
use super::{Config, Entry};
use crate::Transformer;
use crate::vocabulary::TokenList;
use crate::vocabulary::{SpecialTokens, TokenLists};

/// Embeddings are padded to round sizes, and tokenizers have masks that fine-tuned models lack.
/// A difference of more ids than this means that the two do not belong together.
const SLACK: usize = 256;

/// What a directory says about its tokenizer.
pub(super) struct Tokenizer<'a> {
    pub directory: &'a Path,
    /// `tokenizer_config.json`, over `special_tokens_map.json`, over `config.json`.
    pub settings: Config,
    /// No id may reach this.
    pub limit: usize,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Token {
    Plain(String),
    Described { content: String },
}

pub(in crate::import) fn token_lists(
    directory: &Path,
    transformer: &Transformer,
) -> Result<TokenLists> {
    let config = super::read_config(&directory.join("config.json"))?;
    let entry = Entry::find(&config)?;
    let target_rows = transformer.vocabulary_size()?;
    let source_rows = transformer.tensors.require("encoder/embeddings_0/weight")?.rows();
    let mut settings = config.clone();
    for name in ["special_tokens_map.json", "tokenizer_config.json"] {
        settings.overlay(&directory.join(name))?;
    }
    let tokenizer = Tokenizer { directory, settings, limit: source_rows + SLACK };

    let fit = |mut list: TokenList, rows: usize| {
        let missing = rows.saturating_sub(list.tokens.len());
        if rows.abs_diff(list.tokens.len()) > SLACK {
            return Err(list.misfit(rows));
        }
        let (before, after) = entry.filler;
        list.tokens.extend((0..missing).map(|index| format!("{before}{index}{after}")));
        list.tokens.truncate(rows);
        Ok(list)
    };
    let tokens = fit(tokenizer.tokens(entry)?, source_rows)?;
    let (source, target) = if tokenizer.settings.get_or("separate_vocabs", false)? {
        let target =
            TokenList::from_map(&directory.join("target_vocab.json"), target_rows + SLACK)?;
        (vec![tokens], fit(target, target_rows)?)
    } else {
        (Vec::new(), tokens)
    };

    let eos_token = tokenizer.special("eos_token", "</s>")?;
    let bos_token = match entry.start {
        Start::Padding => tokenizer.special("pad_token", "<pad>")?,
        Start::Beginning | Start::End | Start::Language => tokenizer.special("bos_token", "<s>")?,
    };
    let decoder_start_token = match (entry.start, config.optional("decoder_start_token_id")?) {
        // Any token will do, since its embedding is not used.
        _ if transformer.spec.starts_from_zero => Some(&eos_token),
        (Start::Beginning, _) => Some(&bos_token),
        (Start::Language, _) => {
            let class = config.optional::<String>("tokenizer_class")?;
            class.is_some_and(|class| class != "MBartTokenizer").then_some(&eos_token)
        }
        (_, Some::<usize>(id)) => Some(target.tokens.get(id).ok_or_else(|| {
            config.error(format!("decoder_start_token_id {id} is outside the vocabulary"))
        })?),
        (Start::Padding, None) => Some(&bos_token),
        (Start::End, None) => Some(&eos_token),
    };
    let special_tokens = SpecialTokens {
        decoder_start_token: decoder_start_token.cloned(),
        unk_token: tokenizer.special("unk_token", "<unk>")?,
        bos_token,
        eos_token,
        ..SpecialTokens::default()
    };
    Ok(TokenLists { source, target, special_tokens })
}

impl Tokenizer<'_> {
    /// The special tokens that have no role of their own, such as languages.
    pub(super) fn additional(&self) -> Vec<String> {
        // Transformers 5 renamed the list to a key that Transformers 4 had used for a map.
        let lists = ["additional_special_tokens", "extra_special_tokens"]
            .map(|key| self.settings.get::<Vec<Token>>(key).unwrap_or_default());
        lists.into_iter().flatten().map(Token::text).collect()
    }

    fn special(&self, key: &str, usual: &str) -> Result<String> {
        Ok(self.settings.optional(key)?.map_or_else(|| usual.to_owned(), Token::text))
    }

    fn tokens(&self, entry: &Entry) -> Result<TokenList> {
        let [whole, added] =
            ["tokenizer.json", "added_tokens.json"].map(|name| self.directory.join(name));
        let mut list = if whole.exists() {
            TokenList::from_tokenizer(&whole, self.limit)?
        } else {
            (entry.fallback)(self)?
        };
        if added.exists() {
            list.place(read_json::<HashMap<String, usize>>(&added)?, self.limit)?;
        }
        let described: HashMap<String, Token> =
            self.settings.get_or("added_tokens_decoder", HashMap::new())?;
        let ids =
            described.into_iter().filter_map(|(id, token)| Some((token.text(), id.parse().ok()?)));
        list.place(ids, self.limit)?;
        Ok(list)
    }
}

impl Token {
    fn text(self) -> String {
        let (Self::Plain(text) | Self::Described { content: text }) = self;
        text
    }
}
