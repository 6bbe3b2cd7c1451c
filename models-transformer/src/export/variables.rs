//! The variables of a `model.bin`: the weights, and the spec as attributes among them.

use std::collections::BTreeMap;

use latimer_engine_core::Result;
use latimer_engine_core::tensor::Element::{self, F32, I8, I16, I32};
use latimer_engine_core::tensor::Tensor;

use super::{Quantization, single};
use crate::import::ctranslate2::{ACTIVATIONS, MERGES};
use crate::{Family, NormPlacement, Positions, Sinusoids, StackSpec, Transformer};

/// Each variable, with the type that it is to be stored in.
type Variables = BTreeMap<String, (Tensor, Element)>;

/// An attribute's name within its scope, its value and its type.
pub(super) type Attribute = (&'static str, f32, Element);

pub(super) fn of(
    transformer: &Transformer,
    quantization: Option<Quantization>,
) -> Result<Variables> {
    let Transformer { spec, tensors, .. } = transformer;
    let stored = |end| {
        let mut all = tensors.iter().filter(|(name, _)| name.ends_with(end));
        all.next().map_or(F32, |(_, tensor)| tensor.element())
    };
    let (matrices, others) = match quantization {
        Some(quantization) => quantization.elements(stored("/gamma")),
        None => (stored("/ffn/linear_1/weight"), stored("/gamma")),
    };

    let (mut weights, mut variables) = (tensors.clone(), Variables::new());
    let mut set = |scope: &str, attributes: &[Attribute]| {
        for &(name, value, element) in attributes {
            let scalar = Tensor::from_values(&[], &[value]);
            let name = if scope.is_empty() { name.to_owned() } else { format!("{scope}/{name}") };
            variables.extend(scalar.map(|scalar| (name, (scalar, element))));
        }
    };
    if spec.encoder.layers > 0 {
        set("encoder", &[("embeddings_merge", index(&MERGES, &spec.factor_merge), I8)]);
    }
    if spec.decoder.layers > 0 {
        set(
            "decoder",
            &[
                ("alignment_heads", spec.alignment.heads as f32, I16),
                ("alignment_layer", spec.alignment.layer as f32, I16),
                ("start_from_zero_embedding", spec.starts_from_zero.into(), I8),
            ],
        );
    }
    single::describe_attributes(transformer, &mut set)?;
    if spec.output_scale != 1.0 {
        set("decoder", &[("scale_outputs", spec.output_scale, F32)]);
    }
    for (side, stack) in spec.stacks() {
        let first = format!("{side}/layer_0/self_attention");
        let width = tensors.require(&format!("{first}/linear_1/weight"))?.rows();
        if width != stack.width {
            let reason =
                format!("its layers are {width} wide, and config.json says {}", stack.width);
            return Err(tensors.error(reason));
        }
        set(side, &stack_attributes(stack));
        for layer in 0..stack.layers {
            let scope = format!("{side}/layer_{layer}/self_attention");
            let own = stack.layer_attention.get(layer);
            set(&scope, &attention_attributes(stack, own.and_then(|own| own.scale)));
            if side == "decoder" && spec.family != Family::Generator {
                set(&format!("{side}/layer_{layer}/attention"), &attention_attributes(stack, None));
            }
            if let Positions::Buckets { max_distance } = stack.positions {
                set(&scope, &[("relative_attention_max_distance", max_distance as f32, I32)]);
                let biases = tensors.require(&format!("{first}/relative_attention_bias"))?;
                weights.insert(format!("{scope}/relative_attention_bias"), biases.clone());
            }
        }
        if let Positions::Sinusoids(sinusoids) = stack.positions
            && sinusoids != Sinusoids::CTRANSLATE2
        {
            let table = sinusoids.table(width).map_err(|reason| tensors.error(reason))?;
            let name = |side| format!("{side}/position_encodings/encodings");
            let shared = weights.get(&name("encoder")).filter(|other| other.equals(&table));
            weights.insert(name(side), shared.cloned().unwrap_or(table));
        }
    }

    for (name, tensor) in weights.iter() {
        let element = if name.ends_with("/weight") { matrices } else { others };
        variables.insert(name.to_owned(), (tensor.clone(), element));
    }
    variables.extend(single::rotary_lists(&spec.decoder).map(|(name, list)| (name, (list, F32))));
    Ok(variables)
}

fn stack_attributes(stack: &StackSpec) -> [Attribute; 4] {
    [
        ("activation", index(&ACTIVATIONS, &stack.activation), I8),
        ("num_heads", stack.heads.count as f32, I16),
        ("pre_norm", (stack.norm_placement != NormPlacement::After).into(), I8),
        ("scale_embeddings", stack.embedding_scale, F32),
    ]
}

/// Those that differ from what CTranslate2 assumes.
fn attention_attributes(stack: &StackSpec, own_scale: Option<f32>) -> Vec<Attribute> {
    let StackSpec { heads, kv_heads, width, attention_scale, .. } = *stack;
    let attributes = [
        (heads.width() != width).then_some(("head_dim", heads.dim as f32, I32)),
        (kv_heads != heads.count).then_some(("num_heads_kv", kv_heads as f32, I32)),
        own_scale.or(attention_scale).map(|scale| ("queries_scale", scale, F32)),
    ];
    attributes.into_iter().flatten().collect()
}

/// The number that stands for `choice`.
pub(super) fn index<T: PartialEq>(choices: &[T], choice: &T) -> f32 {
    choices.iter().take_while(|other| *other != choice).count() as f32
}
