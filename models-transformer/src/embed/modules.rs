//! What a sentence-transformers configuration puts around its encoder.

use std::path::Path;

use latimer_engine_core::formats::{read_json, read_weights};
use latimer_engine_core::{Error, Result};
use ndarray::{Array1, Array2, ArrayView1};
use serde::Deserialize;

use super::settings::{Settings, require};
use super::{Pooling, rows};
use crate::import::Config;

/// Without a configuration, a text's vector is the mean of its states.
#[derive(Debug)]
pub(super) struct Modules {
    pub settings: Settings,
    /// Their results are joined.
    pub poolings: Vec<Pooling>,
    pub pools_prefix: bool,
    after_pooling: Vec<Stage>,
    pub dimensions: usize,
}

#[derive(Debug)]
enum Stage {
    Dense { weight: Array2<f32>, bias: Array1<f32>, activation: fn(f32) -> f32 },
    Normalise,
}

/// An entry of `modules.json`.
#[derive(Deserialize)]
struct Entry {
    path: String,
    #[serde(rename = "type")]
    class: String,
}

impl Modules {
    /// For an encoder whose rows have `width`, and whose tokenizer has `settings`.
    pub(super) fn read(directory: &Path, settings: &Config, width: usize) -> Result<Self> {
        let mut modules = Self {
            settings: Settings::read(directory, settings)?,
            poolings: vec![Pooling::Mean],
            pools_prefix: true,
            after_pooling: Vec::new(),
            dimensions: width,
        };
        for (index, Entry { path, class }) in entries(directory)?.into_iter().enumerate() {
            let folder = directory.join(&path);
            match (index, class.rsplit('.').next()) {
                (0, Some("Transformer")) if path.is_empty() => {}
                (1, Some("Pooling")) => {
                    let config = Config::read(&folder.join("config.json"))?;
                    modules.poolings = Pooling::read(&config)?;
                    modules.pools_prefix = config.get_or("include_prompt", true)?;
                    modules.dimensions = width * modules.poolings.len();
                }
                (2.., Some("Dense")) => modules.add_dense(&folder)?,
                (2.., Some("Normalize")) => modules.add_normalise(&folder)?,
                _ => {
                    let reason = format!(
                        "Latimer does not implement {class:?} as module {index}, in {path:?}"
                    );
                    return Err(Error::model(&directory.join("modules.json"), reason));
                }
            }
        }
        Ok(modules)
    }

    /// What the modules after the pooling make of its result.
    pub(super) fn finish(&self, mut vector: Vec<f32>) -> Vec<f32> {
        for stage in &self.after_pooling {
            match stage {
                Stage::Normalise => normalise(&mut vector),
                Stage::Dense { weight, bias, activation } => {
                    vector =
                        (weight.dot(&ArrayView1::from(&vector)) + bias).mapv(activation).to_vec();
                }
            }
        }
        vector
    }

    pub(super) fn ends_normalised(&self) -> bool {
        matches!(self.after_pooling.last(), Some(Stage::Normalise))
    }

    fn add_normalise(&mut self, folder: &Path) -> Result<()> {
        check_operands(&Config::merged(folder, &["config.json"])?)?;
        self.after_pooling.push(Stage::Normalise);
        Ok(())
    }

    fn add_dense(&mut self, folder: &Path) -> Result<()> {
        let (config, tensors) = (Config::read(&folder.join("config.json"))?, read_weights(folder)?);
        check_operands(&config)?;
        let class = config.get_or("activation_function", "Tanh".to_owned())?;
        let activation: fn(f32) -> f32 = match class.rsplit('.').next() {
            _ if config.get_or("use_residual", false)? => {
                return Err(config.error("Latimer does not implement use_residual"));
            }
            Some("Tanh") => f32::tanh,
            Some("Identity") => |x| x,
            Some("ReLU") => |x| x.max(0.0),
            _ => {
                return Err(
                    config.error(format!("Latimer does not implement the activation {class:?}"))
                );
            }
        };
        let weight = tensors.require("linear.weight")?;
        let bias = tensors
            .get("linear.bias")
            .map_or_else(|| vec![0.0; weight.rows()], |bias| bias.to_vec());
        if weight.shape() != [bias.len(), self.dimensions] {
            return Err(
                tensors.error(format!("its shapes do not fit vectors of {}", self.dimensions))
            );
        }
        let weight = rows(weight.to_vec(), std::mem::replace(&mut self.dimensions, bias.len()));
        self.after_pooling.push(Stage::Dense { weight, bias: bias.into(), activation });
        Ok(())
    }
}

/// Refuses a module that works on anything but the pooled vector.
fn check_operands(config: &Config) -> Result<()> {
    let keys = ["module_input_name", "module_output_name"];
    keys.into_iter().try_for_each(|key| require(config, key, "sentence_embedding"))
}

/// The folders in `directory` that hold its modules' files.
pub(crate) fn module_folders(directory: &Path) -> Result<Vec<String>> {
    let paths = entries(directory)?.into_iter().map(|entry| entry.path);
    Ok(paths.filter(|path| !path.is_empty() && directory.join(path).is_dir()).collect())
}

/// Scales `vector` to unit length, unless it is zero.
pub(super) fn normalise(vector: &mut [f32]) {
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt().max(1e-12);
    vector.iter_mut().for_each(|x| *x /= length);
}

fn entries(directory: &Path) -> Result<Vec<Entry>> {
    let file = directory.join("modules.json");
    let entries: Vec<Entry> = if file.exists() { read_json(&file)? } else { Vec::new() };
    let is_plain = |path: &str| {
        path.is_empty() || Path::new(path).file_name().is_some_and(|name| name == path)
    };
    match entries.iter().find(|entry| !is_plain(&entry.path)) {
        Some(odd) => {
            Err(Error::model(&file, format!("{:?} is not the plain name of a folder", odd.path)))
        }
        None => Ok(entries),
    }
}
