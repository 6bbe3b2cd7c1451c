//! Loads a model's weights into a backend, and builds its graph.
//!
//! What can be folded into weights is, through derived tensors: a backend that has them cached
//! never computes them.

mod block;
mod heads;
mod positions;
mod subsampling;

use latimer_engine_core::Result;
use latimer_engine_core::backend::{Backend, Role};
use latimer_engine_core::formats::Checkpoint;
use latimer_engine_core::graph::{Builder, Graph, Pooling, Transducer, Value, Weight};
use latimer_engine_core::tensor::Tensor;

use crate::Conformer;
use crate::config::{EncoderConfig, Head};

/// The most frames of features that a graph takes: the longest window, and some padding.
pub(crate) const MAX_FRAMES: usize = 3072;

/// The graph from features to a CTC head's logits, or else to what the transducer emits.
pub(crate) fn build(
    model: &Conformer,
    backend: &mut dyn Backend,
) -> Result<(Graph, Option<Transducer>)> {
    let (mut net, x) = encoder(model, backend)?;
    let transducer = match model.config.model_type {
        Head::Ctc => net.ctc_head(x, &model.config).map(|()| None),
        Head::Rnnt | Head::Tdt => net.transducer(x, &model.config).map(Some),
    }?;
    Ok((net.g.finish()?, transducer))
}

/// The graph of the encoder alone, which outputs only its first frame.
pub(crate) fn build_encoder(model: &Conformer, backend: &mut dyn Backend) -> Result<Graph> {
    let (Network { mut g, .. }, x) = encoder(model, backend)?;
    let first = g.pool(x, Pooling::First);
    g.output(first);
    g.finish()
}

fn encoder<'a>(model: &'a Conformer, backend: &'a mut dyn Backend) -> Result<(Network<'a>, Value)> {
    let config = model.config.encoder_config;
    let mut net = Network { g: Builder::default(), backend, tensors: &model.tensors, config };
    let mut x = net.subsample()?;
    let sinusoids = positions::Sinusoids::new(&config);
    for layer in 0..config.num_hidden_layers {
        // Scaling the input up could overflow float16, so all that is added to it is scaled down.
        let is_scaled = layer == 0 && config.scale_input;
        let scale = if is_scaled { (config.hidden_size as f32).sqrt().recip() } else { 1.0 };
        x = net.block(&format!("encoder.layers.{layer}"), x, scale, &sinusoids)?;
    }
    Ok((net, x))
}

/// A graph that is being built.
struct Network<'a> {
    g: Builder,
    backend: &'a mut dyn Backend,
    tensors: &'a Checkpoint,
    config: EncoderConfig,
}

impl<'a> Network<'a> {
    /// The tensor called `name`, which must have `shape`.
    fn tensor(&self, name: &str, shape: &[usize]) -> Result<&'a Tensor> {
        let tensor = self.tensors.require(name)?;
        if tensor.shape() == shape {
            return Ok(tensor);
        }
        let stored = tensor.shape();
        Err(self.tensors.error(format!("{name} is {stored:?}, and config.json makes it {shape:?}")))
    }

    fn load(&mut self, name: &str, role: Role, tensor: &Tensor) -> Result<Weight> {
        Weight::load(self.backend, name, role, tensor)
    }

    fn vector(&mut self, name: &str, len: usize) -> Result<Weight> {
        self.load(name, Role::Table, self.tensor(name, &[len])?)
    }

    /// `scale` times the layer called `name`, whose weight has `shape`.
    fn linear(
        &mut self,
        name: &str,
        x: Value,
        shape: &[usize],
        has_bias: bool,
        scale: f32,
    ) -> Result<Value> {
        let mut load = |part, role, shape| {
            let name = format!("{name}.{part}");
            let tensor = self.tensor(&name, shape)?.clone();
            self.load(&name, role, &if scale == 1.0 { tensor } else { tensor.times(scale) })
        };
        let weight = load("weight", Role::Matrix, shape)?;
        let bias = has_bias.then(|| load("bias", Role::Table, &shape[..1])).transpose()?;
        let y = self.g.linear(x, &weight);
        Ok(bias.map_or(y, |bias| self.g.bias(y, &bias)))
    }

    fn stacked(&self, tensors: &[Tensor]) -> Result<Tensor> {
        Tensor::stack(tensors)
            .ok_or_else(|| self.tensors.error("a layer's weights differ in shape"))
    }
}

/// `values`, which are rows of `cols`, column after column.
fn transposed(values: &[f32], cols: usize) -> impl Iterator<Item = f32> {
    (0..cols).flat_map(move |col| values[col..].iter().step_by(cols).copied())
}
