//! The families that name their layers as BART does.

use latimer_engine_core::Result;
use latimer_engine_core::tensor::Tensor;

use super::embeddings::Embeddings;
use super::rename::Linears;
use super::{Config, Renamer};
use crate::import::divide;
use crate::positions::MAX_COMPUTED;
use crate::{Family, NormPlacement, Positions, Sinusoids, StackSpec, TransformerSpec};

const SELF_ATTENTION: Linears =
    &[("linear_0", &["q_proj", "k_proj", "v_proj"]), ("linear_1", &["out_proj"])];
const CROSS_ATTENTION: Linears =
    &[("linear_0", &["q_proj"]), ("linear_1", &["k_proj", "v_proj"]), ("linear_2", &["out_proj"])];
const FEED_FORWARD: Linears = &[("linear_0", &["fc1"]), ("linear_1", &["fc2"])];

/// What Fairseq left in the checkpoints that came from it.
const RELICS: [&str; 3] = ["version", "embed_positions.weights", "embed_positions._float_tensor"];

/// What a family fixes in code, and its defaults for what the configuration may say.
pub(super) struct Variant {
    /// With norms before the sublayers, a stack also has a final one.
    pub norm_placement: NormPlacement,
    pub embedding_norm: bool,
    pub table: Table,
    /// Whether the last token was only added to give the decoder a zero embedding to start from.
    pub pads_for_start: bool,
    pub activation: &'static str,
    pub scale_embedding: bool,
}

/// Where the table of positions comes from.
pub(super) enum Table {
    /// The checkpoint, where the first `offset` rows are never used.
    Learnt { offset: usize },
    /// Marian's sinusoids, unless the checkpoint has a table.
    Marian,
    /// Fairseq's sinusoids.
    Fairseq,
}

pub(super) fn whisper(config: &Config, tensors: &mut Renamer) -> Result<TransformerSpec> {
    tensors.linears("encoder", "encoder", &[("conv1", &["conv1"]), ("conv2", &["conv2"])])?;
    Embeddings::take(config, tensors, "proj_out.weight")?.put_decoder(tensors);
    let variant = Variant {
        norm_placement: NormPlacement::Before,
        embedding_norm: false,
        table: Table::Learnt { offset: 0 },
        ..Variant::BART
    };
    // Whisper's configuration has BART's `scale_embedding`, but Transformers never applies it.
    let mut stack =
        |side| Ok(StackSpec { embedding_scale: 1.0, ..variant.stack(config, tensors, side)? });
    Ok(TransformerSpec::new(Family::Whisper, stack("encoder")?, stack("decoder")?))
}

impl Variant {
    pub(super) const BART: Self = Self {
        norm_placement: NormPlacement::After,
        embedding_norm: true,
        table: Table::Learnt { offset: 2 },
        pads_for_start: false,
        activation: "gelu",
        scale_embedding: false,
    };

    pub(super) fn text(&self, config: &Config, tensors: &mut Renamer) -> Result<TransformerSpec> {
        let mut embeddings = Embeddings::take(config, tensors, "lm_head.weight")?;
        let bias = tensors.take_optional("final_logits_bias");
        let mut bias = bias.as_ref().map_or_else(Vec::new, Tensor::to_vec);

        let starts_from_zero = self.pads_for_start && embeddings.drop_padding(config)?;
        if starts_from_zero {
            bias.pop();
        }
        embeddings.put(tensors);
        let nonzero = bias.iter().any(|&value| value != 0.0);
        if let Some(bias) = Tensor::from_values(&[bias.len()], &bias).filter(|_| nonzero) {
            tensors.put("decoder/projection/bias", bias);
        }

        let mut stack = |side| self.stack(config, tensors, side);
        let spec = TransformerSpec::new(Family::Text, stack("encoder")?, stack("decoder")?);
        Ok(TransformerSpec { starts_from_zero, ..spec })
    }

    /// Renames the layers of the `side` that is `encoder` or `decoder`, and describes them.
    fn stack(&self, config: &Config, tensors: &mut Renamer, side: &str) -> Result<StackSpec> {
        let (layers, width) = (config.get(&format!("{side}_layers"))?, config.get("d_model")?);
        let mut sublayers = vec![
            ("self_attention", ".self_attn", SELF_ATTENTION, "self_attn_layer_norm"),
            ("ffn", "", FEED_FORWARD, "final_layer_norm"),
        ];
        if side == "decoder" {
            sublayers.push((
                "attention",
                ".encoder_attn",
                CROSS_ATTENTION,
                "encoder_attn_layer_norm",
            ));
        }
        for layer in 0..layers {
            for (to, module, linears, norm) in &sublayers {
                let (to, from) =
                    (format!("{side}/layer_{layer}/{to}"), format!("{side}.layers.{layer}"));
                tensors.linears(&to, &format!("{from}{module}"), linears)?;
                tensors.layer_norm(&format!("{to}/layer_norm"), &format!("{from}.{norm}"))?;
            }
        }
        let norms = [
            self.embedding_norm.then_some("layernorm_embedding"),
            (self.norm_placement == NormPlacement::Before).then_some("layer_norm"),
        ];
        for norm in norms.into_iter().flatten() {
            tensors.layer_norm(&format!("{side}/{norm}"), &format!("{side}.{norm}"))?;
        }
        for relic in RELICS {
            tensors.take_optional(&format!("{side}.{relic}"));
        }

        let heads = divide(width, config.get(&format!("{side}_attention_heads"))?)
            .map_err(|reason| config.error(reason))?;
        let activation = config.get_or("activation_function", self.activation.to_owned())?;
        let scaled = config.get_or("scale_embedding", self.scale_embedding)?;
        Ok(StackSpec {
            norm_placement: self.norm_placement,
            positions: self.table.positions(config, tensors, side)?,
            embedding_scale: if scaled { (width as f32).sqrt() } else { 1.0 },
            ..StackSpec::new(layers, width, heads, config.activation(&activation)?)
        })
    }
}

impl Table {
    fn positions(&self, config: &Config, tensors: &mut Renamer, side: &str) -> Result<Positions> {
        let name = format!("{side}.embed_positions.weight");
        let computed = |first, reaches_end| {
            let count = config.get_or("max_position_embeddings", 1024)?.min(MAX_COMPUTED);
            Ok(Positions::Sinusoids(Sinusoids {
                first,
                count,
                reaches_end,
                element: config.element()?,
            }))
        };
        let (stored, offset) = match self {
            Self::Learnt { offset } => (tensors.take(&name)?, *offset),
            Self::Marian => match tensors.take_optional(&name) {
                Some(stored) => (stored, 0),
                None => return computed(0, false),
            },
            // Its positions count on from the id of the padding.
            Self::Fairseq => {
                return computed(
                    config.get_or::<u16>("pad_token_id", 1).map(usize::from)? + 1,
                    true,
                );
            }
        };
        let table = stored.slice(offset..stored.rows());
        let table = table.ok_or_else(|| tensors.mismatch(format!("{name} has too few rows")))?;
        tensors.put(&format!("{side}/position_encodings/encodings"), table);
        Ok(Positions::Table)
    }
}
