//! The variables of a `model.bin`: the weights, and the spec as attributes among them.

use std::collections::BTreeMap;

use latimer_engine_core::Result;
use latimer_engine_core::formats::Checkpoint;
use latimer_engine_core::tensor::Element::{self, F32, I8, I16, I32};
use latimer_engine_core::tensor::Tensor;

use super::{Quantization, layers, single};
use crate::import::ctranslate2::{ACTIVATIONS, MERGES, offset_norms};
use crate::{NormPlacement, Positions, Sinusoids, StackSpec, Transformer};

/// Each variable, with the type that it is to be stored in.
type Variables = BTreeMap<String, (Tensor, Element)>;

/// An attribute's name within its scope, its value and its type.
pub(super) type Attribute = (&'static str, f32, Element);

/// If it `keeps_awq`, such matrices stay packed.
pub(super) fn of(
    transformer: &Transformer,
    quantization: Option<Quantization>,
    keeps_awq: bool,
) -> Result<Variables> {
    let Transformer { spec, tensors, .. } = transformer;
    let stored = |end| {
        let mut all = tensors.iter().filter(|(name, _)| name.ends_with(end));
        all.next().map_or(F32, |(_, tensor)| tensor.element())
    };
    let (matrices, others) = match quantization {
        Some(quantization) => quantization.elements(stored("/gamma")),
        None => (transformer.stored_element().unwrap_or(F32), stored("/gamma")),
    };

    let (mut weights, mut variables) = (tensors.clone(), Variables::new());
    let mut set = |scope: &str, attributes: &[Attribute]| {
        for &(name, value, element) in attributes {
            let scalar = Tensor::from_values(&[], &[value]);
            let name = if scope.is_empty() { name.to_owned() } else { format!("{scope}/{name}") };
            variables.extend(scalar.map(|scalar| (name, (scalar, element))));
        }
    };
    if let Some(conformer) = spec.conformer {
        single::describe_conformer(transformer, conformer, &mut set)?;
    } else {
        describe(transformer, &mut weights, &mut set)?;
    }

    for (name, tensor) in weights.iter() {
        let element = match name.rsplit('/').next() {
            _ if keeps_awq && tensor.awq_group().is_some() => I32,
            // The format cannot pack only some rows, and 16 bits would round the packed ones.
            _ if keeps_awq && tensor.has_awq() => F32,
            Some("weight") => matrices,
            Some("a_log" | "dt_bias") => F32,
            _ => others,
        };
        variables.insert(name.to_owned(), (tensor.clone(), element));
    }
    let lists = spec.stacks().flat_map(|(side, stack)| layers::rotary_lists(side, stack));
    variables.extend(lists.map(|(name, list)| (name, (list, F32))));
    Ok(variables)
}

/// Calls `set` with each scope and its attributes, and brings `weights` into CTranslate2's form.
fn describe(
    transformer: &Transformer,
    weights: &mut Checkpoint,
    set: &mut dyn FnMut(&str, &[Attribute]),
) -> Result<()> {
    let Transformer { spec, tensors, .. } = transformer;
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
    single::describe_attributes(transformer, set)?;
    if spec.output_scale != 1.0 {
        set("decoder", &[("scale_outputs", spec.output_scale, F32)]);
    }
    for (side, stack) in spec.stacks() {
        let width = tensors.require(&format!("{side}/layer_0/ffn/linear_1/weight"))?.rows();
        if width != stack.width {
            let reason =
                format!("its layers are {width} wide, and config.json says {}", stack.width);
            return Err(tensors.error(reason));
        }
        set(side, &stack_attributes(stack));
        for norm in offset_norms(tensors, side).filter(|_| stack.norms_from_one) {
            set(norm, &[("layer_norm_use_residual", 1.0, I8)]);
        }
        for layer in 0..stack.layers {
            layers::describe(transformer, (side, stack), layer, set)?;
            layers::move_turning_pairs(weights, (side, stack), layer)?;
            if let Positions::Buckets { max_distance } = stack.positions {
                let [own, first] = [layer, 0].map(|it| format!("{side}/layer_{it}/self_attention"));
                set(&own, &[("relative_attention_max_distance", max_distance as f32, I32)]);
                let [own, first] = [own, first].map(|it| format!("{it}/relative_attention_bias"));
                let biases = tensors.get(&own).map_or_else(|| tensors.require(&first), Ok)?;
                weights.insert(own, biases.clone());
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
    Ok(())
}

fn stack_attributes(stack: &StackSpec) -> [Attribute; 4] {
    [
        ("activation", index(&ACTIVATIONS, &stack.activation), I8),
        ("num_heads", stack.heads.count as f32, I16),
        ("pre_norm", (stack.norm_placement != NormPlacement::After).into(), I8),
        ("scale_embeddings", stack.embedding_scale, F32),
    ]
}

/// The number that stands for `choice`.
pub(super) fn index<T: PartialEq>(choices: &[T], choice: &T) -> f32 {
    choices.iter().take_while(|other| *other != choice).count() as f32
}
