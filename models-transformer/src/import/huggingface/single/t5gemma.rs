//! T5Gemma: an encoder and a decoder of Gemma 2's layers, or in its second generation of Gemma 3's.

use latimer_engine_core::Result;

use super::llamas::{GEMMA_2, GEMMA_3, HEAD_NORMS, NORMS_AROUND};
use super::{Config, Layout, Linears, Names, Renamer, attention, rotary};
use crate::import::huggingface::embeddings::Embeddings;
use crate::{Family, StackSpec, TransformerSpec};

const NORMS: Names = &[
    ("input_layer_norm", "pre_self_attn_layernorm"),
    ("post_attention_layer_norm", "post_self_attn_layernorm"),
    NORMS_AROUND[2],
    NORMS_AROUND[3],
    HEAD_NORMS[0],
    HEAD_NORMS[1],
];
const CROSS_ATTENTION: Linears =
    &[("linear_0", &["q_proj"]), ("linear_1", &["k_proj", "v_proj"]), ("linear_2", &["o_proj"])];
/// The parts of the names of the tensors that serve images.
const IGNORED: [&str; 3] = [".eoi_embedding", ".multi_modal_projector.", ".vision_tower."];

/// The second generation `merges` self-attention and cross-attention.
pub(in crate::import::huggingface) fn import(
    config: &Config,
    tensors: &mut Renamer,
    merges: bool,
) -> Result<TransformerSpec> {
    tensors.respell(|name| {
        let is_used = !IGNORED.iter().any(|part| name.contains(part));
        is_used.then(|| name.replace("encoder.text_model.", "encoder."))
    });
    Embeddings::take(config, tensors, "lm_head.out_proj.weight")?.put(tensors);
    let layout = match merges {
        true => Layout { norms: NORMS, ..GEMMA_3 },
        false => Layout { norms: NORMS.split_at(4).0, ..GEMMA_2 },
    };
    let part = |side: &str| {
        let own = config.part(side)?.ok_or_else(|| config.error(format!("{side} is missing")))?;
        Result::<_>::Ok(own.part("text_config")?.unwrap_or(own).with_defaults(layout.defaults))
    };
    let (of_encoder, of_decoder) = (&part("encoder")?, &part("decoder")?);
    let encoder =
        stack(Layout { layers: "encoder.layers", ..layout }, of_encoder, tensors, "encoder")?;
    rename_cross_attention(of_decoder, tensors, merges)?;
    let decoder =
        stack(Layout { layers: "decoder.layers", ..layout }, of_decoder, tensors, "decoder")?;
    Ok(TransformerSpec {
        output_cap: attention::cap(of_decoder, "final_logit_softcapping")?,
        context: rotary::context(of_encoder)?,
        ..TransformerSpec::new(
            Family::Text,
            StackSpec { splits_window: merges, ..encoder },
            StackSpec { merges_cross: merges, ..decoder },
        )
    })
}

fn stack(layout: Layout, config: &Config, tensors: &mut Renamer, side: &str) -> Result<StackSpec> {
    tensors.rms_norm(&format!("{side}/layer_norm"), &format!("{side}.norm"))?;
    let mut stack = layout.stack(config, tensors, side)?;
    layout.describe_attention(&mut stack, config)?;
    Ok(StackSpec { norms_from_one: true, embedding_scale: (stack.width as f32).sqrt(), ..stack })
}

/// Where it is merged, the encoder's result passes through self-attention's own matrices.
fn rename_cross_attention(config: &Config, tensors: &mut Renamer, merges: bool) -> Result<()> {
    for layer in 0..config.get_or("num_hidden_layers", 26usize)? {
        let (to, from) = (format!("decoder/layer_{layer}"), format!("decoder.layers.{layer}"));
        if merges {
            for part in ["k_proj.weight", "k_proj.bias", "v_proj.weight", "v_proj.bias"] {
                tensors.duplicate(&format!("{from}.{part}"), &format!("{from}.self_attn.{part}"));
            }
            tensors.linears(&to, &from, &[("self_attention/memory_kv", &["k_proj", "v_proj"])])?;
            continue;
        }
        tensors.linears(
            &format!("{to}/attention"),
            &format!("{from}.cross_attn"),
            CROSS_ATTENTION,
        )?;
        for place in ["pre", "post"] {
            tensors.rms_norm(
                &format!("{to}/external_{place}_encoder_attention_layer_norm"),
                &format!("{from}.{place}_cross_attn_layernorm"),
            )?;
        }
    }
    Ok(())
}
