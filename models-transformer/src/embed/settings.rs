//! What sentence-transformers' files say about a whole model and its Transformer module. Each key
//! that would change a vector is honoured or refused.

use std::collections::HashMap;
use std::path::Path;

use latimer_engine_core::Result;
use serde_json::{Map, Value};

use crate::import::Config;

const MODEL_FILE: &str = "config_sentence_transformers.json";
/// The module's file is `sentence_NAME_config.json`, with the first of these names that there is.
const MODULE_NAMES: [&str; 5] = ["bert", "roberta", "distilbert", "camembert", "xlm-roberta"];
/// The module's objects of arguments for Transformers, under their present and former names.
const ARGUMENTS: [&str; 7] = [
    "config_args",
    "config_kwargs",
    "model_args",
    "model_kwargs",
    "processing_kwargs",
    "processor_kwargs",
    "tokenizer_args",
];
/// The arguments that are read here, or that change only how a vector is computed.
const ACCEPTED_ARGUMENTS: [&str; 7] = [
    "add_pooling_layer",
    "attn_implementation",
    "dtype",
    "model_max_length",
    "torch_dtype",
    "trust_remote_code",
    "use_fast",
];

#[derive(Debug)]
pub(super) struct Settings {
    pub prefix: String,
    pub lowers_case: bool,
    pub max_tokens: usize,
    /// Whether Transformers would cut off a long text's start.
    pub keeps_the_end: bool,
    /// The first numbers of a vector that are kept. They are not scaled again.
    pub kept_dimensions: usize,
}

impl Settings {
    /// For a model whose tokenizer has the configuration `tokenizer`.
    pub(super) fn read(directory: &Path, tokenizer: &Config) -> Result<Self> {
        let files = MODULE_NAMES.map(|name| format!("sentence_{name}_config.json"));
        let file = files.iter().find(|file| directory.join(file).is_file()).unwrap_or(&files[0]);
        let (model, module) =
            (Config::merged(directory, &[MODEL_FILE])?, Config::merged(directory, &[file])?);
        require(&model, "model_type", "SentenceTransformer")?;
        check_module(&module)?;

        let lengths = [
            "processor_kwargs.model_max_length",
            "tokenizer_args.model_max_length",
            "max_seq_length",
        ];
        // A tokenizer with no limit states a huge one.
        let max_tokens = module.first::<f64>(&lengths)?.or(tokenizer.get("model_max_length").ok());
        let kept_dimensions = model.get_or("truncate_dim", usize::MAX)?;
        if kept_dimensions == 0 {
            return Err(model.error("truncate_dim must be at least 1"));
        }
        Ok(Self {
            prefix: default_prompt(&model)?,
            lowers_case: module.get_or("do_lower_case", false)?,
            max_tokens: max_tokens.map_or(usize::MAX, |tokens| (tokens as usize).max(1)),
            keeps_the_end: tokenizer.get::<String>("truncation_side").is_ok_and(|it| it == "left"),
            kept_dimensions,
        })
    }
}

/// Refuses a `key` that has another value than `usual`.
pub(super) fn require(config: &Config, key: &str, usual: &str) -> Result<()> {
    match config.optional::<Value>(key)? {
        Some(value) if value != usual => {
            Err(config.error(format!("Latimer does not implement {value} as its {key}")))
        }
        _ => Ok(()),
    }
}

fn default_prompt(model: &Config) -> Result<String> {
    let Some(name) = model.optional::<String>("default_prompt_name")? else {
        return Ok(String::new());
    };
    let mut prompts: HashMap<String, Option<String>> = model.get_or("prompts", HashMap::new())?;
    match prompts.remove(&name) {
        Some(prompt) => Ok(prompt.unwrap_or_default()),
        // Every model has these two, if only empty.
        None if ["query", "document"].contains(&&*name) => Ok(String::new()),
        None => {
            Err(model.error(format!("its default_prompt_name, {name:?}, is not in its prompts")))
        }
    }
}

fn check_module(module: &Config) -> Result<()> {
    let unimplemented =
        |what: &str| Err(module.error(format!("Latimer does not implement {what}")));
    require(module, "transformer_task", "feature-extraction")?;
    require(module, "module_output_name", "token_embeddings")?;
    if let Some(text) = module.part("modality_config.text")? {
        require(&text, "method", "forward")?;
        require(&text, "method_output_name", "last_hidden_state")?;
    }
    for key in ["modality_config.message", "tokenizer_name_or_path"] {
        if module.optional::<Value>(key)?.is_some() {
            return unimplemented(key);
        }
    }
    for key in ARGUMENTS {
        let arguments: Map<String, Value> = module.get_or(key, Map::new())?;
        if let Some(name) =
            arguments.keys().find(|name| !ACCEPTED_ARGUMENTS.contains(&name.as_str()))
        {
            return unimplemented(&format!("{name} in {key}"));
        }
    }
    Ok(())
}
