//! The strided convolutions over time and frequency that shorten the features.

use latimer_engine_core::Result;
use latimer_engine_core::backend::Role;
use latimer_engine_core::graph::{Conv2d, ConvShape, Value};
use latimer_engine_core::tensor::Tensor;

use super::{Network, transposed};

const NAME: &str = "encoder.subsampling";

impl Network<'_> {
    /// From the input to the first block's. In between, a row is laid out as `[bin][channel]`.
    pub(super) fn subsample(&mut self) -> Result<Value> {
        let (channels, width) = (self.config.subsampling_conv_channels, self.config.hidden_size);
        let mut bins = self.config.num_mel_bins;
        let mut x = self.g.input(bins);
        for stage in 0..self.config.subsampling_factor.ilog2() {
            x = self.strided((3 * stage).saturating_sub(1), x, bins)?;
            bins = x.width / channels;
            if stage > 0 {
                x = self.pointwise(3 * stage, x)?;
            }
            x = self.g.activate(x, self.config.subsampler_hidden_act.into());
        }

        let (name, shape) = (format!("{NAME}.linear.weight"), [width, x.width]);
        let weight =
            Tensor::derived("bins first", [self.tensor(&name, &shape)?], &shape, move |[all]| {
                all.chunks(bins * channels).flat_map(|row| transposed(row, bins)).collect()
            });
        let weight = self.load(&name, Role::Matrix, &weight)?;
        let bias = self.vector(&format!("{NAME}.linear.bias"), width)?;
        let x = self.g.linear(x, &weight);
        Ok(self.g.bias(x, &bias))
    }

    fn strided(&mut self, layer: u32, x: Value, bins: usize) -> Result<Value> {
        let (channels, taps) =
            (self.config.subsampling_conv_channels, self.config.subsampling_conv_kernel_size);
        let name = format!("{NAME}.layers.{layer}.weight");
        let stored = self.tensor(&name, &[channels, 1, taps, taps])?;
        let filter =
            Tensor::derived("taps first", [stored], &[taps * taps, channels], move |[all]| {
                transposed(&all, taps * taps).collect()
            });
        let filter = self.load(&name, Role::Table, &filter)?;
        let window = ConvShape { taps, stride: 2, padding: taps / 2 };
        let y = self.g.depthwise(x, Conv2d { filter, time: window, frequency: window, bins });
        self.bias_in_each_bin(layer, y)
    }

    /// Each bin is a group, and all groups have the same filter.
    fn pointwise(&mut self, layer: u32, x: Value) -> Result<Value> {
        let (channels, name) =
            (self.config.subsampling_conv_channels, format!("{NAME}.layers.{layer}.weight"));
        let (stored, bins) = (self.tensor(&name, &[channels, channels, 1, 1])?, x.width / channels);
        let filter = self.load(&name, Role::Filter, &self.stacked(&vec![stored.clone(); bins])?)?;
        let y = self.g.conv1d(x, &filter, ConvShape::POINTWISE, bins);
        self.bias_in_each_bin(layer, y)
    }

    fn bias_in_each_bin(&mut self, layer: u32, x: Value) -> Result<Value> {
        let (channels, name) =
            (self.config.subsampling_conv_channels, format!("{NAME}.layers.{layer}.bias"));
        let (stored, bins) = (self.tensor(&name, &[channels])?, x.width / channels);
        let bias = Tensor::derived("repeated", [stored], &[x.width], move |[it]| it.repeat(bins));
        let bias = self.load(&name, Role::Table, &bias)?;
        Ok(self.g.bias(x, &bias))
    }
}
