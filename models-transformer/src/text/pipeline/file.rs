//! The parts of `tokenizer.json` that tokenising needs.
//!
//! The `tokenizers` crate panics on some damaged files. So it is given single stages, each checked
//! first, and never the file.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::Value;
use tokenizers::models::bpe::{BPE, Vocab};
use tokenizers::{AddedToken, AddedVocabulary, NormalizerWrapper};

use super::{Model, Pipeline};
use crate::text::charsmap::Charsmap;
use crate::text::reserved::Reserved;
use crate::text::unigram::{Precision, Unigram};

#[derive(Deserialize)]
pub(super) struct TokenizerFile {
    added_tokens: Vec<AddedToken>,
    normalizer: Value,
    pre_tokenizer: Value,
    #[serde(default)]
    post_processor: Value,
    decoder: Value,
    model: ModelFile,
}

/// Older files do not name the model's type. The shape of its vocabulary tells.
#[derive(Deserialize)]
struct ModelFile {
    vocab: Vocabulary,
    #[serde(default)]
    merges: Vec<Merge>,
    unk_token: Option<String>,
    continuing_subword_prefix: Option<String>,
    end_of_word_suffix: Option<String>,
    #[serde(default)]
    fuse_unk: bool,
    #[serde(default)]
    byte_fallback: bool,
    #[serde(default)]
    ignore_merges: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Vocabulary {
    Unigram(Vec<(String, f64)>),
    BytePairs(Vocab),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Spaced(String),
    Pair(String, String),
}

impl Merge {
    fn into_pair(self) -> (String, String) {
        match self {
            Self::Pair(left, right) => (left, right),
            Self::Spaced(pair) => {
                let (left, right) = pair.split_once(' ').unwrap_or((&pair, ""));
                (left.to_owned(), right.to_owned())
            }
        }
    }
}

impl TokenizerFile {
    /// Also adds the file's special and language tokens to `reserved`.
    pub(super) fn build(self, reserved: &mut Reserved) -> tokenizers::Result<Pipeline> {
        if !has_sound_rules(&self.normalizer) {
            return Err("its normalisation rules are damaged".into());
        }
        // Some stages can only be read from text.
        let normaliser: Option<NormalizerWrapper> =
            serde_json::from_str(&self.normalizer.to_string())?;
        let words = serde_json::from_str(&self.pre_tokenizer.to_string())?;
        let is_byte_level = match self.decoder["type"].as_str() {
            Some("ByteLevel") => true,
            // A sequence restores SentencePiece's spaces and bytes in several stages.
            Some("Metaspace" | "Sequence") | None => false,
            Some(other) => return Err(format!("the decoder {other} is not implemented").into()),
        };

        let mut tokens = self.added_tokens;
        reserved.notice(tokens.iter().map(|token| &token.content));
        reserved.add(tokens.iter().filter(|token| token.special).map(|token| &token.content));
        tokens.retain(|token| !reserved.is_control(&token.content));
        let mut added = AddedVocabulary::new();
        added.add_tokens(&tokens, &BPE::default(), normaliser.as_ref());
        let (model, around) = (self.model.build(reserved)?, tokens_around(&self.post_processor));
        Ok(Pipeline { added, normaliser, words, model, is_byte_level, around })
    }
}

/// The special tokens that a post-processor's template puts before a single text, and after it.
fn tokens_around(processor: &Value) -> [Vec<String>; 2] {
    let template = processor["single"].as_array().map_or(&[][..], Vec::as_slice);
    let text = template.iter().position(|part| part.get("Sequence").is_some()).unwrap_or(0);
    let names = |parts: &[Value]| {
        parts
            .iter()
            .filter_map(|part| Some(part["SpecialToken"]["id"].as_str()?.to_owned()))
            .collect()
    };
    [names(&template[..text]), names(&template[text..])]
}

pub(in crate::text) fn has_sound_rules(stage: &Value) -> bool {
    match stage {
        Value::Array(stages) => stages.iter().all(has_sound_rules),
        Value::Object(fields) => match fields.get("precompiled_charsmap") {
            Some(table) => (table.as_str())
                .and_then(|table| BASE64_STANDARD.decode(table).ok())
                .is_some_and(|table| Charsmap::parse(&table).is_some()),
            None => stage["type"] != "Precompiled" && fields.values().all(has_sound_rules),
        },
        _ => true,
    }
}

impl ModelFile {
    /// Also adds the model's language tokens to `reserved`.
    fn build(self, reserved: &mut Reserved) -> tokenizers::Result<Model> {
        let affixes = [self.continuing_subword_prefix, self.end_of_word_suffix];
        if affixes.iter().flatten().any(|affix| !affix.is_empty()) {
            return Err("it marks words with an affix, which is not implemented".into());
        }
        match self.vocab {
            Vocabulary::Unigram(mut pieces) => {
                reserved.notice(pieces.iter().map(|(piece, _)| piece));
                let lowest = pieces.iter().map(|&(_, score)| score).fold(f64::MAX, f64::min);
                pieces.retain(|(piece, _)| !reserved.is_control(piece));
                let unigram = Unigram::new(pieces.into_iter().collect(), lowest, Precision::Double);
                Ok(Model::Unigram { unigram, byte_fallback: self.byte_fallback })
            }
            Vocabulary::BytePairs(ids) => {
                reserved.notice(ids.keys());
                let mut model = BPE::builder()
                    .vocab_and_merges(ids, self.merges.into_iter().map(Merge::into_pair).collect())
                    .fuse_unk(self.fuse_unk)
                    .byte_fallback(self.byte_fallback)
                    .ignore_merges(self.ignore_merges);
                if let Some(token) = self.unk_token {
                    model = model.unk_token(token);
                }
                Ok(Model::BytePairs(Box::new(model.build()?)))
            }
        }
    }
}
