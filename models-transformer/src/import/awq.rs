//! Joins the three tensors in which AWQ stores each matrix.

use latimer_engine_core::Result;
use latimer_engine_core::formats::Checkpoint;
use latimer_engine_core::tensor::{AwqLayout, Element, Tensor};

use super::Config;

/// What a model's configuration says about its AWQ.
#[derive(Clone, Copy)]
pub(super) struct Awq {
    layout: AwqLayout,
    /// None for whole rows.
    group: Option<usize>,
    /// The ends of the names of the weights, the zero points and the scales.
    parts: [&'static str; 3],
}

impl Awq {
    /// It refuses any other quantisation.
    pub(super) fn of_hugging_face(config: &Config) -> Result<Option<Self>> {
        let keys = ["quantization_config", "text_config.quantization_config"];
        let own = config.part(keys[0])?.or(config.part(keys[1])?);
        let Some(own) = own.filter(|own| own.has("quant_method")) else { return Ok(None) };
        let method = own.get::<String>("quant_method")?.to_uppercase();
        let version = own.first::<String>(&["format", "version"])?.unwrap_or_else(|| "gemm".into());
        let layout = match (&*method, &*version.to_lowercase()) {
            ("AWQ", _) if !own.get_or("zero_point", true)? => Err("AWQ without zero points".into()),
            ("AWQ", "gemm") => Ok(AwqLayout::Gemm),
            ("AWQ", "gemv") => Ok(AwqLayout::Gemv),
            ("AWQ", other) => Err(format!("AWQ of version {other:?}")),
            _ => Err(format!("{method} weights")),
        };
        Self::new(&own, layout, ["bits", "group_size"], ["qweight", "qzeros", "scales"]).map(Some)
    }

    pub(super) fn of_ctranslate2(config: &Config) -> Result<Option<Self>> {
        let layout = match config.get_or("quantization_type", 0)? {
            0 => return Ok(None),
            1 => Ok(AwqLayout::Gemm),
            2 => Ok(AwqLayout::Gemv),
            other => Err(format!("the quantization_type {other}")),
        };
        let keys = ["quantization_bits", "quantization_group_size"];
        Self::new(config, layout, keys, ["weight", "weight_zero", "weight_scale"]).map(Some)
    }

    fn new(
        config: &Config,
        layout: Result<AwqLayout, String>,
        [bits, group]: [&str; 2],
        parts: [&'static str; 3],
    ) -> Result<Self> {
        let refuse = |what: String| {
            config.error(format!(
                "Latimer does not read {what}; use the model that this was made from"
            ))
        };
        let layout = layout.map_err(refuse)?;
        match config.get_or(bits, 4)? {
            4 => Ok(Self { layout, group: config.get_or(group, 128i64)?.try_into().ok(), parts }),
            other => Err(refuse(format!("AWQ in {other} bits"))),
        }
    }

    /// Replaces the parts of each matrix by one `weight`.
    pub(super) fn join(self, tensors: &mut Checkpoint) -> Result<()> {
        let is_scale =
            |name: &&str| name.ends_with(".act.scales") || name.ends_with(".gelu_impl.scales");
        if let Some(name) = tensors.iter().map(|(name, _)| name).find(is_scale) {
            return Err(tensors.error(format!(
                "Latimer does not read AWQ that scales activations, as {name} does; use the model that this was made from"
            )));
        }
        let packed = tensors.iter().filter(|(_, tensor)| tensor.element() == Element::I32);
        let scopes = packed.filter_map(|(name, _)| name.strip_suffix(self.parts[0]));
        for scope in Vec::from_iter(scopes.map(str::to_owned)) {
            let names = self.parts.map(|part| format!("{scope}{part}"));
            let [weights, zeros, scales] = names.each_ref().map(|name| tensors.require(name));
            let joined = Tensor::from_awq(self.layout, self.group, [weights?, zeros?, scales?]);
            let joined = joined.ok_or_else(|| {
                tensors.error(format!(
                    "{} does not fit its AWQ configuration, or its group size is no multiple of 32",
                    names[0]
                ))
            })?;
            names.iter().for_each(|name| drop(tensors.take(name)));
            tensors.insert(format!("{scope}weight"), joined);
        }
        Ok(())
    }
}
