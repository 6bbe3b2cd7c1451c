//! wav2vec2's way from samples to the rows that its layers start from.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Activation, ConvShape, Norm, NormKind, Value};

use super::{Network, Stack};
use crate::Stem;

/// The norms among the convolutions have this, whatever the layers' have.
const EPSILON: f32 = 1e-5;

impl Stem {
    /// The scope of the convolution with that index, and of its norm.
    pub(crate) fn scope(index: usize) -> String {
        index
            .checked_sub(1)
            .map_or("encoder/feat_layer0".into(), |n| format!("encoder/feat_layer_{n}"))
    }
}

impl Stack<'_> {
    pub(super) fn hear(self, net: &mut Network<'_, '_>, stem: &Stem) -> Result<Value> {
        let taps_of = |net: &mut Network<'_, '_>, scope: &str| {
            net.weights
                .tensor(&format!("{scope}/weight"), &[None; 3])
                .map(|filter| filter.shape()[2])
        };
        let mut x = net.graph.input(1);
        for (index, &stride) in stem.strides.iter().enumerate() {
            let [conv, norm] =
                ["conv", "layer_norm"].map(|name| format!("{}/{name}", Stem::scope(index)));
            let taps = taps_of(net, &conv)?;
            x = net.convolution(x, &conv, ConvShape { taps, stride, padding: 0 })?;
            if index == 0 || !stem.norms_over_time {
                let norm = net.norm(&norm, x.width, EPSILON, false)?;
                let kind = if stem.norms_over_time { NormKind::Time } else { norm.kind };
                x = net.graph.norm(x, Norm { kind, ..norm });
            }
            x = net.graph.activate(x, Activation::Gelu);
        }
        let x = self.norm(net, x, "encoder/fp_layer_norm", x.width)?;
        let x = net.linear(x, "encoder/fp_projection", Some(self.spec.width))?;

        // An even filter makes one row too many, and a last tap of zero takes that away.
        let scope = "encoder/pos_conv_embed/conv";
        let padding = taps_of(net, scope)? / 2;
        let positions =
            net.convolution(x, scope, ConvShape { taps: 2 * padding + 1, stride: 1, padding })?;
        let positions = net.graph.activate(positions, Activation::Gelu);
        Ok(net.graph.add(positions, x))
    }
}
