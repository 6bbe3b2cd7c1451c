//! The layers of an encoder or a decoder, with their norms and residual connections.

use latimer_engine_core::Result;
use latimer_engine_core::graph::Value;

use super::{Head, Network};
use crate::{NormPlacement, StackSpec};

/// Which kind of stack.
#[derive(Clone, Copy)]
pub(super) enum Side<'a> {
    Encoder,
    Decoder {
        exposed: &'a [Head],
    },
    /// A decoder with no encoder. It may be the one for sequences that are `long`.
    Generator {
        long: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Stack<'a> {
    pub spec: &'a StackSpec,
    pub side: Side<'a>,
}

impl Stack<'_> {
    /// Adds positions to the embeddings `x`, and passes them through every layer.
    pub(super) fn layers(self, net: &mut Network<'_, '_>, x: Value) -> Result<Value> {
        let x = self.add_positions(net, x)?;
        let x =
            self.optional_norm(net, x, &format!("{}/layernorm_embedding", self.name()), x.width)?;
        let per_layer = self.per_layer_inputs(net, x)?;
        (0..self.spec.layers).try_fold(x, |x, layer| {
            let mut x = match self.spec.norm_placement {
                NormPlacement::Parallel => self.parallel_layer(net, x, layer)?,
                _ => self.serial_layer(net, x, layer)?,
            };
            if let Some(inputs) = per_layer {
                x = self.add_per_layer_input(net, x, layer, inputs)?;
            }
            match self.spec.layer(layer).output_scale.filter(|&factor| factor != 1.0) {
                Some(factor) => net.scale(x, &self.scope(layer, "layer_scalar"), factor),
                None => Ok(x),
            }
        })
    }

    pub(super) fn final_norm(self, net: &mut Network<'_, '_>, x: Value) -> Result<Value> {
        self.optional_norm(net, x, &format!("{}/layer_norm", self.name()), x.width)
    }

    fn serial_layer(self, net: &mut Network<'_, '_>, mut x: Value, layer: usize) -> Result<Value> {
        type Body<'a> = &'a dyn Fn(&mut Network<'_, '_>, Value) -> Result<Value>;
        let linear = self.spec.layer(layer).linear;
        let attend: Body<'_> = &|net, x| match linear {
            Some(heads) => self.linear_attention(net, x, layer, heads),
            None => self.self_attention(net, x, layer),
        };
        let feed: Body<'_> = &|net, x| self.feed_forward(net, x, layer);
        let cross: Body<'_> = &|net, x| self.cross_attention(net, x, layer);
        // Each sublayer, with its norm if it has one, and its norms if it has two.
        let first = if linear.is_some() { "linear_attention" } else { "self_attention" };
        let mut sublayers = vec![
            (attend, first, ["input", "post_attention"]),
            (feed, "ffn", ["pre_feedforward", "post_feedforward"]),
        ];
        if matches!(self.side, Side::Decoder { .. }) && !self.spec.merges_cross {
            let norms = ["external_pre_encoder_attention", "external_post_encoder_attention"];
            sublayers.insert(1, (cross, "attention", norms));
        }
        for (body, name, pair) in sublayers {
            let only = Some(format!("{name}/layer_norm"));
            let [first, second] = pair.map(|name| Some(format!("{name}_layer_norm")));
            let [of_input, of_change, of_sum] = match self.spec.norm_placement {
                NormPlacement::After => [None, None, only],
                NormPlacement::Around => [first, second, None],
                _ => [only, None, None],
            };
            let norm = |net: &mut Network<'_, '_>, x: Value, name: Option<String>| {
                name.map_or(Ok(x), |name| self.norm(net, x, &self.scope(layer, &name), x.width))
            };
            let input = norm(net, x, of_input)?;
            let change = body(net, input)?;
            let change = norm(net, change, of_change)?;
            let sum = net.graph.add(change, x);
            x = norm(net, sum, of_sum)?;
        }
        Ok(x)
    }

    fn parallel_layer(self, net: &mut Network<'_, '_>, x: Value, layer: usize) -> Result<Value> {
        let is_shared = net.weights.has(&self.scope(layer, "shared_layer_norm/gamma"));
        let mut norm = |name| self.norm(net, x, &self.scope(layer, name), x.width);
        let inputs = match is_shared {
            true => [norm("shared_layer_norm")?; 2],
            false => [norm("input_layer_norm")?, norm("post_attention_layer_norm")?],
        };
        let attended = self.self_attention(net, inputs[0], layer)?;
        let x = net.graph.add(attended, x);
        let fed = self.feed_forward(net, inputs[1], layer)?;
        Ok(net.graph.add(fed, x))
    }

    fn feed_forward(self, net: &mut Network<'_, '_>, x: Value, layer: usize) -> Result<Value> {
        net.feed_forward(x, &self.scope(layer, "ffn"), self.spec.activation)
    }

    /// The norm in `scope`, of each `width` columns of `x`.
    pub(super) fn norm(
        self,
        net: &mut Network<'_, '_>,
        x: Value,
        scope: &str,
        width: usize,
    ) -> Result<Value> {
        let norm = net.norm(scope, width, self.spec.norm_epsilon, self.spec.norms_from_one)?;
        Ok(net.graph.norm(x, norm))
    }

    /// The same, if the model has one there.
    pub(super) fn optional_norm(
        self,
        net: &mut Network<'_, '_>,
        x: Value,
        scope: &str,
        width: usize,
    ) -> Result<Value> {
        if net.weights.has(&format!("{scope}/gamma")) {
            self.norm(net, x, scope, width)
        } else {
            Ok(x)
        }
    }

    pub(super) fn scope(self, layer: usize, name: &str) -> String {
        format!("{}/layer_{layer}/{name}", self.name())
    }

    pub(super) fn name(self) -> &'static str {
        match self.side {
            Side::Encoder => "encoder",
            Side::Decoder { .. } | Side::Generator { .. } => "decoder",
        }
    }
}
