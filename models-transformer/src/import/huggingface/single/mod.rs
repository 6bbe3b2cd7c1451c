//! The families with a single stack. Each is a [`Layout`]: its names, and what it does differently.

mod attention;
mod decoders;
mod encoders;
mod gemma4;
mod layers;
mod llamas;
mod qwen3_5;
mod rotary;
mod t5gemma;
mod wav2vec2;

use latimer_engine_core::Result;
use latimer_engine_core::tensor::Tensor;
use serde_json::Value;

pub(super) use self::t5gemma::import as t5gemma;
use super::rename::Linears;
use super::{Config, Renamer};
use crate::{Family, NormPlacement, Positions, TransformerSpec};

/// Pairs of a canonical name and the checkpoint's.
type Names = &'static [(&'static str, &'static str)];

/// Masks and tables that older checkpoints hold, by the ends of their names.
const RELICS: [&str; 5] =
    [".attn.bias", ".attention.bias", ".masked_bias", ".causal_mask", ".inv_freq"];

/// The output layers, under whose names alone a checkpoint may hold tied embeddings.
const TIED: [&str; 4] = [
    "lm_head.weight",
    "lm_head.decoder.weight",
    "cls.predictions.decoder.weight",
    "vocab_projector.weight",
];

/// What sets a family apart. Sizes come from its weights wherever they can.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    model_types: &'static [&'static str],
    family: Family,
    /// Transformers' values for the keys that `config.json` may leave out, in JSON.
    defaults: &'static str,
    /// The keys that turn on something which is not implemented.
    refused: &'static [&'static str],
    /// What may stand before a tensor's name, in order.
    prefixes: &'static [&'static str],
    /// The starts of the names of tensors that serve other tasks.
    ignored: &'static [&'static str],

    /// The table of tokens, or of anything else that the first layer is given.
    embeddings: Names,
    positions: Scheme,
    /// The norms below and above the layers.
    outer_norms: Names,
    /// The linear layers there, which a model may lack.
    outer_linears: Names,

    /// What stands before each layer's number.
    layers: &'static str,
    norm: NormKind,
    norm_placement: NormPlacement,
    norms: Names,
    /// A layer's products. Queries, keys and values may be fused in any `order`.
    linears: Linears,
    order: Order,
    /// The norms and matmuls of a layer that has no `self_attn.k_proj`, if there may be such layers.
    keyless: Option<(Names, Linears)>,
    /// Whether the matrices are stored as inputs by outputs.
    transposed: bool,

    /// Changes the layout where the configuration or the weights have a say in it.
    adapt: fn(&mut Self, &Config, &mut Renamer) -> Result<()>,
    /// Does what the fields cannot say, once the rest is imported.
    complete: fn(&mut TransformerSpec, &Config, &mut Renamer) -> Result<()>,
}

#[derive(Clone, Copy)]
enum Scheme {
    /// A stored table, whose first rows may never be used.
    Table {
        name: &'static str,
        skipped: usize,
    },
    Rotary {
        interleaved: bool,
    },
    /// One that needs no parameters.
    Other(Positions),
}

#[derive(Clone, Copy, PartialEq)]
enum NormKind {
    Layer,
    /// A layer norm whose shift may be left out.
    Unshifted,
    Rms,
}

/// The rows of a fused product.
#[derive(Clone, Copy)]
enum Order {
    /// All queries, all keys, all values.
    Plain,
    /// That for each key head in turn.
    ByKeyHead,
    /// Each head's queries and then its gates; all keys; all values.
    Gated,
    /// Queries, values and keys for each of so many shards.
    ByShard(usize),
}

pub(super) fn find(model_type: &str) -> Option<Layout> {
    all().find(|layout| layout.model_types.contains(&model_type))
}

pub(super) fn model_types() -> impl Iterator<Item = &'static str> {
    all().flat_map(|layout| layout.model_types.iter().copied())
}

fn all() -> impl Iterator<Item = Layout> {
    let others = [gemma4::LAYOUT, qwen3_5::LAYOUT, wav2vec2::LAYOUT];
    [&decoders::ALL[..], &llamas::ALL, &encoders::ALL, &others].concat().into_iter()
}

impl Layout {
    pub(super) fn is_causal(&self) -> bool {
        self.family == Family::Generator
    }

    /// Renames the tensors, and describes the model.
    pub(super) fn import(
        mut self,
        config: Config,
        tensors: &mut Renamer,
    ) -> Result<TransformerSpec> {
        // Of a model that also sees, only the part for text is run.
        let config = &config.part("text_config")?.unwrap_or(config).with_defaults(self.defaults);
        super::common::check(config, Some(self.is_causal()))?;
        for key in self.refused {
            if config.optional::<Value>(key)?.is_some_and(|value| value != false) {
                return Err(config.error(format!("Latimer does not implement {key}")));
            }
        }
        self.tidy(tensors);
        (self.adapt)(&mut self, config, tensors)?;

        let side = if self.family == Family::Generator { "decoder" } else { "encoder" };
        self.rename_outer(config, tensors, side)?;
        let mut stack = self.stack(config, tensors, side)?;
        if self.family == Family::Generator {
            self.describe_attention(&mut stack, config)?;
        }
        let mut spec = TransformerSpec {
            output_cap: attention::cap(config, "final_logit_softcapping")?,
            context: rotary::context(config)?,
            ..TransformerSpec::single(self.family, stack)
        };
        (self.complete)(&mut spec, config, tensors).map(|()| spec)
    }

    /// Spells the tensors' names as the tables do, and discards those that are of no use.
    fn tidy(&self, tensors: &mut Renamer) {
        tensors.respell(|name| {
            let name = self
                .prefixes
                .iter()
                .fold(name, |name, prefix| name.strip_prefix(prefix).unwrap_or(name));
            // The first BERTs kept TensorFlow's words.
            Some(name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias"))
        });
        let table = self.embeddings.first().map(|(_, table)| format!("{table}.weight"));
        let absent = table.filter(|table| !tensors.has(table));
        tensors.respell(|name| {
            let is_useless = self.ignored.iter().any(|start| name.starts_with(start))
                || RELICS.iter().any(|end| name.ends_with(end));
            absent
                .clone()
                .filter(|_| TIED.contains(&name))
                .or_else(|| (!is_useless).then(|| name.to_owned()))
        });
    }

    fn rename_outer(&self, config: &Config, tensors: &mut Renamer, side: &str) -> Result<()> {
        for (to, from) in self.embeddings {
            tensors.tensor(&format!("{side}/{to}/weight"), &format!("{from}.weight"))?;
        }
        if let Scheme::Table { name, skipped } = self.positions {
            let to = format!("{side}/position_encodings/encodings");
            tensors.tensor(&to, &format!("{name}.weight"))?;
            tensors.rework(&to, &to, |table| table.slice(skipped..table.rows()))?;
        }
        for (to, from) in self.outer_norms {
            self.rename_norm(tensors, &format!("{side}/{to}"), from)?;
        }
        for &(to, from) in self.outer_linears {
            if tensors.has(&format!("{from}.weight")) {
                tensors.linear(to, &[from.to_owned()])?;
            }
        }
        if self.family == Family::Generator {
            tie(config, tensors)?;
        }
        Ok(())
    }

    fn rename_norm(&self, tensors: &mut Renamer, to: &str, from: &str) -> Result<()> {
        match self.norm {
            NormKind::Rms => tensors.rms_norm(to, from),
            NormKind::Unshifted if !tensors.has(&format!("{from}.bias")) => {
                tensors.rms_norm(to, from)?;
                let zeros =
                    |scale: &Tensor| Tensor::from_values(scale.shape(), &vec![0.0; scale.cols()]);
                tensors.rework(&format!("{to}/beta"), &format!("{to}/gamma"), zeros)
            }
            NormKind::Layer | NormKind::Unshifted => tensors.layer_norm(to, from),
        }
    }
}

/// Lets the embeddings stand for an output layer that is tied and absent, or that equals them.
fn tie(config: &Config, tensors: &mut Renamer) -> Result<()> {
    const OUTPUT: &str = "decoder/projection/weight";
    let embeddings = tensors.renamed("decoder/embeddings/weight")?.clone();
    match tensors.renamed(OUTPUT) {
        Ok(output) if !output.equals(&embeddings) => {}
        Err(_) if !config.get_or("tie_word_embeddings", true)? => {
            return Err(tensors.mismatch("the output layer, lm_head, is missing".into()));
        }
        _ => tensors.put(OUTPUT, embeddings),
    }
    Ok(())
}
