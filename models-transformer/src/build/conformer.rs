//! Wav2Vec2-BERT: conformer layers over filter-bank features, and adapter layers that shorten their result.

use latimer_engine_core::Result;
use latimer_engine_core::backend::Role;
use latimer_engine_core::formats::Checkpoint;
use latimer_engine_core::graph::{
    Activation, Attention, Conv2d, ConvShape, Keys, PositionTerm, Value,
};

use super::{Network, Stack};
use crate::Conformer;

/// The tensors, with the results of each layer's two feed-forward blocks halved.
pub(super) fn with_half_steps(tensors: &Checkpoint) -> Checkpoint {
    let mut halved = tensors.clone();
    for (name, tensor) in tensors.iter() {
        if name.contains("/enc_ffn") && name.contains("/linear_1/") {
            halved.insert(name, tensor.clone().times(0.5));
        }
    }
    halved
}

impl Stack<'_> {
    pub(super) fn conformer(self, net: &mut Network<'_, '_>, own: Conformer) -> Result<Value> {
        let features = net.weights.tensor("encoder/fp_layer_norm/gamma", &[None])?.cols();
        let x = net.graph.input(features);
        let x = self.norm(net, x, "encoder/fp_layer_norm", features)?;
        let mut x = net.linear(x, "encoder/fp_projection", Some(self.spec.width))?;
        for layer in 0..self.spec.layers {
            x =
                self.conformer_layer(net, x, &format!("encoder/encoder_layers_{layer}/enc"), own)?;
        }
        for layer in 0.. {
            let scope = format!("encoder/adapter_layers_{layer}/adpt");
            if !net.weights.has(&format!("{scope}_attn_conv/weight")) {
                break;
            }
            x = self.adapter_layer(net, x, &scope, own)?;
        }
        Ok(x)
    }

    /// The names of its parts start with `scope`.
    fn conformer_layer(
        self,
        net: &mut Network<'_, '_>,
        x: Value,
        scope: &str,
        own: Conformer,
    ) -> Result<Value> {
        let x = self.add_feed_forward(net, x, &format!("{scope}_ffn1"), self.spec.activation)?;

        let table = format!("{scope}_attn/relative_asymmetric_position_keys");
        let keys = net.weights.load(&table, Role::Table, &[None, Some(self.spec.heads.dim)])?;
        let position = PositionTerm::Shaw { keys, values: None, zero: own.positions_before };
        let y = self.norm(net, x, &format!("{scope}_attn_layer_norm"), x.width)?;
        let y = self.inline_attention(net, y, &format!("{scope}_attn"), Some(position))?;
        let x = net.graph.add(y, x);

        let y = self.convolution_block(net, x, &format!("{scope}_conv"))?;
        let x = net.graph.add(y, x);
        let x = self.add_feed_forward(net, x, &format!("{scope}_ffn2"), self.spec.activation)?;
        self.norm(net, x, &format!("{scope}_final_layer_norm"), x.width)
    }

    fn convolution_block(self, net: &mut Network<'_, '_>, x: Value, scope: &str) -> Result<Value> {
        let width = x.width;
        let pointwise = |net: &mut Network<'_, '_>, x, number: u8, outputs| {
            let name = format!("{scope}_pointwise_conv{number}/weight");
            let weight =
                net.weights.load(&name, Role::Matrix, &[Some(outputs), Some(width), Some(1)])?;
            Result::<_>::Ok(net.graph.linear(x, &weight))
        };
        let x = self.norm(net, x, &format!("{scope}_layer_norm"), width)?;
        let x = pointwise(net, x, 1, 2 * width)?;
        let x = glu(net, x);

        // It sees only earlier rows, so the later half of a centred window is zeros.
        let (name, shape) =
            (format!("{scope}_depthwise_conv/weight"), [Some(width), Some(1), None]);
        let padding = net.weights.tensor(&name, &shape)?.cols() - 1;
        let filter = net.depthwise_filter(&name, &shape, padding)?;
        let window = ConvShape { taps: filter.rows, stride: 1, padding };
        let x = net.graph.depthwise(x, Conv2d::over_time(filter, window));

        let x = self.norm(net, x, &format!("{scope}_depthwise_layer_norm"), width)?;
        let x = net.graph.activate(x, self.spec.activation);
        pointwise(net, x, 2, width)
    }

    fn adapter_layer(
        self,
        net: &mut Network<'_, '_>,
        x: Value,
        scope: &str,
        own: Conformer,
    ) -> Result<Value> {
        let mut shorten = |branch: &str| {
            let conv = format!("{scope}_{branch}_conv");
            let taps = net.weights.tensor(&format!("{conv}/weight"), &[None; 3])?.shape()[2];
            let window =
                ConvShape { taps, stride: own.adapter_stride, padding: own.adapter_stride / 2 };
            let y = self.norm(net, x, &format!("{scope}_{branch}_layer_norm"), x.width)?;
            let y = net.conv1d(y, &conv, 2 * x.width, window)?;
            Result::<_>::Ok(glu(net, y))
        };
        let (residual, y) = (shorten("residual")?, shorten("attn")?);
        let y = self.inline_attention(net, y, &format!("{scope}_attn_layer"), None)?;
        let x = net.graph.add(y, residual);
        self.add_feed_forward(net, x, &format!("{scope}_ffn"), own.adapter_activation)
    }

    fn inline_attention(
        self,
        net: &mut Network<'_, '_>,
        x: Value,
        scope: &str,
        position: Option<PositionTerm>,
    ) -> Result<Value> {
        let (q, rest) =
            net.linear(x, &format!("{scope}/linear_0"), Some(3 * x.width))?.split(x.width);
        let (k, v) = rest.split(x.width);
        let attention = Attention { position, ..Attention::new(self.spec.heads) };
        let mixed = net.graph.attention(q, Keys::Inline { k, v }, attention);
        net.linear(mixed, &format!("{scope}/linear_1"), Some(x.width))
    }

    fn add_feed_forward(
        self,
        net: &mut Network<'_, '_>,
        x: Value,
        scope: &str,
        activation: Activation,
    ) -> Result<Value> {
        let y = self.norm(net, x, &format!("{scope}_layer_norm"), x.width)?;
        let y = net.feed_forward(y, scope, activation)?;
        Ok(net.graph.add(y, x))
    }
}

/// The first half of each row, times the sigmoid of the second.
fn glu(net: &mut Network<'_, '_>, x: Value) -> Value {
    let (values, gate) = x.split(x.width / 2);
    let gate = net.graph.activate(gate, Activation::Sigmoid);
    net.graph.multiply(gate, values)
}
