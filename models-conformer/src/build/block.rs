//! A conformer block: half a feed-forward layer, attention, a convolution, and another half.

use latimer_engine_core::Result;
use latimer_engine_core::backend::Role;
use latimer_engine_core::graph::{
    Activation, Attention, Conv2d, ConvShape, Heads, Keys, Norm, NormKind, Value,
};
use latimer_engine_core::tensor::Tensor;

use super::positions::Sinusoids;
use super::{Network, transposed};

/// PyTorch's default, for layer norms and batch norms.
const EPSILON: f32 = 1e-5;

impl Network<'_> {
    /// `x` is `scale` times the block's input. The last norm takes that factor out again.
    pub(super) fn block(
        &mut self,
        name: &str,
        mut x: Value,
        scale: f32,
        sinusoids: &Sinusoids,
    ) -> Result<Value> {
        let y = self.norm(&format!("{name}.norm_feed_forward1"), x, scale)?;
        let y = self.feed_forward(&format!("{name}.feed_forward1"), y, scale / 2.0)?;
        x = self.g.add(y, x);
        let y = self.norm(&format!("{name}.norm_self_att"), x, scale)?;
        let y = self.attention(&format!("{name}.self_attn"), y, scale, sinusoids)?;
        x = self.g.add(y, x);
        let y = self.norm(&format!("{name}.norm_conv"), x, scale)?;
        let y = self.convolution(&format!("{name}.conv"), y, scale)?;
        x = self.g.add(y, x);
        let y = self.norm(&format!("{name}.norm_feed_forward2"), x, scale)?;
        let y = self.feed_forward(&format!("{name}.feed_forward2"), y, scale / 2.0)?;
        x = self.g.add(y, x);
        self.norm(&format!("{name}.norm_out"), x, scale)
    }

    fn norm(&mut self, name: &str, x: Value, scale: f32) -> Result<Value> {
        let norm = Norm {
            kind: NormKind::Layer,
            scale: self.vector(&format!("{name}.weight"), x.width)?,
            shift: Some(self.vector(&format!("{name}.bias"), x.width)?),
            epsilon: EPSILON * scale * scale,
        };
        Ok(self.g.norm(x, norm))
    }

    fn feed_forward(&mut self, name: &str, x: Value, scale: f32) -> Result<Value> {
        let (inner, has_bias) = (self.config.intermediate_size, self.config.attention_bias);
        let y = self.linear(&format!("{name}.linear1"), x, &[inner, x.width], has_bias, 1.0)?;
        let y = self.g.activate(y, self.config.hidden_act.into());
        self.linear(&format!("{name}.linear2"), y, &[x.width, inner], has_bias, scale)
    }

    /// The bias that Transformer-XL adds to a query for the keys' content joins the query's own.
    fn attention(
        &mut self,
        name: &str,
        x: Value,
        scale: f32,
        sinusoids: &Sinusoids,
    ) -> Result<Value> {
        let (count, width) = (self.config.num_attention_heads, x.width);
        let attention = Attention::new(Heads { count, dim: width / count });
        let [q, k, v] = ["q", "k", "v"].map(|it| format!("{name}.{it}_proj"));
        let weight = |name| self.tensor(&format!("{name}.weight"), &[width, width]).cloned();
        let weight = self.stacked(&[weight(&q)?, weight(&k)?, weight(&v)?])?;
        let bias = |name| self.bias_or_zeros(name, self.config.attention_bias, width);
        let content = self.tensor(&format!("{name}.bias_u"), &[count, width / count])?;
        let biases = [content, &bias(&q)?, &bias(&k)?, &bias(&v)?];
        let bias = Tensor::derived("joined", biases, &[3 * width], |[content, q, k, v]| {
            q.iter().zip(content).map(|(q, content)| q + content).chain(k).chain(v).collect()
        });
        let weight = self.load(&format!("{name}.qkv.weight"), Role::Matrix, &weight)?;
        let bias = self.load(&format!("{name}.qkv.bias"), Role::Table, &bias)?;
        let position = Some(self.position_term(name, &attention, sinusoids)?);

        let all = self.g.linear(x, &weight);
        let (q, rest) = self.g.bias(all, &bias).split(width);
        let (k, v) = rest.split(width);
        let y = self.g.attention(q, Keys::Inline { k, v }, Attention { position, ..attention });
        self.linear(
            &format!("{name}.o_proj"),
            y,
            &[width, width],
            self.config.attention_bias,
            scale,
        )
    }

    fn convolution(&mut self, name: &str, x: Value, scale: f32) -> Result<Value> {
        let (width, has_bias) = (x.width, self.config.convolution_bias);
        let first = format!("{name}.pointwise_conv1");
        let (y, gate) = self.linear(&first, x, &[2 * width, width, 1], has_bias, 1.0)?.split(width);
        let gate = self.g.activate(gate, Activation::Sigmoid);
        let y = self.g.multiply(gate, y);
        let y = self.depthwise_and_batch_norm(name, y)?;
        let y = self.g.activate(y, self.config.hidden_act.into());
        self.linear(&format!("{name}.pointwise_conv2"), y, &[width, width, 1], has_bias, scale)
    }

    /// The norm is folded into the filter and the bias.
    fn depthwise_and_batch_norm(&mut self, name: &str, x: Value) -> Result<Value> {
        let (width, taps) = (x.width, self.config.conv_kernel_size);
        let of_norm = |part| self.tensor(&format!("{name}.norm.{part}"), &[width]);
        let sources = [of_norm("weight")?, of_norm("running_var")?];
        let factors = Tensor::derived("over deviation", sources, &[width], |[gains, variances]| {
            gains.iter().zip(variances).map(|(gain, it)| gain / (it + EPSILON).sqrt()).collect()
        });
        let conv = format!("{name}.depthwise_conv");
        let sources = [self.tensor(&format!("{conv}.weight"), &[width, 1, taps])?, &factors];
        let filter =
            Tensor::derived("normalised", sources, &[taps, width], move |[all, factors]| {
                transposed(&all, taps).zip(factors.iter().cycle()).map(|(x, it)| x * it).collect()
            });
        let bias = self.bias_or_zeros(&conv, self.config.convolution_bias, width)?;
        let sources = [&bias, of_norm("running_mean")?, &factors, of_norm("bias")?];
        let bias = Tensor::derived(
            "normalised",
            sources,
            &[width],
            move |[bias, mean, factors, shift]| {
                (0..width).map(|at| (bias[at] - mean[at]) * factors[at] + shift[at]).collect()
            },
        );
        let filter = self.load(&format!("{conv}.weight"), Role::Table, &filter)?;
        let bias = self.load(&format!("{conv}.bias"), Role::Table, &bias)?;

        let window = ConvShape { taps, stride: 1, padding: taps / 2 };
        let y = self.g.depthwise(x, Conv2d::over_time(filter, window));
        Ok(self.g.bias(y, &bias))
    }

    /// The zeros are derived from a stored tensor, so that what is made of them can be cached.
    fn bias_or_zeros(&self, layer: &str, has_bias: bool, len: usize) -> Result<Tensor> {
        if has_bias {
            return self.tensor(&format!("{layer}.bias"), &[len]).cloned();
        }
        let any = self.tensors.require("encoder.subsampling.linear.bias")?;
        Ok(Tensor::derived("zeros", [any], &[len], move |_| vec![0.0; len]))
    }
}
