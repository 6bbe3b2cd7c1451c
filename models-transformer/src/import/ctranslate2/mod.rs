//! CTranslate2 directories. Their tensors have the canonical names already, so what remains is to
//! turn the scalar attributes among them into a spec.

mod layers;
mod legacy;
mod single;
mod stack;
mod variables;
mod vocabulary;

use latimer_engine_core::Result;
use latimer_engine_core::formats::{ModelFiles, read_json, read_model_bin};
use latimer_engine_core::graph::Activation;
use serde::{Deserialize, Serialize};

pub(crate) use stack::offset_norms;
use stack::stack;
use variables::Variables;
pub(super) use vocabulary::token_lists;

use super::Format;
use super::awq::Awq;
use crate::vocabulary::SpecialTokens;
use crate::{Alignment, FactorMerge, Family, StackSpec, Transformer, TransformerSpec};

/// The activations, by the number that stands for each.
pub(crate) const ACTIVATIONS: [Activation; 7] = [
    Activation::Relu,
    Activation::GeluTanh,
    Activation::Silu,
    Activation::Gelu,
    Activation::GeluSigmoid,
    Activation::Tanh,
    Activation::Sigmoid,
];

/// The ways to merge factors, by the number that stands for each.
pub(crate) const MERGES: [FactorMerge; 2] = [FactorMerge::Concatenate, FactorMerge::Add];

/// What `config.json` says about a text model.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Config {
    pub layer_norm_epsilon: Option<f32>,
    #[serde(flatten)]
    pub special_tokens: SpecialTokens,
}

pub(super) fn import(files: &ModelFiles) -> Result<Transformer> {
    let settings = super::Config::merged(files.directory(), &["config.json"])?;
    let mut file = read_model_bin(files.weights())?;
    if let Some(awq) = Awq::of_ctranslate2(&settings)? {
        awq.join(&mut file.variables)?;
    }
    let (family, usual_heads) = match (file.spec.as_str(), file.revision) {
        ("WhisperSpec", ..=3) => (Family::Whisper, 8),
        ("" | "TransformerBase" | "TransformerSpec", ..=7) => (Family::Text, 8),
        ("TransformerBig", ..=7) => (Family::Text, 16),
        ("TransformerDecoderSpec", ..=8) => {
            return single::import(Family::Generator, file, &settings);
        }
        ("TransformerEncoderSpec", ..=1) => {
            return single::import(Family::Encoder, file, &settings);
        }
        ("Wav2Vec2Spec", ..=3) | ("Wav2Vec2BertSpec", ..=1) => {
            return single::import(Family::Wav2Vec2, file, &settings);
        }
        (spec, revision) => {
            let reason =
                format!("Latimer does not run CTranslate2's {spec:?} at revision {revision}");
            return Err(file.variables.error(reason));
        }
    };
    let mut variables = Variables(legacy::modernise(&file.variables, file.revision));
    let config = match (family, file.binary_version) {
        (Family::Whisper, _) => Config::default(),
        (_, ..6) => {
            Config { special_tokens: legacy::special_tokens(&mut variables)?, ..Config::default() }
        }
        _ => read_json(&files.file("config.json"))?,
    };

    let mut stack = |side| stack(&mut variables, side, usual_heads, config.layer_norm_epsilon);
    let (mut encoder, decoder) = (stack("encoder")?.0, stack("decoder")?.0);
    encoder.splits_window = decoder.merges_cross;
    if family == Family::Whisper {
        // Its encoder's spec has no attributes for these.
        encoder = StackSpec { activation: Activation::Gelu, embedding_scale: 1.0, ..encoder };
    }
    let spec = TransformerSpec {
        factor_merge: variables.choice("encoder/embeddings_merge", &MERGES)?,
        alignment: alignment(&mut variables, &decoder)?,
        ..with_output(&mut variables, TransformerSpec::new(family, encoder, decoder))?
    };
    let (tensors, special_tokens) = (variables.finish()?, config.special_tokens);
    Ok(Transformer { spec, tensors, format: Format::CTranslate2, special_tokens })
}

/// `spec`, with what the attributes say about its decoder's first input and its output.
fn with_output(variables: &mut Variables, spec: TransformerSpec) -> Result<TransformerSpec> {
    Ok(TransformerSpec {
        starts_from_zero: variables.flag("decoder/start_from_zero_embedding", false)?,
        output_scale: variables.number("decoder/scale_outputs")?.unwrap_or(1.0),
        output_cap: variables.number("decoder/final_logit_softcapping")?.filter(|&cap| cap > 0.0),
        ..spec
    })
}

/// A negative layer counts from the end, and no heads means all of them.
fn alignment(variables: &mut Variables, decoder: &StackSpec) -> Result<Alignment> {
    let stated = variables.number("decoder/alignment_layer")?.unwrap_or(-1.0);
    let layer = if stated < 0.0 { stated + decoder.layers as f32 } else { stated };
    let heads = match variables.count("decoder/alignment_heads")?.unwrap_or(1) {
        0 => decoder.heads.count,
        heads => heads,
    };
    if !(0.0..decoder.layers as f32).contains(&layer) || heads > decoder.heads.count {
        return Err(variables.0.error(format!(
            "alignment_layer and alignment_heads name {heads} heads of layer {stated}, which the decoder does not have"
        )));
    }
    Ok(Alignment { layer: layer as usize, heads })
}
