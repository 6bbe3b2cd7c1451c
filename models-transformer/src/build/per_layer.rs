//! The small Gemma 4 models' per-layer embeddings: a second input to each layer, made from its token.

use latimer_engine_core::Result;
use latimer_engine_core::backend::Role;
use latimer_engine_core::graph::Value;

use super::{Network, Stack};

const TABLE: &str = "decoder/per_layer/embeddings/weight";

impl Stack<'_> {
    /// Those of all layers side by side, from the tokens and their embeddings `x`, if the stack has any.
    pub(super) fn per_layer_inputs(
        self,
        net: &mut Network<'_, '_>,
        x: Value,
    ) -> Result<Option<Value>> {
        if !net.weights.has(TABLE) {
            return Ok(None);
        }
        let table = net.weights.load(TABLE, Role::SensitiveMatrix, &[None, None])?;
        let width = table.cols / self.spec.layers;
        let projected = net.linear(x, "decoder/per_layer/projection", Some(table.cols))?;
        let projected = self.norm(net, projected, "decoder/per_layer/layer_norm", width)?;
        // The sum is divided by the root of two, which the norm's scale holds already.
        let embedded = net.graph.embed_tokens(&table, (width as f32 / 2.0).sqrt());
        Ok(Some(net.graph.add(projected, embedded)))
    }

    /// Adds the layer's own columns of `inputs` to `x`, through a gate.
    pub(super) fn add_per_layer_input(
        self,
        net: &mut Network<'_, '_>,
        x: Value,
        layer: usize,
        inputs: Value,
    ) -> Result<Value> {
        let (scope, width) = (self.scope(layer, "per_layer"), inputs.width / self.spec.layers);
        let gate = net.linear(x, &format!("{scope}/linear_0"), Some(width))?;
        let gate = net.graph.activate(gate, self.spec.activation);
        let gated = net.graph.multiply(gate, inputs.split(layer * width).1.split(width).0);
        let change = net.linear(gated, &format!("{scope}/linear_1"), Some(x.width))?;
        let change = self.norm(net, change, &format!("{scope}/layer_norm"), x.width)?;
        Ok(net.graph.add(change, x))
    }
}
