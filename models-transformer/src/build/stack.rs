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
        (0..self.spec.layers).try_fold(x, |x, layer| match self.spec.norm_placement {
            NormPlacement::Parallel => self.parallel_layer(net, x, layer),
            _ => self.serial_layer(net, x, layer),
        })
    }

    pub(super) fn final_norm(self, net: &mut Network<'_, '_>, x: Value) -> Result<Value> {
        self.optional_norm(net, x, &format!("{}/layer_norm", self.name()), x.width)
    }

    fn serial_layer(self, net: &mut Network<'_, '_>, mut x: Value, layer: usize) -> Result<Value> {
        type Body<'a> = fn(Stack<'a>, &mut Network<'_, '_>, Value, usize) -> Result<Value>;
        // Each sublayer, with its norm if it has one, and its norms if it has two.
        let mut sublayers: Vec<(Body<'_>, _, _)> = vec![
            (Self::self_attention, "self_attention", ["input", "post_attention"]),
            (Self::feed_forward, "ffn", ["pre_feedforward", "post_feedforward"]),
        ];
        if let Side::Decoder { .. } = self.side {
            sublayers.insert(1, (Self::cross_attention, "attention", ["pre_cross", "post_cross"]));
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
            let change = body(self, net, input, layer)?;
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
        let scope = self.scope(layer, "ffn");
        let hidden = net.linear(x, &format!("{scope}/linear_0"), None)?;
        let mut hidden = net.graph.activate(hidden, self.spec.activation);
        if net.weights.has(&format!("{scope}/linear_0_noact/weight")) {
            let gate = net.linear(x, &format!("{scope}/linear_0_noact"), Some(hidden.width))?;
            hidden = net.graph.multiply(hidden, gate);
        }
        net.linear(hidden, &format!("{scope}/linear_1"), Some(x.width))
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
