//! Reads a whole tokenizer: from `tokenizer.json`, or from the files that came before that.

use std::collections::BTreeMap;
use std::path::Path;

use latimer_engine_core::formats::read_json;
use latimer_engine_core::{Error, Result};
use serde::Deserialize;
use serde_json::Value;
use tokenizers::models::bpe::Vocab;
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::processors::bert::BertProcessing;
use tokenizers::{AddedToken, Tokenizer};

use crate::import::Config;
use crate::text::pipeline::{byte_pairs, has_sound_rules, unusable};

/// The part of `tokenizer.json` on whose damage the crate would panic.
#[derive(Deserialize)]
struct Hazard {
    #[serde(default)]
    normalizer: Value,
}

pub(super) fn read(directory: &Path, settings: &Config, is_encoder: bool) -> Result<Tokenizer> {
    let [whole, merges, pieces] =
        ["tokenizer.json", "merges.txt", "vocab.txt"].map(|name| directory.join(name));
    if whole.is_file() {
        return read_whole(&whole);
    }
    // Each with its usual tokens for the start, the end and the rest.
    let (mut tokenizer, frame, others) = if merges.is_file() {
        let mut tokenizer = Tokenizer::new(byte_pairs(&merges)?);
        let bytes =
            ByteLevel::default().add_prefix_space(settings.get_or("add_prefix_space", false)?);
        tokenizer.with_pre_tokenizer(Some(bytes)).with_decoder(Some(bytes));
        (tokenizer, ["<s>", "</s>"], &["<|endoftext|>", "<mask>", "<pad>", "<unk>"][..])
    } else if pieces.is_file() {
        (word_pieces(&pieces, settings)?, ["[CLS]", "[SEP]"], &["[MASK]", "[PAD]", "[UNK]"][..])
    } else {
        let reason = "there is no tokenizer here; add the original model's tokenizer.json and tokenizer_config.json";
        return Err(Error::model(directory, reason));
    };

    // Added tokens get the next ids, in order.
    let mut added: BTreeMap<u32, AddedToken> =
        settings.get_or("added_tokens_decoder", BTreeMap::new())?;
    let plain = directory.join("added_tokens.json");
    if added.is_empty() && plain.is_file() {
        let ids = read_json::<BTreeMap<String, u32>>(&plain)?.into_iter();
        added.extend(ids.map(|(token, id)| (id, AddedToken::from(token, false))));
    }
    let usual = frame.iter().chain(others).filter(|name| tokenizer.token_to_id(name).is_some());
    let usual = Vec::from_iter(usual.map(|&name| AddedToken::from(name, true)));
    tokenizer.add_tokens(&Vec::from_iter(usual.into_iter().chain(added.into_values())));

    // Only an encoder's texts are framed on both sides.
    let [start, end] =
        frame.map(|name| tokenizer.token_to_id(name).map(|id| (name.to_owned(), id)));
    let frame = end.zip(start).filter(|_| is_encoder);
    tokenizer.with_post_processor(frame.map(|(end, start)| BertProcessing::new(end, start)));
    Ok(tokenizer)
}

fn read_whole(path: &Path) -> Result<Tokenizer> {
    if !has_sound_rules(&read_json::<Hazard>(path)?.normalizer) {
        return Err(unusable(path, &"its normalisation rules are damaged".into()));
    }
    let mut tokenizer: Tokenizer = read_json(path)?;
    tokenizer.with_padding(None).with_truncation(None).map_err(|error| unusable(path, &error))?;
    Ok(tokenizer)
}

fn word_pieces(path: &Path, settings: &Config) -> Result<Tokenizer> {
    let lines = std::fs::read_to_string(path).map_err(|error| Error::model(path, error))?;
    let ids: Vocab =
        lines.trim_start_matches('\u{feff}').lines().map(str::to_owned).zip(0..).collect();
    let model = WordPiece::builder().vocab(ids).build().map_err(|error| unusable(path, &error))?;
    let (chinese, lower) =
        (settings.get_or("tokenize_chinese_chars", true)?, settings.get_or("do_lower_case", true)?);
    let normaliser = BertNormalizer::new(true, chinese, settings.optional("strip_accents")?, lower);
    let mut tokenizer = Tokenizer::new(model);
    tokenizer.with_normalizer(Some(normaliser)).with_pre_tokenizer(Some(BertPreTokenizer));
    Ok(tokenizer)
}
