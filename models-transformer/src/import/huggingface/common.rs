//! The keys that Transformers reads for every family, and that Latimer does not implement.

use std::collections::BTreeMap;

use latimer_engine_core::Result;
use serde_json::{Map, Value};

use super::Config;

/// The only files that `transformers_weights` may name, since they are read in any case.
const USUAL_WEIGHTS: [&str; 2] = ["model.safetensors", "model.safetensors.index.json"];

/// `causal` is the masking of a model's only stack. One with two has no value that suits both.
pub(super) fn check(config: &Config, causal: Option<bool>) -> Result<()> {
    let refuse = |what: &str| Err(config.error(format!("Latimer does not implement {what}")));
    // Each layer's heads show in its weights.
    let overrides: BTreeMap<String, Map<String, Value>> =
        config.get_or("per_layer_config", BTreeMap::new())?;
    let mut keys = overrides.values().flat_map(Map::keys);
    if let Some(key) = keys.find(|key| !["head_dim", "num_key_value_heads"].contains(&key.as_str()))
    {
        return refuse(&format!("{key:?} in per_layer_config"));
    }
    if !config.get_or("pruned_heads", Map::<String, Value>::new())?.is_empty() {
        return refuse("pruned_heads");
    }
    if let Some(stated) = config.optional("is_causal")?.filter(|&stated| Some(stated) != causal) {
        return refuse(&format!("this family with is_causal set to {stated}"));
    }
    match config.optional::<String>("transformers_weights")? {
        Some(file) if !USUAL_WEIGHTS.contains(&&*file) => refuse(&format!(
            "transformers_weights; rename {file:?} to model.safetensors, and remove the key"
        )),
        _ => Ok(()),
    }
}
