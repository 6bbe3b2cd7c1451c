//! What a conversion holds only for a model with a single stack, and what it cannot express.

use std::path::Path;

use latimer_engine_core::Result;
use latimer_engine_core::graph::Activation;
use latimer_engine_core::tensor::Element::{F32, I8, I16, I32};
use serde_json::json;

use super::variables::{Attribute, index};
use super::{Staging, inexpressible};
use crate::import::ctranslate2::ACTIVATIONS;
use crate::import::generation;
use crate::text::Tokenizer;
use crate::text::task_info::{self, TaskInfo};
use crate::{Conformer, Family, NormPlacement, Positions, Transformer, ctc, embed, generate};

/// Writes the configuration and the vocabulary, and gives the spec's name and revision.
pub(super) fn describe(
    source: &Path,
    transformer: &Transformer,
    staging: &Staging,
    awq_group: Option<usize>,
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
    if let Some(group) = awq_group {
        config["quantization_type"] = 1.into();
        config["quantization_bits"] = 4.into();
        config["quantization_group_size"] = group.into();
    }
    if spec.family == Family::Wav2Vec2 {
        staging
            .write_json("vocabulary.json", &ctc::Alphabet::read(source, transformer)?.letters)?;
        let name =
            if spec.conformer.is_some() { ("Wav2Vec2BertSpec", 1) } else { ("Wav2Vec2Spec", 3) };
        return staging.write_json("config.json", &config).map(|()| name);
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
    if spec.decoder.gates_attention {
        config["output_gate"] = true.into();
    }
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
    Ok(())
}

/// The same for Wav2Vec2-BERT, whose activations and adapter CTranslate2 has built in.
pub(super) fn describe_conformer(
    transformer: &Transformer,
    conformer: Conformer,
    set: &mut dyn FnMut(&str, &[Attribute]),
) -> Result<()> {
    let (tensors, stack) = (&transformer.tensors, &transformer.spec.encoder);
    let own = (stack.activation, conformer.adapter_activation, conformer.adapter_stride);
    if own != (Activation::Silu, Activation::Relu, 2) {
        return Err(inexpressible(transformer, "its hidden_act, adapter_act or adapter_stride"));
    }
    set("", &[("vocab_size", transformer.vocabulary_size()? as f32, I16)]);
    for (name, tensor) in tensors.iter() {
        if let Some(scope) = name.strip_suffix("/relative_asymmetric_position_keys") {
            let before = conformer.positions_before as f32;
            let after = tensor.rows() as f32 - 1.0 - before;
            set(
                scope,
                &[
                    ("relative_left_max_position", before, I32),
                    ("relative_right_max_position", after, I32),
                ],
            );
        }
        let norms = ["/enc_attn_layer_norm/gamma", "/adpt_attn_layer_norm/gamma"];
        if let Some(layer) = norms.iter().find_map(|norm| name.strip_suffix(norm)) {
            set(layer, &[("num_heads", stack.heads.count as f32, I32)]);
        }
    }
    Ok(())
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
