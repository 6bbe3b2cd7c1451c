//! Hugging Face's tokenizers: added tokens, a normaliser, a cut into words, and a model.
//!
//! The stages are the `tokenizers` crate's, but for the unigram model, whose trie there has a hash
//! map in every node.

mod file;

use std::path::Path;

use latimer_engine_core::formats::read_json;
use latimer_engine_core::{Error, Result};
use tokenizers::models::bpe::{BPE, Vocab};
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::{
    AddedVocabulary, Decoder, Model as _, NormalizerWrapper, OffsetReferential, OffsetType,
    PreTokenizer, PreTokenizerWrapper,
};

use self::file::TokenizerFile;
pub(super) use self::file::has_sound_rules;
use super::reserved::Reserved;
use super::segmenter::Piece;
use super::sentencepiece::{self, SPACE};
use super::unigram::Unigram;

pub(super) struct Pipeline {
    /// Those that are ordinary words. Special ones are never looked for in text.
    added: AddedVocabulary,
    normaliser: Option<NormalizerWrapper>,
    words: Option<PreTokenizerWrapper>,
    model: Model,
    pub(super) is_byte_level: bool,
    /// The special tokens that it puts before a text, and after it.
    pub(super) around: [Vec<String>; 2],
}

enum Model {
    Unigram { unigram: Unigram, byte_fallback: bool },
    BytePairs(Box<BPE>),
}

impl Pipeline {
    /// Reads a `tokenizer.json`, and adds its special and language tokens to `reserved`.
    pub(super) fn read(path: &Path, reserved: &mut Reserved) -> Result<Self> {
        read_json::<TokenizerFile>(path)?.build(reserved).map_err(|error| unusable(path, &error))
    }

    /// Reads a byte-level model from its `merges.txt`.
    pub(super) fn read_merges(path: &Path) -> Result<Self> {
        Ok(Self {
            added: AddedVocabulary::new(),
            normaliser: None,
            words: Some(ByteLevel::default().add_prefix_space(false).into()),
            model: Model::BytePairs(Box::new(byte_pairs(path)?)),
            is_byte_level: true,
            around: Default::default(),
        })
    }

    pub(super) fn cut(&self, text: &str) -> tokenizers::Result<Vec<Piece>> {
        let mut text = self.added.extract_and_normalize(self.normaliser.as_ref(), text);
        if let Some(words) = &self.words {
            words.pre_tokenize(&mut text)?;
        }
        let mut pieces = Vec::new();
        for (word, _, added) in text.get_splits(OffsetReferential::Normalized, OffsetType::None) {
            match added.as_deref() {
                Some([token, ..]) => {
                    pieces.extend(self.added.simple_id_to_token(token.id).map(Piece::Known));
                }
                _ => pieces.extend(self.model.cut(word)?),
            }
        }
        // SentencePiece drops a space at the end, so no model has learnt what one means.
        pieces.pop_if(|last| matches!(last, Piece::Known(piece) if piece.chars().eq([SPACE])));
        Ok(pieces)
    }

    pub(super) fn text_of<'a>(&self, pieces: impl Iterator<Item = &'a str>) -> String {
        match self.is_byte_level {
            true => {
                ByteLevel::default().decode(pieces.map(Into::into).collect()).unwrap_or_default()
            }
            false => sentencepiece::text_of(pieces),
        }
    }
}

impl Model {
    fn cut(&self, word: &str) -> tokenizers::Result<Vec<Piece>> {
        match self {
            Self::Unigram { unigram, byte_fallback } => {
                Ok(sentencepiece::spell(&unigram.cut(word), unigram.pieces(), *byte_fallback))
            }
            Self::BytePairs(model) => {
                let piece = |token: tokenizers::Token| match &model.unk_token {
                    Some(unknown) if *unknown == token.value => Piece::Unknown(token.value),
                    _ => Piece::Known(token.value),
                };
                Ok(model.tokenize(word)?.into_iter().map(piece).collect())
            }
        }
    }
}

/// The model that `merges.txt` makes with the `vocab.json` beside it.
pub(super) fn byte_pairs(path: &Path) -> Result<BPE> {
    let ids: Vocab = read_json(&path.with_file_name("vocab.json"))?;
    let lines = std::fs::read_to_string(path).map_err(|error| Error::model(path, error))?;
    let lines = lines.trim_start_matches('\u{feff}').lines();
    let pairs = lines.filter(|line| !line.starts_with("#version"));
    let pairs = pairs.filter_map(|line| line.split_once(' '));
    let merges = pairs.map(|(left, right)| (left.to_owned(), right.to_owned())).collect();
    BPE::builder().vocab_and_merges(ids, merges).build().map_err(|error| unusable(path, &error))
}

pub(super) fn unusable(path: &Path, error: &tokenizers::Error) -> Error {
    let reason = error.to_string().replace(char::is_control, " ");
    Error::model(path, format!("this tokenizer cannot be used ({reason}); download it again"))
}
