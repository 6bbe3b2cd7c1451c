//! Qwen3.5's gated delta rule, which most of its layers have in place of self-attention.

use latimer_engine_core::Result;
use latimer_engine_core::backend::Role;
use latimer_engine_core::graph::{Activation, DeltaRule, Value};

use super::{Network, Stack};
use crate::LinearAttention;

impl Stack<'_> {
    pub(super) fn linear_attention(
        self,
        net: &mut Network<'_, '_>,
        x: Value,
        layer: usize,
        LinearAttention { keys, values }: LinearAttention,
    ) -> Result<Value> {
        let name = |part: &str| self.scope(layer, &format!("linear_attention/{part}"));
        let channels = 2 * keys.width() + values.width();
        let widths = [channels + values.width(), 2 * values.count];
        let (fused, gates) = net.linear_pair(x, &name("in_proj"), widths)?;
        let (inputs, output_gate) = fused.split(channels);

        let filter = net.depthwise_filter(&name("conv_kernel"), &[Some(channels), None], 0)?;
        let inputs = net.graph.causal_conv(inputs, &filter);
        let inputs = net.graph.activate(inputs, self.spec.activation);

        let logarithms = net.weights.tensor(&name("a_log"), &[Some(values.count)])?;
        let rates = || Some(logarithms.to_vec().into_iter().map(f32::exp).collect());
        let rates = net.weights.vector(&name("a_log"), rates)?;
        let biases = net.weights.load(&name("dt_bias"), Role::Table, &[Some(values.count)])?;
        let mixed = net.graph.delta_rule(inputs, gates, DeltaRule { keys, values, rates, biases });

        // Unlike the model's other norms, this one adds nothing to its scale.
        let norm = net.norm(&name("norm"), values.dim, self.spec.norm_epsilon, false)?;
        let mixed = net.graph.norm(mixed, norm);
        let output_gate = net.graph.activate(output_gate, Activation::Silu);
        let gated = net.graph.multiply(output_gate, mixed);
        net.linear(gated, &name("out_proj"), Some(x.width))
    }
}
