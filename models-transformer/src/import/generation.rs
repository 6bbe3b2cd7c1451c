//! Finds the settings that Transformers' `generate` takes from an encoder-decoder's files.

use std::path::Path;

use latimer_engine_core::Result;
use serde_json::{Map, Value};

use super::Config;

pub(crate) const FILE: &str = "generation_config.json";

/// The keys that name the first and the last token.
pub(crate) const TOKENS: [&str; 3] =
    ["decoder_start_token_id", "eos_token_id", "force_bos_token_to_be_generated"];

/// The keys that shape the search, and that Latimer implements.
pub(crate) const HONOURED: [&str; 21] = [
    "bad_words_ids",
    "begin_suppress_tokens",
    "do_sample",
    "early_stopping",
    "encoder_no_repeat_ngram_size",
    "forced_bos_token_id",
    "forced_eos_token_id",
    "length_penalty",
    "max_length",
    "max_new_tokens",
    "min_length",
    "min_new_tokens",
    "no_repeat_ngram_size",
    "num_beams",
    "num_return_sequences",
    "renormalize_logits",
    "repetition_penalty",
    "suppress_tokens",
    "temperature",
    "top_k",
    "top_p",
];

/// Those that it does not, each with any number that turns it off.
const REFUSED: [(&str, Option<f64>); 14] = [
    ("constraints", None),
    ("dola_layers", None),
    ("encoder_repetition_penalty", Some(1.0)),
    ("exponential_decay_length_penalty", None),
    ("force_words_ids", None),
    ("forced_decoder_ids", None),
    ("guidance_scale", Some(1.0)),
    ("max_time", None),
    ("num_beam_groups", Some(1.0)),
    ("penalty_alpha", Some(0.0)),
    ("sequence_bias", None),
    ("stop_strings", None),
    ("token_healing", None),
    ("watermarking_config", None),
];

/// Likewise, of the keys that matter only with `do_sample`.
const REFUSED_SAMPLING: [(&str, Option<f64>); 5] = [
    ("epsilon_cutoff", Some(0.0)),
    ("eta_cutoff", Some(0.0)),
    ("min_p", Some(0.0)),
    ("top_h", None),
    ("typical_p", Some(1.0)),
];

/// `generation_config.json`, or `config.json` if there is none. Transformers never mixes the two.
pub(crate) fn read(directory: &Path) -> Result<Config> {
    Config::merged(directory, &[if directory.join(FILE).exists() { FILE } else { "config.json" }])
}

/// The keys of `config` that turn on something which is not implemented.
pub(crate) fn unimplemented(config: &Config) -> Result<Vec<&'static str>> {
    let samples = config.get_or("do_sample", false)?;
    let is_on = |&&(key, off): &&(&str, Option<f64>)| match config.get(key) {
        Ok(Value::Number(number)) => number.as_f64() != off,
        Ok(Value::Array(items)) => !items.is_empty(),
        Ok(other) => other != false,
        Err(_) => false,
    };
    let keys = REFUSED.iter().chain(REFUSED_SAMPLING.iter().filter(|_| samples));
    Ok(keys.filter(is_on).map(|&(key, _)| key).collect())
}

/// The content for a `generation_config.json`, if `directory` has its settings in `config.json`.
pub(crate) fn from_legacy_keys(directory: &Path) -> Result<Option<Map<String, Value>>> {
    if directory.join(FILE).exists() {
        return Ok(None);
    }
    let config = read(directory)?;
    let refused = REFUSED.iter().chain(&REFUSED_SAMPLING).map(|&(key, _)| key);
    let keys = TOKENS.into_iter().chain(HONOURED).chain(refused);
    let settings = Map::from_iter(keys.filter_map(|key| Some((key.into(), config.get(key).ok()?))));
    Ok(Some(settings).filter(|settings| !settings.is_empty()))
}
