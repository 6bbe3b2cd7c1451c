//! A cross-encoder's classifier, which makes one score of the first token's state. It runs on the host.

use std::path::Path;

use latimer_engine_core::formats::read_weights;
use latimer_engine_core::{Error, Result};
use ndarray::{Array1, Array2, ArrayView1};

use crate::embed::rows;
use crate::import::Config;

/// Where sentence-transformers' versions name the function that a score goes through, latest first.
const ACTIVATION_KEYS: [&str; 2] =
    ["sentence_transformers.activation_fn", "sbert_ce_default_activation_function"];

#[derive(Debug)]
pub(super) struct Head {
    hidden: Linear,
    activation: fn(f32) -> f32,
    output: Linear,
    /// Whether the model's own score is the sigmoid of its logit.
    pub has_sigmoid: bool,
}

#[derive(Debug)]
struct Linear(Array2<f32>, Array1<f32>);

impl Head {
    /// For an encoder whose states have `width`.
    pub(super) fn read(directory: &Path, width: usize) -> Result<Self> {
        let missing = || {
            let reason = "this model has no classifier for pairs of texts; choose a cross-encoder in Hugging Face's \
                          format, such as cross-encoder/ms-marco-MiniLM-L6-v2";
            Error::model(directory, reason)
        };
        let tensors = read_weights(directory).map_err(|_| missing())?;
        let has = |layer: &str| tensors.get(&format!("{layer}.weight")).is_some();
        let (hidden, activation, output): (_, fn(f32) -> f32, _) = match () {
            _ if has("classifier.out_proj") => {
                ("classifier.dense", f32::tanh, "classifier.out_proj")
            }
            _ if has("pre_classifier") => ("pre_classifier", |x| x.max(0.0), "classifier"),
            _ if has("classifier") && has("bert.pooler.dense") => {
                ("bert.pooler.dense", f32::tanh, "classifier")
            }
            _ => return Err(missing()),
        };
        let linear = |layer: &str, outputs: usize| {
            let (weight, bias) = (
                tensors.require(&format!("{layer}.weight"))?,
                tensors.require(&format!("{layer}.bias"))?,
            );
            if weight.shape() != [outputs, width] || bias.shape() != [outputs] {
                let shape = weight.shape();
                return Err(tensors.error(format!(
                    "{layer} has the shape {shape:?}, and a reranker needs [{outputs}, {width}]"
                )));
            }
            Ok(Linear(rows(weight.to_vec(), width), bias.to_vec().into()))
        };
        Ok(Self {
            hidden: linear(hidden, width)?,
            activation,
            output: linear(output, 1)?,
            has_sigmoid: has_sigmoid(directory)?,
        })
    }

    pub(super) fn logit(&self, state: &[f32]) -> f32 {
        let (Linear(weight, bias), Linear(last, offset)) = (&self.hidden, &self.output);
        let hidden = (weight.dot(&ArrayView1::from(state)) + bias).mapv(self.activation);
        last.row(0).dot(&hidden) + offset[0]
    }
}

fn has_sigmoid(directory: &Path) -> Result<bool> {
    let saved = Config::merged(directory, &["config_sentence_transformers.json"])?;
    if saved.optional::<String>("default_prompt_name")?.is_some() {
        return Err(saved.error("Latimer does not implement a reranker's default_prompt_name"));
    }
    let config = Config::merged(directory, &["config.json"])?;
    let class = saved.optional::<String>("activation_fn")?.or(config.first(&ACTIVATION_KEYS)?);
    match class.as_deref().and_then(|class| class.rsplit('.').next()) {
        None | Some("Sigmoid") => Ok(true),
        Some("Identity") => Ok(false),
        Some(other) => {
            Err(config.error(format!("Latimer does not implement the activation {other:?}")))
        }
    }
}
