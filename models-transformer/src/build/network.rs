//! A graph under construction, in terms of named layers.

use latimer_engine_core::Result;
use latimer_engine_core::backend::Role;
use latimer_engine_core::graph::{
    Activation, Builder, Conv2d, ConvShape, Graph, InputRounding, Norm, NormKind, Value, Weight,
};
use latimer_engine_core::tensor::Tensor;

use super::weights::{Dim, Weights};

/// Builds one graph, loading the weights of each layer that is named.
pub struct Network<'n, 'w> {
    /// The ops themselves.
    pub graph: Builder,
    pub(super) weights: &'n mut Weights<'w>,
    /// For the inputs of linear layers.
    pub(super) rounding: InputRounding,
}

impl<'n, 'w> Network<'n, 'w> {
    /// The graph that `describe` builds.
    pub(super) fn build(
        weights: &'n mut Weights<'w>,
        describe: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Graph> {
        let mut network =
            Self { graph: Builder::default(), weights, rounding: InputRounding::Whole };
        describe(&mut network)?;
        network.graph.finish()
    }

    /// The convolution in `scope`, from `x` to `channels`, with its bias if it has one.
    pub fn conv1d(
        &mut self,
        x: Value,
        scope: &str,
        channels: usize,
        window: ConvShape,
    ) -> Result<Value> {
        self.weights.tensor(
            &format!("{scope}/weight"),
            &[Some(channels), Some(x.width), Some(window.taps)],
        )?;
        self.convolution(x, scope, window)
    }

    /// The same, with the channels and groups of its filter. Taps that the filter lacks are zero.
    pub(super) fn convolution(
        &mut self,
        x: Value,
        scope: &str,
        window: ConvShape,
    ) -> Result<Value> {
        let name = format!("{scope}/weight");
        let stored = self.weights.tensor(&name, &[None; 3])?;
        let (channels, inputs, taps) = (stored.rows(), stored.shape()[1], stored.shape()[2]);
        // Files hold `[channel][input][tap]`, and the op reads `[channel][tap][input]`.
        let reordered = || {
            let mut values = Vec::with_capacity(channels * window.taps * inputs);
            for filter in stored.to_vec().chunks(inputs * taps) {
                values.extend((0..taps).flat_map(|tap| filter.iter().skip(tap).step_by(taps)));
                values.extend(std::iter::repeat_n(0.0, window.taps.saturating_sub(taps) * inputs));
            }
            Tensor::from_values(&[channels, inputs * window.taps], &values)
                .filter(|_| x.width.is_multiple_of(inputs))
                .ok_or_else(|| format!("{name} does not fit the rest of the model"))
        };
        let filter = self.weights.derive(&name, Role::Filter, reordered)?;
        let y = self.graph.conv1d(x, &filter, window, x.width / inputs);
        self.bias(y, scope)
    }

    /// The linear layer in `scope`, with its bias if it has one.
    pub(super) fn linear(&mut self, x: Value, scope: &str, outputs: Dim) -> Result<Value> {
        let name = format!("{scope}/weight");
        let shape = [outputs, Some(x.width)];
        let tensor = self.weights.tensor(&name, &shape)?;
        let weight = self.weights.load(&name, self.weights.role(tensor), &shape)?;
        let y = self.graph.linear(x, &weight.with(self.rounding));
        self.bias(y, scope)
    }

    /// The two parts, of these `widths`, of a linear layer's result. If AWQ packed only the first,
    /// each is a matmul of its own, so that both keep their precision.
    pub(super) fn linear_pair(
        &mut self,
        x: Value,
        scope: &str,
        [first, second]: [usize; 2],
    ) -> Result<(Value, Value)> {
        let (name, both) = (format!("{scope}/weight"), first + second);
        let tensor = self.weights.tensor(&name, &[Some(both), Some(x.width)])?;
        let is_mixed = tensor.awq_rows() == first && !self.weights.has(&format!("{scope}/bias"));
        let parts = is_mixed.then(|| tensor.slice(0..first).zip(tensor.slice(first..both)));
        let Some((packed, spared)) = parts.flatten() else {
            return Ok(self.linear(x, scope, Some(both))?.split(first));
        };
        let mut product = |part: &str, tensor: Tensor| -> Result<Value> {
            let role = self.weights.role(&tensor);
            let weight = self.weights.derive(&format!("{name}/{part}"), role, || Ok(tensor))?;
            Ok(self.graph.linear(x, &weight.with(self.rounding)))
        };
        Ok((product("packed", packed)?, product("spared", spared)?))
    }

    /// The feed-forward block in `scope`, with its gate if it has one.
    pub(super) fn feed_forward(
        &mut self,
        x: Value,
        scope: &str,
        activation: Activation,
    ) -> Result<Value> {
        let hidden = self.linear(x, &format!("{scope}/linear_0"), None)?;
        let mut hidden = self.graph.activate(hidden, activation);
        if self.weights.has(&format!("{scope}/linear_0_noact/weight")) {
            let gate = self.linear(x, &format!("{scope}/linear_0_noact"), Some(hidden.width))?;
            hidden = self.graph.multiply(hidden, gate);
        }
        self.linear(hidden, &format!("{scope}/linear_1"), Some(x.width))
    }

    /// The filter `name`, which has a row for each channel, with a row for each tap and then some of `zeros`.
    pub(super) fn depthwise_filter(
        &mut self,
        name: &str,
        shape: &[Dim],
        zeros: usize,
    ) -> Result<Weight> {
        let stored = self.weights.tensor(name, shape)?;
        let (channels, taps) = (stored.rows(), stored.cols());
        self.weights.derive(name, Role::Table, || {
            Ok(Tensor::derived("taps", [stored], &[taps + zeros, channels], move |[values]| {
                let by_tap = (0..taps).flat_map(|tap| values.iter().skip(tap).step_by(taps));
                by_tap.copied().chain(std::iter::repeat_n(0.0, zeros * channels)).collect()
            }))
        })
    }

    /// `x` times `factor`, as a depthwise convolution with one tap.
    pub(super) fn scale(&mut self, x: Value, name: &str, factor: f32) -> Result<Value> {
        let filter = self.weights.vector(name, || Some(vec![factor; x.width]))?;
        Ok(self.graph.depthwise(x, Conv2d::over_time(filter, ConvShape::POINTWISE)))
    }

    /// The linear layer in `scope`, if the model has one there.
    pub(super) fn optional_linear(&mut self, x: Value, scope: &str, outputs: Dim) -> Result<Value> {
        if self.weights.has(&format!("{scope}/weight")) {
            self.linear(x, scope, outputs)
        } else {
            Ok(x)
        }
    }

    /// The layer or RMS norm in `scope`, of `width` columns. One is added to its scale `from_one`.
    pub(super) fn norm(
        &mut self,
        scope: &str,
        width: usize,
        epsilon: f32,
        from_one: bool,
    ) -> Result<Norm> {
        let name = format!("{scope}/gamma");
        let scale = if from_one {
            let stored = self.weights.tensor(&name, &[Some(width)])?;
            self.weights
                .vector(&name, || Some(stored.to_vec().iter().map(|x| 1.0 + x).collect()))?
        } else {
            self.weights.load(&name, Role::Table, &[Some(width)])?
        };
        let shift = self.weights.optional_vector(&format!("{scope}/beta"), width)?;
        let kind = if shift.is_some() { NormKind::Layer } else { NormKind::Rms };
        Ok(Norm { kind, scale, shift, epsilon })
    }

    pub(super) fn bias(&mut self, x: Value, scope: &str) -> Result<Value> {
        let bias = self.weights.optional_vector(&format!("{scope}/bias"), x.width)?;
        Ok(bias.map_or(x, |bias| self.graph.bias(x, &bias)))
    }
}
