//! What older converters wrote differently.

use latimer_engine_core::Result;
use latimer_engine_core::formats::Checkpoint;

use super::Variables;
use crate::vocabulary::SpecialTokens;

/// The parts of OpenNMT-tf's names, which revision 1 kept, and what each became.
const TENSORFLOW_NAMES: [(&str, &str); 9] = [
    ("w_embs", "embeddings/weight"),
    ("kernel", "weight"),
    ("LayerNorm", "layer_norm"),
    ("dense", "projection"),
    ("conv1d", "linear_0"),
    ("conv1d_1", "linear_1"),
    ("conv1d_2", "linear_2"),
    ("masked_multi_head", "self_attention"),
    ("multi_head", "attention"),
];

/// `stored`, under the names of the latest revision.
pub(super) fn modernise(stored: &Checkpoint, revision: u32) -> Checkpoint {
    let mut variables = Checkpoint::new(stored.path());
    for (name, tensor) in stored.iter() {
        let name = if revision == 1 { from_tensorflow(name) } else { name.to_owned() };
        let names = match name.as_str() {
            // Until revision 5 these belonged to the model, rather than to its stacks.
            "num_heads" | "pre_norm" | "activation" => {
                vec![format!("encoder/{name}"), format!("decoder/{name}")]
            }
            "embeddings_merge" => vec![format!("encoder/{name}")],
            "alignment_layer" | "alignment_heads" => vec![format!("decoder/{name}")],
            "encoder/embeddings/weight" => vec!["encoder/embeddings_0/weight".into()],
            _ => vec![name],
        };
        names.into_iter().for_each(|name| variables.insert(name, tensor.clone()));
    }
    variables
}

fn from_tensorflow(name: &str) -> String {
    let name = name.trim_start_matches("transformer/").trim_end_matches(":0");
    let parts = name.split('/').map(|part| match part {
        "multi_head" if name.starts_with("encoder") => "self_attention",
        _ => TENSORFLOW_NAMES.iter().find(|(old, _)| *old == part).map_or(part, |(_, new)| new),
    });
    parts.collect::<Vec<_>>().join("/")
}

/// Until binary version 6 the special tokens were attributes.
pub(super) fn special_tokens(variables: &mut Variables) -> Result<SpecialTokens> {
    let usual = SpecialTokens::default();
    let bos_token = variables.text("bos_token").unwrap_or(usual.bos_token);
    let eos_token = variables.text("eos_token").unwrap_or(usual.eos_token);
    let start = if variables.flag("with_target_bos", true)? { &bos_token } else { &eos_token };
    let left_to_user = variables.flag("user_decoder_start_tokens", false)?;
    Ok(SpecialTokens {
        add_source_bos: variables.flag("with_source_bos", false)?,
        add_source_eos: variables.flag("with_source_eos", false)?,
        decoder_start_token: (!left_to_user).then(|| start.clone()),
        unk_token: variables.text("unk_token").unwrap_or(usual.unk_token),
        bos_token,
        eos_token,
    })
}
