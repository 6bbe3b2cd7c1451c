//! What a conversion holds only for a model with a single stack, and what it cannot express.

use std::path::Path;

use latimer_engine_core::graph::Activation;
use latimer_engine_core::tensor::Element::{F32, I8, I16, I32};
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Error, Result};
use serde_json::json;

use super::Staging;
use super::variables::{Attribute, index};
use crate::import::ctranslate2::ACTIVATIONS;
use crate::import::generation;
use crate::rotary::Scaling;
use crate::text::Tokenizer;
use crate::text::task_info::{self, TaskInfo};
use crate::{
    Family, NormPlacement, Positions, Rotary, StackSpec, Transformer, ctc, embed, generate,
};

/// Writes the configuration and the vocabulary, and gives the spec's name and revision.
pub(super) fn describe(
    source: &Path,
    transformer: &Transformer,
    staging: &Staging,
) -> Result<(&'static str, u32)> {
    let spec = &transformer.spec;
    let words = Tokenizer::new(source, transformer)?;
    let special = |key, usual: &str| words.settings.token(key).unwrap_or_else(|| usual.into());
    let mut config = json!({
        "bos_token": special("bos_token", "<s>"),
        "eos_token": special("eos_token", "</s>"),
        "layer_norm_epsilon": spec.stacks().next().map(|(_, stack)| stack.norm_epsilon),
        "unk_token": special("unk_token", "<unk>"),
    });
    if spec.family == Family::Wav2Vec2 {
        staging
            .write_json("vocabulary.json", &ctc::Alphabet::read(source, transformer)?.letters)?;
        return staging.write_json("config.json", &config).map(|()| ("Wav2Vec2Spec", 3));
    }
    let vocabulary = words.vocabulary()?;
    staging.write_json("vocabulary.json", &vocabulary.tokens())?;
    if spec.family == Family::Encoder {
        config[task_info::KEY] = json!(TaskInfo::read(source)?);
        embed::module_folders(source)?
            .iter()
            .try_for_each(|folder| staging.copy_folder(source, folder))?;
        return staging.write_json("config.json", &config).map(|()| ("TransformerEncoderSpec", 1));
    }

    if let Some(settings) = generation::from_legacy_keys(source)? {
        staging.write_json(generation::FILE, &settings)?;
    }
    // CTranslate2 has one end token, and no context. It ignores the keys for Latimer.
    let markers = generate::Markers::read(source, transformer, &words)?;
    let token = |id| vocabulary.token(id).unwrap_or_default();
    if !markers.ends.iter().any(|&end| config["eos_token"] == token(end)) {
        markers.ends.iter().take(1).for_each(|&end| config["eos_token"] = token(end).into());
    }
    config["bos_token_id"] = json!(markers.start.map(|start| start.0));
    config["eos_token_id"] = markers.ends.iter().map(|end| end.0).collect();
    config["max_position_embeddings"] = json!(spec.context);
    config["multi_query_attention"] = (spec.decoder.kv_heads != spec.decoder.heads.count).into();
    staging.write_json("config.json", &config).map(|()| ("TransformerDecoderSpec", 8))
}

/// Calls `set` with each scope and its attributes.
pub(super) fn describe_attributes(
    transformer: &Transformer,
    set: &mut dyn FnMut(&str, &[Attribute]),
) -> Result<()> {
    let Transformer { spec, tensors, .. } = transformer;
    let stack = &spec.decoder;
    if tensors.get("pooler_dense/weight").is_some() {
        set("", &[("pooler_activation", index(&ACTIVATIONS, &Activation::Tanh), I8)]);
    }
    if spec.family == Family::Wav2Vec2 {
        check_wav2vec2(transformer)?;
        set("", &[("vocab_size", transformer.vocabulary_size()? as f32, I16)]);
    }
    if let Positions::Alibi { scaled } = stack.positions {
        set("decoder", &[("alibi", 1.0, I8), ("scale_alibi", scaled.into(), I8)]);
    }
    set("decoder", spec.output_cap.map(|cap| ("final_logit_softcapping", cap, F32)).as_slice());
    for (name, _) in tensors.iter().filter(|_| stack.norms_from_one) {
        name.strip_suffix("/gamma")
            .into_iter()
            .for_each(|norm| set(norm, &[("layer_norm_use_residual", 1.0, I8)]));
    }
    for (layer, own) in stack.layer_attention.iter().enumerate() {
        let scope = format!("decoder/layer_{layer}/self_attention");
        set(&scope, stack.score_cap.map(|cap| ("attn_logit_softcapping", cap, F32)).as_slice());
        if let Some(keys) = own.window {
            set(&scope, &[("absolute_window", 1.0, I8), ("sliding_window", keys as f32, I32)]);
        }
        if let Some(rotary) = &own.rotary {
            let attributes = rotary_attributes(rotary, spec.context);
            set(&scope, &attributes.ok_or_else(|| inexpressible(transformer, "its rope_scaling"))?);
        }
    }
    Ok(())
}

/// The divisors of each layer's frequencies, where they are listed.
pub(super) fn rotary_lists(stack: &StackSpec) -> impl Iterator<Item = (String, Tensor)> {
    let layers = stack.layer_attention.iter().enumerate();
    let lists = layers.filter_map(|(layer, own)| match &own.rotary.as_ref()?.scaling {
        Scaling::Listed { short, long, .. } => {
            Some([(layer, "short", short), (layer, "long", long)])
        }
        _ => None,
    });
    lists.flatten().filter_map(|(layer, kind, list)| {
        let name = format!("decoder/layer_{layer}/self_attention/rotary_scaling_{kind}_factor");
        Some((name, Tensor::from_values(&[list.len()], list)?))
    })
}

fn rotary_attributes(rotary: &Rotary, context: Option<usize>) -> Option<Vec<Attribute>> {
    let kind = |number| ("rotary_scaling_type", number, I8);
    let from = |original: usize| ("original_max_position_embeddings", original as f32, I32);
    let mut amplitude = 1.0;
    let mut attributes = match rotary.scaling {
        Scaling::None => Vec::new(),
        Scaling::Linear(factor) => vec![kind(0.0), ("rotary_scaling_factor", factor, F32)],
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
        Scaling::Yarn { .. } => return None,
    };
    attributes.extend([
        ("rotary_base", rotary.base, F32),
        ("rotary_dim", rotary.dims as f32, I32),
        ("rotary_interleave", rotary.interleaved.into(), I8),
    ]);
    ((amplitude - rotary.amplitude).abs() < 1e-6).then_some(attributes)
}

/// CTranslate2 has the shape of the large models built in.
fn check_wav2vec2(transformer: &Transformer) -> Result<()> {
    let (stem, stack) = (&transformer.spec.stem, &transformer.spec.encoder);
    let filter = transformer.tensors.require("encoder/pos_conv_embed/conv/weight")?;
    let strides = [5].iter().chain([2].iter().cycle());
    let faults = [
        (stem.norms_over_time, "a wav2vec2 with group norm"),
        (stack.norm_placement != NormPlacement::Before, "a wav2vec2 without do_stable_layer_norm"),
        (stack.activation != Activation::Gelu, "its hidden_act"),
        (!stem.strides.iter().zip(strides).all(|(own, usual)| own == usual), "its conv_stride"),
        (filter.shape() != [stack.width, stack.width / 16, 128], "its positional convolution"),
    ];
    faults
        .iter()
        .find(|(holds, _)| *holds)
        .map_or(Ok(()), |(_, what)| Err(inexpressible(transformer, what)))
}

fn inexpressible(transformer: &Transformer, what: &str) -> Error {
    let reason =
        format!("CTranslate2's format cannot express {what}; Latimer opens the model as it is");
    transformer.tensors.error(reason)
}
