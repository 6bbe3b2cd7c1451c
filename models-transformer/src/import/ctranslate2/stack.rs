//! Describes an encoder or a decoder from its attributes and the shapes of its weights.

use latimer_engine_core::Result;
use latimer_engine_core::tensor::Element;

use super::{ACTIVATIONS, Variables};
use crate::import::divide;
use crate::{NormPlacement, Positions, Sinusoids, StackSpec};

/// The stack of the `side` that is `encoder` or `decoder`.
pub(super) fn stack(
    variables: &mut Variables,
    side: &str,
    usual_heads: usize,
    norm_epsilon: Option<f32>,
) -> Result<StackSpec> {
    let first = format!("{side}/layer_0/self_attention");
    let output = variables.0.require(&format!("{first}/linear_1/weight"))?;
    let (width, inner) = (output.rows(), output.cols());
    let scopes = |sublayer: &str| -> Vec<String> {
        let scopes = (0..).map(|layer| format!("{side}/layer_{layer}/{sublayer}"));
        scopes.take_while(|scope| variables.has(&format!("{scope}/linear_1/weight"))).collect()
    };
    let layers = scopes("self_attention");
    let attentions = [layers.clone(), scopes("attention")].concat();

    let count = variables.count(&format!("{side}/num_heads"))?.unwrap_or(usual_heads);
    let heads = divide(inner, count).map_err(|reason| variables.0.error(reason))?;
    let mut shared = |key| variables.unanimous(&attentions, key);
    let kv_heads = match (shared("multi_query")?, shared("num_heads_kv")?) {
        (Some(1.0), _) => 1,
        (_, stated) => stated.map_or(count, |stated| stated as usize),
    };
    // Unless it is stated, the scale follows the layer's width, even where the heads do not.
    let nominal_dim = shared("head_dim")?.unwrap_or((width / count) as f32);
    let nominal_scale = (nominal_dim != heads.dim as f32).then(|| nominal_dim.sqrt().recip());
    let attention_scale = shared("queries_scale")?.or(nominal_scale);
    if !count.is_multiple_of(kv_heads) {
        let reason = format!("{count} attention heads cannot share a num_heads_kv of {kv_heads}");
        return Err(variables.0.error(reason));
    }

    let pre_norm = variables.flag(&format!("{side}/pre_norm"), true)?;
    let shifted =
        variables.0.iter().any(|(name, _)| name.starts_with(side) && name.ends_with("/beta"));
    let activation = variables.choice(&format!("{side}/activation"), &ACTIVATIONS)?;
    Ok(StackSpec {
        kv_heads,
        attention_scale,
        norm_placement: if pre_norm { NormPlacement::Before } else { NormPlacement::After },
        norm_epsilon: norm_epsilon.unwrap_or(if shifted { 1e-5 } else { 1e-6 }),
        positions: positions(variables, side, &layers)?,
        embedding_scale: embedding_scale(variables, side, width)?,
        ..StackSpec::new(layers.len(), width, heads, activation)
    })
}

/// `layers` are the scopes of the self-attentions, of which there is at least one.
fn positions(variables: &mut Variables, side: &str, layers: &[String]) -> Result<Positions> {
    let table = format!("{side}/position_encodings/encodings");
    let biases = |scope: &String| format!("{scope}/relative_attention_bias");
    let relative = if variables.has(&format!("{}/relative_position_keys", layers[0])) {
        Positions::Shaw
    } else if let Some(first) = variables.0.get(&biases(&layers[0])).cloned() {
        // Every layer has a copy of the first one's. One that differs stays, to be refused.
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
