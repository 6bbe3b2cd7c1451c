//! Builds the graph from features to the last frames: a residual network over time and frequency,
//! and then densely connected time-delay layers, each gated by the utterance's mean.

use latimer_engine_core::Result;
use latimer_engine_core::backend::{Backend, Role};
use latimer_engine_core::graph::Activation::{Relu, Sigmoid};
use latimer_engine_core::graph::{Builder, Conv2d, ConvShape, Graph, Pooling, Value, Weight};
use latimer_engine_core::tensor::Tensor;

use crate::{CamPlusPlus, MELS};

/// The most frames of features. The model's gate adds the mean of the utterance to that of each
/// segment of this length, and up to here those are the same.
pub(crate) const MAX_FRAMES: usize = 200;
/// That of each dense block.
const DILATIONS: [usize; 3] = [1, 2, 2];
/// Adjacent bins are convolved as one, since 32 channels would fill half a matmul's tile.
const BINS_AT_ONCE: usize = 2;

/// The graph, and the width of its output.
pub(crate) fn build(model: &CamPlusPlus, backend: &mut dyn Backend) -> Result<(Graph, usize)> {
    let mut net = Network { g: Builder::default(), backend, model };
    let (x, bins) = net.head()?;
    let mut x = net.time_delay(x, bins)?;
    for (block, dilation) in (1..).zip(DILATIONS) {
        let layers = (1..).map(|layer| format!("xvector.block{block}.tdnnd{layer}"));
        let exists = |name: &String| model.tensors.get(&format!("{name}.linear1.weight")).is_some();
        for name in layers.take_while(exists) {
            let new = net.dense_layer(&name, x, dilation)?;
            x = net.g.concat(x, new);
        }
        let name = format!("xvector.transit{block}");
        x = net.norm_and_relu(&format!("{name}.nonlinear.batchnorm"), x)?;
        let weight = model.tensor(&format!("{name}.linear.weight"), &[0, x.width, 1])?;
        x = net.linear(&name, x, weight)?;
    }
    let x = net.norm_and_relu("xvector.out_nonlinear.batchnorm", x)?;
    net.g.output(x);
    Ok((net.g.finish()?, x.width))
}

/// A graph that is being built.
struct Network<'a> {
    g: Builder,
    backend: &'a mut dyn Backend,
    model: &'a CamPlusPlus,
}

impl Network<'_> {
    /// Its rows are `[bin][channel]`, with the number of bins that it returns.
    fn head(&mut self) -> Result<(Value, usize)> {
        let (x, mut bins) = (self.g.input(MELS), MELS);
        let x = self.conv2d("head", ["conv1", "bn1"], (x, bins), 3, 1)?;
        let mut x = self.g.activate(x, Relu);
        for (layer, block, stride) in [(1, 0, 2), (1, 1, 1), (2, 0, 2), (2, 1, 1)] {
            let name = format!("head.layer{layer}.{block}");
            let shortcut = match stride {
                1 => x,
                _ => self.conv2d(&name, ["shortcut.0", "shortcut.1"], (x, bins), 1, stride)?,
            };
            let y = self.conv2d(&name, ["conv1", "bn1"], (x, bins), 3, stride)?;
            let y = self.g.activate(y, Relu);
            bins /= stride;
            let y = self.conv2d(&name, ["conv2", "bn2"], (y, bins), 3, 1)?;
            let y = self.g.add(y, shortcut);
            x = self.g.activate(y, Relu);
        }
        let x = self.conv2d("head", ["conv2", "bn2"], (x, bins), 3, 2)?;
        Ok((self.g.activate(x, Relu), bins / 2))
    }

    /// A square convolution and its batch norm. The `stride` is in frequency.
    fn conv2d(
        &mut self,
        module: &str,
        [conv, norm]: [&str; 2],
        (x, bins): (Value, usize),
        taps: usize,
        stride: usize,
    ) -> Result<Value> {
        let (name, inputs) = (format!("{module}.{conv}"), x.width / bins);
        let [stored, bias] =
            self.model.folded(&name, &[0, inputs, taps, taps], &format!("{module}.{norm}"))?;
        let (outputs, padding) = (stored.rows(), taps / 2);
        let frequency = ConvShape {
            taps: taps + (BINS_AT_ONCE - 1) * stride,
            stride: BINS_AT_ONCE * stride,
            padding,
        };
        let shape = [BINS_AT_ONCE * outputs, taps, frequency.taps, inputs];
        let filter = Tensor::derived("adjacent bins", [&stored], &shape, move |[stored]| {
            filled(shape, |[row, time, across, input]| {
                let across =
                    across.checked_sub(row / outputs * stride).filter(|&tap| tap < taps)?;
                Some(stored[((row % outputs * inputs + input) * taps + across) * taps + time])
            })
        });
        let filter = self.load(&name, Role::Filter, &filter)?;
        let time = ConvShape { taps, stride: 1, padding };
        let y = self.g.conv2d(x, Conv2d { filter, time, frequency, bins });
        let repeats = y.width / outputs;
        let bias = Tensor::derived("repeated", [&bias], &[repeats * outputs], move |[it]| {
            it.repeat(repeats)
        });
        self.bias(&name, y, &bias)
    }

    /// It halves the frame rate. Its stored inputs are `[channel][bin]`.
    fn time_delay(&mut self, x: Value, bins: usize) -> Result<Value> {
        let (name, window) = ("xvector.tdnn", ConvShape { taps: 5, stride: 2, padding: 2 });
        let [stored, bias] = self.model.folded(
            &format!("{name}.linear"),
            &[0, x.width, window.taps],
            &format!("{name}.nonlinear.batchnorm"),
        )?;
        let shape = [stored.rows(), window.taps, bins, x.width / bins];
        let filter = Tensor::derived("bins first", [&stored], &shape, move |[stored]| {
            filled(shape, |[output, tap, bin, channel]| {
                Some(stored[(output * x.width + channel * bins + bin) * window.taps + tap])
            })
        });
        let filter = self.load(name, Role::Filter, &filter)?;
        let y = self.g.conv1d(x, &filter, window, 1);
        let y = self.bias(name, y, &bias)?;
        Ok(self.g.activate(y, Relu))
    }

    /// The channels that the layer adds.
    fn dense_layer(&mut self, name: &str, x: Value, dilation: usize) -> Result<Value> {
        let x = self.norm_and_relu(&format!("{name}.nonlinear1.batchnorm"), x)?;
        let (linear, norm) = (format!("{name}.linear1"), format!("{name}.nonlinear2.batchnorm"));
        let [weight, bias] = self.model.folded(&linear, &[0, x.width, 1], &norm)?;
        let x = self.linear(&linear, x, &weight)?;
        let x = self.bias(&linear, x, &bias)?;
        let x = self.g.activate(x, Relu);

        let mut gate = self.g.pool(x, Pooling::Mean);
        for (layer, factor, activation) in [(1, 2.0, Relu), (2, 1.0, Sigmoid)] {
            let name = format!("{name}.cam_layer.linear{layer}");
            let weight = self.model.tensor(&format!("{name}.weight"), &[0, gate.width, 1])?;
            gate = self.linear(&name, gate, &weight.clone().times(factor))?;
            gate =
                self.bias(&name, gate, self.model.tensor(&format!("{name}.bias"), &[gate.width])?)?;
            gate = self.g.activate(gate, activation);
        }
        let gate = self.g.broadcast(gate, x.rows);

        let y = self.dilated(
            &format!("{name}.cam_layer.linear_local.weight"),
            x,
            gate.width,
            dilation,
        )?;
        Ok(self.g.multiply(y, gate))
    }

    /// A convolution of three taps with few `outputs`. One matmul gives every tap's products, as
    /// three bins, and a depthwise convolution of ones and zeros shifts and adds those.
    fn dilated(&mut self, name: &str, x: Value, outputs: usize, dilation: usize) -> Result<Value> {
        const TAPS: usize = 3;
        let stored = self.model.tensor(name, &[outputs, x.width, TAPS])?;
        let weight =
            Tensor::derived("taps first", [stored], &[TAPS * outputs, x.width], move |[stored]| {
                filled([TAPS, outputs, x.width], |[tap, output, input]| {
                    Some(stored[(output * x.width + input) * TAPS + tap])
                })
            });
        let products = self.linear(name, x, &weight)?;

        let time = ConvShape { taps: (TAPS - 1) * dilation + 1, stride: 1, padding: dilation };
        let shifts = filled([time.taps, TAPS, outputs], |[row, tap, _]| {
            (row == tap * dilation).then_some(1.0)
        });
        let shifts =
            Tensor::from_values(&[time.taps * TAPS, outputs], &shifts).expect("they fill it");
        let (filter, frequency) = (
            self.load(name, Role::Table, &shifts)?,
            ConvShape { taps: TAPS, ..ConvShape::POINTWISE },
        );
        Ok(self.g.depthwise(products, Conv2d { filter, time, frequency, bins: TAPS }))
    }

    /// A depthwise convolution of one tap multiplies each channel by its factor.
    fn norm_and_relu(&mut self, name: &str, x: Value) -> Result<Value> {
        let [factor, summand] = self.model.batch_norm(name, x.width)?;
        let factor = self.load(name, Role::Table, &factor)?;
        let y = self.g.depthwise(x, Conv2d::over_time(factor, ConvShape::POINTWISE));
        let y = self.bias(name, y, &summand)?;
        Ok(self.g.activate(y, Relu))
    }

    fn linear(&mut self, name: &str, x: Value, weight: &Tensor) -> Result<Value> {
        let weight = self.load(name, Role::SensitiveMatrix, weight)?;
        Ok(self.g.linear(x, &weight))
    }

    fn bias(&mut self, name: &str, x: Value, bias: &Tensor) -> Result<Value> {
        let bias = self.load(&format!("{name}.bias"), Role::Table, bias)?;
        Ok(self.g.bias(x, &bias))
    }

    fn load(&mut self, name: &str, role: Role, tensor: &Tensor) -> Result<Weight> {
        Weight::load(self.backend, name, role, tensor)
    }
}

/// The values of an array of `shape`: what `value` gives for each index, or zero.
fn filled<const N: usize>(
    shape: [usize; N],
    value: impl Fn([usize; N]) -> Option<f32>,
) -> Vec<f32> {
    let index = |mut rest: usize| {
        let mut index = [0; N];
        for (place, size) in index.iter_mut().zip(shape).rev() {
            (*place, rest) = (rest % size, rest / size);
        }
        index
    };
    (0..shape.iter().product()).map(|at| value(index(at)).unwrap_or(0.0)).collect()
}
