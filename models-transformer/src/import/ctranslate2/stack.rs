//! Describes an encoder or a decoder from its attributes and the shapes of its weights.

use latimer_engine_core::Result;
use latimer_engine_core::formats::Checkpoint;
use latimer_engine_core::tensor::Element;

use super::layers::layer;
use super::{ACTIVATIONS, Variables};
use crate::import::heads_by_shape;
use crate::{LayerAttention, NormPlacement, Positions, Sinusoids, StackSpec};

/// The stack of the `side` that is `encoder` or `decoder`, and any context that its layers state.
pub(super) fn stack(
    variables: &mut Variables,
    side: &str,
    usual_heads: usize,
    norm_epsilon: Option<f32>,
) -> Result<(StackSpec, Option<usize>)> {
    let width = variables.0.require(&format!("{side}/layer_0/ffn/linear_1/weight"))?.rows();
    let all = (0..).map(|layer| format!("{side}/layer_{layer}"));
    let all =
        Vec::from_iter(all.take_while(|it| variables.has(&format!("{it}/ffn/linear_1/weight"))));
    let scopes = |sublayer: &str| -> Vec<String> {
        let scopes = all.iter().map(|layer| format!("{layer}/{sublayer}"));
        scopes.filter(|scope| variables.has(&format!("{scope}/linear_1/weight"))).collect()
    };
    let (layers, crossing) = (scopes("self_attention"), scopes("attention"));
    let first = layers.first().cloned().unwrap_or_else(|| format!("{side}/layer_0/self_attention"));

    let count = variables.count(&format!("{side}/num_heads"))?.unwrap_or(usual_heads);
    let gates_attention = variables.unanimous(&layers, "output_gate")? == Some(1.0);
    let merges_cross = variables.unanimous(&layers, "merged_encoder_attention")? == Some(1.0);
    let usual @ (heads, _) = heads_by_shape(&variables.0, &first, count, gates_attention)?;
    let own = all.iter().map(|scope| layer(variables, scope, usual, gates_attention));
    let (layer_attention, contexts): (Vec<_>, Vec<_>) = own.collect::<Result<_>>()?;
    variables.number(&format!("{side}/sliding_window"))?;

    let score_cap =
        variables.unanimous(&[&layers[..], &crossing].concat(), "attn_logit_softcapping")?;
    let alike = all
        .iter()
        .zip(&layer_attention)
        .filter(|(_, own)| own.heads.is_none() && own.linear.is_none());
    let alike = alike.map(|(scope, _)| format!("{scope}/self_attention"));
    let attentions = Vec::from_iter(alike.chain(crossing.clone()));
    let mut shared = |key| variables.unanimous(&attentions, key);
    let kv_heads = match (shared("multi_query")?, shared("num_heads_kv")?) {
        (Some(1.0), _) => 1,
        (_, stated) => stated.map_or(count, |stated| stated as usize),
    };
    // Unless it is stated, the scale follows the layer's width, even where the heads do not.
    let nominal_dim = shared("head_dim")?.unwrap_or((width / count) as f32);
    let nominal_scale = (nominal_dim != heads.dim as f32).then(|| nominal_dim.sqrt().recip());
    let attention_scale = variables.unanimous(&crossing, "queries_scale")?.or(nominal_scale);
    // Cross-attention's scale must not reach a self-attention that states none.
    let usual_scale = nominal_scale.unwrap_or((heads.dim as f32).sqrt().recip());
    let layer_attention = Vec::from_iter(layer_attention.into_iter().map(|own| LayerAttention {
        scale: own.scale.or((attention_scale != nominal_scale).then_some(usual_scale)),
        ..own
    }));
    if !count.is_multiple_of(kv_heads) {
        let reason = format!("{count} attention heads cannot share a num_heads_kv of {kv_heads}");
        return Err(variables.0.error(reason));
    }

    let pre_norm = variables.flag(&format!("{side}/pre_norm"), true)?;
    let has_norm = |name: &str| variables.has(&format!("{side}/layer_0/{name}_layer_norm/gamma"));
    let norm_placement = match pre_norm {
        _ if has_norm("pre_feedforward") => NormPlacement::Around,
        _ if has_norm("shared") || has_norm("input") => NormPlacement::Parallel,
        true => NormPlacement::Before,
        false => NormPlacement::After,
    };
    let norms = Vec::from_iter(offset_norms(&variables.0, side).map(str::to_owned));
    let norms_from_one = variables.unanimous(&norms, "layer_norm_use_residual")? == Some(1.0);
    let shifted =
        variables.0.iter().any(|(name, _)| name.starts_with(side) && name.ends_with("/beta"));
    let activation = variables.choice(&format!("{side}/activation"), &ACTIVATIONS)?;
    let rotates = layer_attention.iter().any(|own| own.rotary.is_some());
    let stack = StackSpec {
        kv_heads,
        attention_scale,
        score_cap: score_cap.filter(|&cap| cap > 0.0),
        layer_attention,
        gates_attention,
        merges_cross,
        norm_placement,
        norm_epsilon: norm_epsilon.unwrap_or(if shifted { 1e-5 } else { 1e-6 }),
        norms_from_one,
        positions: if rotates { Positions::Rotary } else { positions(variables, side, &layers)? },
        embedding_scale: embedding_scale(variables, side, width)?,
        ..StackSpec::new(all.len(), width, heads, activation)
    };
    Ok((stack, contexts.into_iter().flatten().next()))
}

/// The scopes of the norms on one `side` whose scales may be stored less one. Linear attention's own is not.
pub(crate) fn offset_norms<'a>(
    tensors: &'a Checkpoint,
    side: &str,
) -> impl Iterator<Item = &'a str> {
    let norms = tensors.iter().filter_map(|(name, _)| name.strip_suffix("/gamma"));
    norms.filter(move |scope| scope.starts_with(side) && !scope.ends_with("/linear_attention/norm"))
}

/// `layers` are the scopes of the self-attentions, of which there is at least one.
fn positions(variables: &mut Variables, side: &str, layers: &[String]) -> Result<Positions> {
    let table = format!("{side}/position_encodings/encodings");
    let biases = |scope: &String| format!("{scope}/relative_attention_bias");
    let relative = if variables.has(&format!("{}/relative_position_keys", layers[0])) {
        Positions::Shaw
    } else if let Some(first) = variables.0.get(&biases(&layers[0])).cloned() {
        // In T5, every layer has a copy of the first one's.
        for name in layers[1..].iter().map(biases) {
            if variables.0.get(&name).is_some_and(|copy| copy.equals(&first)) {
                variables.0.take(&name);
            }
        }
        let distance = variables.unanimous(layers, "relative_attention_max_distance")?;
        Positions::Buckets { max_distance: distance.unwrap_or(0.0) as usize }
    } else if variables.has(&table) {
        return Ok(Positions::Table);
    } else {
        return Ok(Positions::Sinusoids(Sinusoids::CTRANSLATE2));
    };
    // Beside relative positions, CTranslate2 ignores a table.
    variables.0.take(&table);
    Ok(relative)
}

/// A byte says whether to multiply by the root of the width, and any other type is the factor.
fn embedding_scale(variables: &mut Variables, side: &str, width: usize) -> Result<f32> {
    let table = variables.0.get(&format!("{side}/embeddings/weight"));
    let root = (table.map_or(width, |table| table.cols()) as f32).sqrt();
    let names = ["scale_embeddings", "embeddings/multiply_by_sqrt_depth"];
    for name in names.map(|name| format!("{side}/{name}")) {
        let is_flag = variables.0.get(&name).is_some_and(|scale| scale.element() == Element::I8);
        match variables.number(&name)? {
            Some(flag) if is_flag => return Ok(if flag == 0.0 { 1.0 } else { root }),
            Some(factor) => return Ok(factor),
            None => {}
        }
    }
    Ok(root)
}
