//! The cross-attention heads of Whisper that follow the speech.

use std::path::Path;

use latimer_engine_core::Result;
use latimer_engine_core::formats::read_json;

use serde::Deserialize;

use crate::{Head, StackSpec};

#[derive(Deserialize)]
struct Config {
    alignment_heads: Option<Vec<[usize; 2]>>,
}

/// Those that the model in `directory` names, in order. Where it names none that `decoder` has, as
/// a distilled model may, they are all the heads in the second half of the layers.
pub fn alignment_heads(directory: &Path, decoder: &StackSpec) -> Result<Vec<Head>> {
    let mut named = Vec::new();
    for file in ["generation_config.json", "config.json"].map(|name| directory.join(name)) {
        if named.is_empty() && file.exists() {
            named = read_json::<Config>(&file)?.alignment_heads.unwrap_or_default();
        }
    }
    let all = (0..decoder.layers)
        .flat_map(|layer| (0..decoder.heads.count).map(move |head| Head { layer, head }));
    let chosen: Vec<Head> =
        all.clone().filter(|head| named.contains(&[head.layer, head.head])).collect();
    if chosen.is_empty() {
        return Ok(all.filter(|head| head.layer >= decoder.layers / 2).collect());
    }
    Ok(chosen)
}
