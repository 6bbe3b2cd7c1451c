//! The attributes of CTranslate2's decoder-only, encoder-only, wav2vec2 and Wav2Vec2-BERT specs.

use latimer_engine_core::Result;
use latimer_engine_core::formats::ModelBin;
use latimer_engine_core::graph::{Activation, Heads};

use super::{ACTIVATIONS, MERGES, Variables, legacy, stack, with_output};
use crate::import::{Config, Format};
use crate::vocabulary::SpecialTokens;
use crate::{Conformer, Family, Positions, StackSpec, Stem, Transformer, TransformerSpec};

pub(super) fn import(family: Family, file: ModelBin, settings: &Config) -> Result<Transformer> {
    let mut all = Variables(file.variables);
    let variables = &mut all;
    let epsilon = settings.optional("layer_norm_epsilon")?;
    let mut special_tokens = SpecialTokens::default();
    if file.binary_version < 6 {
        special_tokens = legacy::special_tokens(variables)?;
    }
    let spec = match family {
        Family::Generator => generator(variables, epsilon, settings)?,
        Family::Encoder => encoder(variables, epsilon)?,
        _ if file.spec == "Wav2Vec2BertSpec" => wav2vec2_bert(variables, epsilon)?,
        _ => wav2vec2(variables, epsilon)?,
    };
    let tensors = all.finish()?;
    Ok(Transformer { spec, tensors, format: Format::CTranslate2, special_tokens })
}

fn encoder(variables: &mut Variables, epsilon: Option<f32>) -> Result<TransformerSpec> {
    if variables.has("pooler_dense/weight")
        && variables.choice("pooler_activation", &ACTIVATIONS)? != Activation::Tanh
    {
        return Err(variables.0.unimplemented("pooler_activation"));
    }
    Ok(TransformerSpec {
        factor_merge: variables.choice("encoder/embeddings_merge", &MERGES)?,
        ..TransformerSpec::single(Family::Encoder, stack(variables, "encoder", 8, epsilon)?.0)
    })
}

/// The spec has no attributes for what the large models have in common.
fn wav2vec2(variables: &mut Variables, epsilon: Option<f32>) -> Result<TransformerSpec> {
    variables.number("vocab_size")?;
    variables.0.require("encoder/feat_layer0/conv/weight")?;
    let convolutions =
        (0..).take_while(|&index| variables.has(&format!("{}/conv/weight", Stem::scope(index))));
    let strides = convolutions.map(|index| if index == 0 { 5 } else { 2 }).collect();
    let stack = StackSpec {
        activation: Activation::Gelu,
        positions: Positions::Convolved,
        ..stack(variables, "encoder", 8, epsilon)?.0
    };
    let stem = Stem { strides, norms_over_time: false };
    Ok(TransformerSpec { stem, ..TransformerSpec::single(Family::Wav2Vec2, stack) })
}

fn generator(
    variables: &mut Variables,
    epsilon: Option<f32>,
    settings: &Config,
) -> Result<TransformerSpec> {
    let (mut stack, context) = stack(variables, "decoder", 8, epsilon)?;
    for unused in ["alignment_heads", "alignment_layer"] {
        variables.number(&format!("decoder/{unused}"))?;
    }
    if variables.flag("decoder/alibi", false)? {
        stack.positions =
            Positions::Alibi { scaled: variables.flag("decoder/scale_alibi", false)? };
    }
    Ok(TransformerSpec {
        context: settings.optional("max_position_embeddings")?.or(context),
        ..with_output(variables, TransformerSpec::single(Family::Generator, stack))?
    })
}

/// CTranslate2 has its activations and its adapter's stride built in.
fn wav2vec2_bert(variables: &mut Variables, epsilon: Option<f32>) -> Result<TransformerSpec> {
    variables.number("vocab_size")?;
    let scopes = |part| {
        let scopes = (0..).map(move |layer| format!("encoder/{part}_layers_{layer}"));
        Vec::from_iter(
            scopes.take_while(|it| variables.0.iter().any(|(name, _)| name.starts_with(it))),
        )
    };
    let (layers, adapters) = (scopes("encoder"), scopes("adapter"));
    let table = "encoder/encoder_layers_0/enc_attn/relative_asymmetric_position_keys";
    let (dim, width) = (
        variables.0.require(table)?.cols(),
        variables.0.require("encoder/fp_projection/weight")?.rows(),
    );
    // The table's shape tells these.
    variables.unanimous(&[&layers[..], &adapters].concat(), "num_heads")?;
    variables.unanimous(&layers, "enc_attn/relative_right_max_position")?;
    let before = variables.unanimous(&layers, "enc_attn/relative_left_max_position")?;
    let stack = StackSpec {
        norm_epsilon: epsilon.unwrap_or(1e-5),
        positions: Positions::Shaw,
        ..StackSpec::new(layers.len(), width, Heads { count: width / dim, dim }, Activation::Silu)
    };
    let conformer = Conformer {
        positions_before: usize::from(before.unwrap_or(0.0) as u16),
        adapter_stride: 2,
        adapter_activation: Activation::Relu,
    };
    Ok(TransformerSpec {
        conformer: Some(conformer),
        ..TransformerSpec::single(Family::Wav2Vec2, stack)
    })
}
