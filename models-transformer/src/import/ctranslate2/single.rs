//! The attributes of CTranslate2's decoder-only, encoder-only and wav2vec2 specs.

use latimer_engine_core::Result;
use latimer_engine_core::formats::ModelBin;
use latimer_engine_core::graph::Activation;

use super::{ACTIVATIONS, MERGES, Variables, legacy, stack};
use crate::import::{Config, Format};
use crate::rotary::Scaling;
use crate::vocabulary::SpecialTokens;
use crate::{
    Family, LayerAttention, NormPlacement, Positions, Rotary, StackSpec, Stem, Transformer,
    TransformerSpec,
};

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
        ..TransformerSpec::single(Family::Encoder, stack(variables, "encoder", 8, epsilon)?)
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
        ..stack(variables, "encoder", 8, epsilon)?
    };
    let stem = Stem { strides, norms_over_time: false };
    Ok(TransformerSpec { stem, ..TransformerSpec::single(Family::Wav2Vec2, stack) })
}

fn generator(
    variables: &mut Variables,
    epsilon: Option<f32>,
    settings: &Config,
) -> Result<TransformerSpec> {
    let scopes = (0..).map(|layer| format!("decoder/layer_{layer}/self_attention"));
    let scopes = Vec::from_iter(
        scopes.take_while(|scope| variables.has(&format!("{scope}/linear_1/weight"))),
    );
    // Unlike the other specs' scales, these may differ.
    let scales = scopes.iter().map(|scope| variables.number(&format!("{scope}/queries_scale")));
    let scales = scales.collect::<Result<Vec<_>>>()?;
    let mut stack = stack(variables, "decoder", 8, epsilon)?;
    let mut context = settings.optional("max_position_embeddings")?;
    for (scope, scale) in scopes.iter().zip(scales) {
        // Latimer's windows always keep positions as they are.
        variables.number(&format!("{scope}/absolute_window"))?;
        let window = variables.count(&format!("{scope}/sliding_window"))?.filter(|&keys| keys > 0);
        let longest = variables.count(&format!("{scope}/max_position_embeddings"))?;
        let rotary = rotary(variables, scope, stack.heads.dim, longest)?;
        context = context.or(longest);
        stack.layer_attention.push(LayerAttention { window, rotary, scale });
    }
    for unused in ["alignment_heads", "alignment_layer", "sliding_window"] {
        variables.number(&format!("decoder/{unused}"))?;
    }

    if variables.flag("decoder/alibi", false)? {
        stack.positions =
            Positions::Alibi { scaled: variables.flag("decoder/scale_alibi", false)? };
    } else if stack.layer_attention[0].rotary.is_some() {
        stack.positions = Positions::Rotary;
    }
    let has_norm = |name: &str| variables.has(&format!("decoder/layer_0/{name}_layer_norm/gamma"));
    if has_norm("pre_feedforward") {
        stack.norm_placement = NormPlacement::Around;
    } else if has_norm("shared") || has_norm("input") {
        stack.norm_placement = NormPlacement::Parallel;
    }
    let norms =
        variables.0.iter().filter_map(|(name, _)| Some(name.strip_suffix("/gamma")?.to_owned()));
    let norms = Vec::from_iter(norms);
    stack.norms_from_one = variables.unanimous(&norms, "layer_norm_use_residual")? == Some(1.0);
    stack.score_cap =
        variables.unanimous(&scopes, "attn_logit_softcapping")?.filter(|&cap| cap > 0.0);
    Ok(TransformerSpec {
        starts_from_zero: variables.flag("decoder/start_from_zero_embedding", false)?,
        output_scale: variables.number("decoder/scale_outputs")?.unwrap_or(1.0),
        output_cap: variables.number("decoder/final_logit_softcapping")?.filter(|&cap| cap > 0.0),
        context,
        ..TransformerSpec::single(Family::Generator, stack)
    })
}

fn rotary(
    variables: &mut Variables,
    scope: &str,
    head_dim: usize,
    longest: Option<usize>,
) -> Result<Option<Rotary>> {
    let key = |name: &str| format!("{scope}/rotary_{name}");
    let Some(dims) = variables.count(&key("dim"))? else { return Ok(None) };
    let original =
        variables.count(&format!("{scope}/original_max_position_embeddings"))?.unwrap_or(0);
    let factor = variables.number(&key("scaling_factor"))?.unwrap_or(1.0);
    let scaling = match variables.count(&key("scaling_type"))? {
        None => Scaling::None,
        Some(0) => Scaling::Linear(factor),
        Some(1) => {
            let mut list =
                |name| variables.0.take(&key(name)).map(|list| list.to_vec()).unwrap_or_default();
            Scaling::Listed {
                short: list("scaling_short_factor"),
                long: list("scaling_long_factor"),
                original,
            }
        }
        Some(2) => {
            let low = variables.number(&key("low_freq_factor"))?.unwrap_or(1.0);
            let high = variables.number(&key("high_freq_factor"))?.unwrap_or(4.0);
            Scaling::Llama3 { factor, low, high, original }
        }
        Some(_) => return Err(variables.0.unimplemented(&key("scaling_type"))),
    };
    let stretch = longest.and_then(|longest| longest.checked_div(original));
    let stretch = stretch.filter(|_| !matches!(scaling, Scaling::Llama3 { .. }));
    Ok(Some(Rotary {
        dims: if dims == 0 { head_dim } else { dims },
        base: variables.number(&key("base"))?.unwrap_or(1e4),
        interleaved: variables.flag(&key("interleave"), true)?,
        amplitude: stretch
            .map_or(1.0, |stretch| Rotary::listed_amplitude(stretch as f32, original)),
        scaling,
    }))
}
