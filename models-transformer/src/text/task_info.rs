//! What a model's `config.json` says about the work that it was trained for.

use std::collections::BTreeMap;
use std::path::Path;

use latimer_engine_core::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::import::Config;

/// The key that a conversion keeps this under. CTranslate2 ignores it.
pub(crate) const KEY: &str = "latimer";
const VERSION: u32 = 1;

#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct TaskInfo {
    version: u32,
    /// Whether summaries are all that it writes.
    pub(super) summarises: bool,
    /// For an original T5, which only echoes a text without a task: the source and the target of
    /// each translation that it learnt.
    pub(super) pairs: Vec<(String, String)>,
    /// Whether it is a cross-encoder, whose states mean nothing for a text on its own.
    pub(super) scores_pairs: bool,
}

impl TaskInfo {
    pub(crate) fn read(directory: &Path) -> Result<Self> {
        let config = Config::merged(directory, &["config.json"])?;
        match config.optional::<u32>(&format!("{KEY}.version"))? {
            Some(VERSION) => return config.get(KEY),
            Some(later) => {
                let reason = format!("{KEY}.version is {later}, which needs a newer Latimer");
                return Err(config.error(reason));
            }
            None => {}
        }
        let text = |key| config.get::<String>(key).ok();
        let tasks: Map<String, Value> = config.get("task_specific_params").unwrap_or_default();
        let summarises = text("model_type").as_deref() == Some("pegasus")
            || (!tasks.is_empty() && tasks.keys().all(|task| task.starts_with("summarization")));

        // Flan-T5 and fine-tuned models inherit T5's list of tasks, but need none of them. They were
        // saved by a Transformers that records its version.
        let is_original = text("model_type").as_deref() == Some("t5")
            && text("feed_forward_proj").is_none_or(|kind| kind == "relu")
            && text("transformers_version").is_none();
        let pairs = tasks.keys().filter(|_| is_original).filter_map(|task| {
            let (source, target) = task.strip_prefix("translation_")?.split_once("_to_")?;
            Some((source.to_owned(), target.to_owned()))
        });
        let scores_pairs = scores_pairs(directory, &config)?;
        Ok(Self { version: VERSION, summarises, pairs: pairs.collect(), scores_pairs })
    }
}

/// A classifier of single texts does not count, since its states are still those of one text.
fn scores_pairs(directory: &Path, config: &Config) -> Result<bool> {
    let saved = Config::merged(directory, &["config_sentence_transformers.json"])?;
    if saved.get::<String>("model_type").is_ok_and(|kind| kind == "CrossEncoder") {
        return Ok(true);
    }
    let classes: Vec<String> = config.get("architectures").unwrap_or_default();
    let has_head = |head| classes.iter().any(|class| class.ends_with(head));
    let labels: BTreeMap<String, String> = config.get("id2label").unwrap_or_default();
    let compares = labels.len() == 1
        || config.get::<usize>("num_labels").is_ok_and(|count| count == 1)
        || labels.values().any(|label| label.eq_ignore_ascii_case("entailment"))
        || config.has("sbert_ce_default_activation_function")
        || config.has("sentence_transformers.activation_fn");
    // With modules of its own, it has been trained to embed since.
    Ok(((has_head("ForSequenceClassification") && compares) || has_head("ForMultipleChoice"))
        && !directory.join("modules.json").exists())
}
