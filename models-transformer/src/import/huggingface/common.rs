//! The keys that Transformers reads for every family, and that Latimer does not implement.

use latimer_engine_core::Result;
use serde_json::{Map, Value};

use super::Config;

/// The only files that `transformers_weights` may name, since they are read in any case.
const USUAL_WEIGHTS: [&str; 2] = ["model.safetensors", "model.safetensors.index.json"];

/// `causal` is the masking of a model's only stack. One with two has no value that suits both.
pub(super) fn check(config: &Config, causal: Option<bool>) -> Result<()> {
    let refuse = |what: &str| Err(config.error(format!("Latimer does not implement {what}")));
    if let Some(method) = config.optional::<String>("quantization_config.quant_method")? {
        let reason = format!(
            "Latimer does not read {} weights; use the model that they were made from",
            method.to_uppercase()
        );
        return Err(config.error(reason));
    }
    for key in ["per_layer_config", "pruned_heads"] {
        if !config.get_or(key, Map::<String, Value>::new())?.is_empty() {
            return refuse(key);
        }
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
