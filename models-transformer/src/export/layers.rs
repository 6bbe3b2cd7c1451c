//! The attributes that each layer has for itself, and the order of its rows where CTranslate2 needs another.

use latimer_engine_core::Result;
use latimer_engine_core::formats::Checkpoint;
use latimer_engine_core::graph::Heads;
use latimer_engine_core::tensor::Element::{F32, I8, I32};
use latimer_engine_core::tensor::Tensor;

use super::inexpressible;
use super::variables::Attribute;
use crate::rotary::Scaling;
use crate::{Family, LinearAttention, Rotary, StackSpec, Transformer};

/// Calls `set` with each scope in `layer` of the stack on that `side`, and its attributes.
pub(super) fn describe(
    transformer: &Transformer,
    (side, stack): (&str, &StackSpec),
    layer: usize,
    set: &mut dyn FnMut(&str, &[Attribute]),
) -> Result<()> {
    let (scope, own) = (format!("{side}/layer_{layer}"), stack.layer(layer));
    if own.keys_from.is_some()
        || transformer.tensors.get(&format!("{scope}/per_layer/linear_0/weight")).is_some()
    {
        return Err(inexpressible(transformer, "shared keys or per-layer embeddings"));
    }
    set(&scope, own.output_scale.map(|scale| ("layer_scalar", scale, F32)).as_slice());
    if let Some(LinearAttention { keys, values }) = own.linear {
        let sizes = [
            ("num_key_heads", keys.count),
            ("key_head_dim", keys.dim),
            ("num_value_heads", values.count),
            ("value_head_dim", values.dim),
        ];
        set(
            &format!("{scope}/linear_attention"),
            &sizes.map(|(name, size)| (name, size as f32, I32)),
        );
        return Ok(());
    }
    if side == "decoder" && transformer.spec.family != Family::Generator && !stack.merges_cross {
        set(&format!("{scope}/attention"), &attention(stack, (stack.heads, stack.kv_heads), None));
    }

    let scope = &format!("{scope}/self_attention");
    set(scope, &attention(stack, stack.heads_of(layer), own.scale));
    set(scope, stack.gates_attention.then_some(("output_gate", 1.0, I8)).as_slice());
    set(scope, stack.merges_cross.then_some(("merged_encoder_attention", 1.0, I8)).as_slice());
    if let Some(keys) = own.window {
        set(scope, &[("sliding_window", keys as f32, I32)]);
        set(scope, (side == "decoder").then_some(("absolute_window", 1.0, I8)).as_slice());
    }
    if let Some(rotary) = &own.rotary {
        let attributes = rotary_attributes(rotary, transformer.spec.context);
        set(scope, &attributes.ok_or_else(|| inexpressible(transformer, "its rope_scaling"))?);
    }
    Ok(())
}

/// Those that differ from what CTranslate2 assumes.
fn attention(
    stack: &StackSpec,
    (heads, kv_heads): (Heads, usize),
    scale: Option<f32>,
) -> Vec<Attribute> {
    let attributes = [
        (heads.width() != stack.width).then_some(("head_dim", heads.dim as f32, I32)),
        (kv_heads != heads.count).then_some(("num_heads_kv", kv_heads as f32, I32)),
        scale.or(stack.attention_scale).map(|scale| ("queries_scale", scale, F32)),
        stack.score_cap.map(|cap| ("attn_logit_softcapping", cap, F32)),
    ];
    attributes.into_iter().flatten().collect()
}

/// CTranslate2 turns a head's first columns. So where only some of its pairs turn, those move to the
/// front, alike in queries and keys.
pub(super) fn move_turning_pairs(
    weights: &mut Checkpoint,
    (side, stack): (&str, &StackSpec),
    layer: usize,
) -> Result<()> {
    let Some(Rotary { scaling: Scaling::Proportional { pairs, .. }, .. }) =
        stack.layer(layer).rotary
    else {
        return Ok(());
    };
    let (Heads { count, dim }, kv_heads) = stack.heads_of(layer);
    let half = dim / 2;
    let order = [0..pairs, half..half + pairs, pairs..half, half + pairs..dim];
    for (name, heads) in [
        ("linear_0/weight", count + kv_heads),
        ("linear_0/bias", count + kv_heads),
        ("q_norm/gamma", 1),
        ("k_norm/gamma", 1),
    ] {
        let name = format!("{side}/layer_{layer}/self_attention/{name}");
        let Some(tensor) = weights.take(&name) else { continue };
        let moved = (0..heads)
            .flat_map(|head| order.clone().map(|it| head * dim + it.start..head * dim + it.end));
        let runs = moved.chain(std::iter::once(heads * dim..tensor.shape()[0]));
        let moved = tensor.gather(&Vec::from_iter(runs.filter(|run| !run.is_empty())));
        weights.insert(
            &name,
            moved.ok_or_else(|| weights.error(format!("{name} does not fit its heads")))?,
        );
    }
    Ok(())
}

/// The divisors of each layer's frequencies, where they are listed.
pub(super) fn rotary_lists(
    side: &str,
    stack: &StackSpec,
) -> impl Iterator<Item = (String, Tensor)> {
    let layers = stack.layer_attention.iter().enumerate();
    let lists = layers.filter_map(|(layer, own)| match &own.rotary.as_ref()?.scaling {
        Scaling::Listed { short, long, .. } => {
            Some([(layer, "short", short), (layer, "long", long)])
        }
        _ => None,
    });
    lists.flatten().filter_map(move |(layer, kind, list)| {
        let name = format!("{side}/layer_{layer}/self_attention/rotary_scaling_{kind}_factor");
        Some((name, Tensor::from_values(&[list.len()], list)?))
    })
}

fn rotary_attributes(rotary: &Rotary, context: Option<usize>) -> Option<Vec<Attribute>> {
    let kind = |number| ("rotary_scaling_type", number, I8);
    let from = |original: usize| ("original_max_position_embeddings", original as f32, I32);
    let (mut amplitude, mut base, mut dims) = (1.0, rotary.base, rotary.dims);
    let mut attributes = match rotary.scaling {
        Scaling::None => Vec::new(),
        Scaling::Linear(factor) => vec![kind(0.0), ("rotary_scaling_factor", factor, F32)],
        Scaling::Proportional { pairs, factor } if pairs > 0 && !rotary.interleaved => {
            dims = 2 * pairs;
            base = f64::from(base).powf(dims as f64 / rotary.dims as f64) as f32;
            vec![kind(0.0), ("rotary_scaling_factor", factor, F32)]
        }
        Scaling::Listed { original, .. } => {
            amplitude = Rotary::listed_amplitude(context?.checked_div(original)? as f32, original);
            vec![kind(1.0), from(original), ("max_position_embeddings", context? as f32, I32)]
        }
        Scaling::Llama3 { factor, low, high, original } => vec![
            kind(2.0),
            from(original),
            ("rotary_scaling_factor", factor, F32),
            ("rotary_low_freq_factor", low, F32),
            ("rotary_high_freq_factor", high, F32),
        ],
        Scaling::Proportional { .. } | Scaling::Yarn { .. } => return None,
    };
    attributes.extend([
        ("rotary_base", base, F32),
        ("rotary_dim", dims as f32, I32),
        ("rotary_interleave", rotary.interleaved.into(), I8),
    ]);
    ((amplitude - rotary.amplitude).abs() < 1e-6).then_some(attributes)
}
