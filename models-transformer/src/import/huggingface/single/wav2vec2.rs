//! wav2vec2 with a CTC head: BERT's kind of layers, above some convolutions.

use latimer_engine_core::Result;
use latimer_engine_core::tensor::Tensor;

use super::encoders::BERT;
use super::layers::{ATTENTION_NORM, DOWN, FFN_NORM, OUT, QKV, UP};
use super::{Config, Layout, Renamer, Scheme};
use crate::{Family, NormPlacement, Positions, Stem, TransformerSpec};

const FEATURE_NORM: (&str, &str) = ("fp_layer_norm", "feature_projection.layer_norm");

pub(super) const LAYOUT: Layout = Layout {
    model_types: &["wav2vec2"],
    family: Family::Wav2Vec2,
    defaults: r#"{"conv_stride": [5, 2, 2, 2, 2, 2, 2], "feat_extract_activation": "gelu",
        "feat_extract_norm": "group", "hidden_act": "gelu"}"#,
    refused: &["adapter_attn_dim", "add_adapter"],
    prefixes: &["wav2vec2."],
    ignored: &["masked_spec_embed"],
    embeddings: &[],
    positions: Scheme::Other(Positions::Convolved),
    outer_norms: &[FEATURE_NORM, ("layernorm_embedding", "encoder.layer_norm")],
    outer_linears: &[
        ("encoder/fp_projection", "feature_projection.projection"),
        ("encoder/lm_head", "lm_head"),
    ],
    layers: "encoder.layers",
    norms: &[(ATTENTION_NORM, "layer_norm"), (FFN_NORM, "final_layer_norm")],
    linears: &[
        (QKV, &["attention.q_proj", "attention.k_proj", "attention.v_proj"]),
        (OUT, &["attention.out_proj"]),
        (UP, &["feed_forward.intermediate_dense"]),
        (DOWN, &["feed_forward.output_dense"]),
    ],
    adapt: |layout, config, tensors| {
        if !tensors.has("lm_head.weight") {
            return Err(config.error(
                "this wav2vec2 has no CTC head; choose one that is fine-tuned to transcribe",
            ));
        }
        if config.get_or("do_stable_layer_norm", false)? {
            layout.norm_placement = NormPlacement::Before;
            layout.outer_norms = &[FEATURE_NORM, ("layer_norm", "encoder.layer_norm")];
        }
        Ok(())
    },
    complete: stem,
    ..BERT
};

fn stem(spec: &mut TransformerSpec, config: &Config, tensors: &mut Renamer) -> Result<()> {
    let activation: String = config.get("feat_extract_activation")?;
    if activation != "gelu" {
        return Err(config.error(format!(
            "Latimer does not implement the feat_extract_activation {activation:?}"
        )));
    }
    let strides: Vec<usize> = config.get("conv_stride")?;
    if !strides.iter().all(|stride| (1..=64).contains(stride)) || strides.len() > 10 {
        return Err(config.error("conv_stride must be up to 10 numbers from 1 to 64"));
    }
    let norms_over_time = config.get::<String>("feat_extract_norm")? == "group";
    for index in 0..strides.len() {
        let (to, from) = (Stem::scope(index), format!("feature_extractor.conv_layers.{index}"));
        tensors.linears(&to, &from, &[("conv", &["conv"])])?;
        if index == 0 || !norms_over_time {
            tensors.layer_norm(&format!("{to}/layer_norm"), &format!("{from}.layer_norm"))?;
        }
    }
    spec.stem = Stem { strides, norms_over_time };

    // The filter is stored as a length and a direction for each tap, under PyTorch's old or new names.
    let (to, from) = ("encoder/pos_conv_embed/conv", "encoder.pos_conv_embed.conv");
    let mut part = |old: &str, new: usize| {
        let new = tensors.take_optional(&format!("{from}.parametrizations.weight.original{new}"));
        new.map_or_else(|| tensors.take(&format!("{from}.weight_{old}")), Ok)
    };
    let filter = with_lengths(&part("v", 1)?, &part("g", 0)?.to_vec());
    let filter = filter.ok_or_else(|| tensors.mismatch(format!("the parts of {from} disagree")))?;
    tensors.put(&format!("{to}/weight"), filter);
    tensors.tensor(&format!("{to}/bias"), &format!("{from}.bias"))
}

fn with_lengths(directions: &Tensor, lengths: &[f32]) -> Option<Tensor> {
    let (mut values, taps) = (directions.to_vec(), lengths.len());
    let mut squares = vec![0.0; taps];
    for filter in values.chunks(taps) {
        squares.iter_mut().zip(filter).for_each(|(sum, &x)| *sum += f64::from(x).powi(2));
    }
    let factors = Vec::from_iter(
        lengths.iter().zip(squares).map(|(length, square)| length / square.sqrt() as f32),
    );
    values.iter_mut().zip(factors.iter().cycle()).for_each(|(x, factor)| *x *= factor);
    Tensor::from_values(directions.shape(), &values)
        .filter(|filter| filter.shape().last() == Some(&taps))
}
