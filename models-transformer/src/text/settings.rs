//! What a directory's configuration and vocabulary files say about its tokens. All are optional.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use latimer_engine_core::Result;
use latimer_engine_core::formats::{read_json, read_model_bin};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value};

use super::languages::m2m_100_tokens;
use super::reserved::{END, START};
use super::segmenter::argos_package;
use crate::import::generation;
use crate::vocabulary::TokenList;

/// Each one's values replace those of `config.json` and of the files before it.
const FILES: [&str; 3] =
    ["special_tokens_map.json", "generation_config.json", "tokenizer_config.json"];

pub(super) struct Settings(Map<String, Value>);

impl Settings {
    pub(super) fn read(directory: &Path) -> Result<Self> {
        let mut fields = legacy_flags(directory)?;
        let mut config: Map<String, Value> = read_or_default(&directory.join("config.json"))?;
        if directory.join(generation::FILE).exists() {
            let is_replaced = |key: &str| {
                generation::HONOURED.contains(&key) || generation::TOKENS.contains(&key)
            };
            config.retain(|key, _| !is_replaced(key));
        }
        if starts_with_language(&config) {
            fields.insert("decoder_start_token".to_owned(), Value::Null);
        }
        fields.extend(config);
        for name in FILES {
            let file: Map<String, Value> = read_or_default(&directory.join(name))?;
            fields.extend(file.into_iter().filter(|(_, value)| !value.is_null()));
        }
        if let Some(package) = argos_package(directory) {
            let metadata: Map<String, Value> = read_json(&package.join("metadata.json"))?;
            for (ours, theirs) in [("source_lang", "from_code"), ("target_lang", "to_code")] {
                fields.extend(metadata.get(theirs).map(|code| (ours.to_owned(), code.clone())));
            }
        }
        Ok(Self(fields))
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str()
    }

    pub(super) fn is_on(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|value| value == true)
    }

    /// Whether the first generated token is forced to be `<s>`, which BART gives the id 0.
    pub(super) fn forces_start(&self) -> bool {
        self.0.get("forced_bos_token_id").is_some_and(|id| id == 0)
            || self.is_on("force_bos_token_to_be_generated")
    }

    /// The fewest tokens that the model is to generate.
    pub(super) fn min_length(&self) -> u64 {
        ["min_new_tokens", "min_length"]
            .iter()
            .find_map(|&key| self.0.get(key)?.as_u64())
            .unwrap_or(0)
    }

    /// Whether the engine leaves the decoder's first token to the target prefix.
    pub(super) fn lacks_start_token(&self) -> bool {
        self.0.get("decoder_start_token").is_some_and(Value::is_null)
    }

    /// The language tokens that Transformers has built in, and need not save.
    pub(super) fn implied_languages(&self) -> Vec<String> {
        match self.text("tokenizer_class") {
            Some("M2M100Tokenizer") => m2m_100_tokens(self.text("language_codes")).collect(),
            _ => Vec::new(),
        }
    }

    /// Special tokens beyond the usual few, under the names of several versions of Transformers.
    pub(super) fn special_tokens(&self) -> Vec<String> {
        let lists = ["additional_special_tokens", "extra_special_tokens"];
        let listed = lists.iter().filter_map(|&key| self.0.get(key)?.as_array()).flatten();
        let by_id = self.0.get("added_tokens_decoder").and_then(Value::as_object);
        let by_id =
            by_id.into_iter().flat_map(Map::values).filter(|token| token["special"] == true);
        let content = |token: &Value| token.as_str().or(token["content"].as_str()).map(Into::into);
        listed.chain(by_id).filter_map(content).collect()
    }
}

/// The tokens that the encoder has, if a file other than the tokenizer's lists them.
pub(super) fn source_vocabulary(directory: &Path) -> Result<Option<HashSet<String>>> {
    for stem in ["shared_vocabulary", "source_vocabulary"] {
        if let Some(list) = TokenList::from_ctranslate2(directory, stem)? {
            return Ok(Some(list.tokens.into_iter().collect()));
        }
    }
    let mut ids: HashMap<String, IgnoredAny> = read_or_default(&directory.join("vocab.json"))?;
    if ids.is_empty() {
        return Ok(None);
    }
    ids.extend(read_or_default::<HashMap<_, _>>(&directory.join("added_tokens.json"))?);
    Ok(Some(ids.into_keys().collect()))
}

/// Whether this is an mBART that the importer, like CTranslate2's converter, gives no start token.
fn starts_with_language(config: &Map<String, Value>) -> bool {
    let text = |key| config.get(key).and_then(Value::as_str);
    text("model_type") == Some("mbart")
        && matches!(text("tokenizer_class"), None | Some("MBartTokenizer"))
}

/// Before CTranslate2 had `config.json`, its settings were variables in `model.bin`.
fn legacy_flags(directory: &Path) -> Result<Map<String, Value>> {
    let path = directory.join("model.bin");
    if directory.join("config.json").exists() || !path.exists() {
        return Ok(Map::new());
    }
    let variables = read_model_bin(&path)?.variables;
    let flag = |name| variables.get(name).map(|flag| flag.to_vec() != [0.0]);
    let start = match (flag("user_decoder_start_tokens"), flag("with_target_bos")) {
        (Some(true), _) => None,
        (_, Some(false)) => Some(END),
        _ => Some(START),
    };
    Ok(Map::from_iter([
        ("add_source_bos".to_owned(), flag("with_source_bos").into()),
        ("add_source_eos".to_owned(), flag("with_source_eos").into()),
        ("decoder_start_token".to_owned(), start.into()),
    ]))
}

fn read_or_default<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    if path.exists() { read_json(path) } else { Ok(T::default()) }
}
