//! The graphs of the models that have a single stack.

use latimer_engine_core::Result;
use latimer_engine_core::backend::Backend;
use latimer_engine_core::engine::Model;
use latimer_engine_core::graph::{Activation, Graph, Pooling};

use super::{Network, Side, Stack, Weights, conformer};
use crate::{Family, Transformer};

/// One of a generator's decoders.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GeneratorGraph {
    /// Whether it is for a sequence beyond the length at which rotations change.
    pub long: bool,
    /// Whether it has the logits as its output.
    pub logits: bool,
}

impl GeneratorGraph {
    /// Its place among the model's variants. The usual decoder has none.
    pub(crate) fn variant(self) -> Option<usize> {
        (2 * usize::from(self.long) + usize::from(self.logits)).checked_sub(1)
    }
}

/// An encoder's graphs, in order.
#[derive(Clone, Copy, Debug)]
pub(crate) enum EncoderGraph {
    /// From tokens to their states, and to the pooler's result if there is a pooler.
    States,
    /// The same, from each token and then its type.
    TypedStates,
    /// From tokens to the first one's state.
    First,
    /// From tokens to the mean of their states.
    Mean,
}

impl Transformer {
    /// Loads a decoder-only model into `backend`.
    pub(crate) fn build_generator(&self, backend: &mut dyn Backend) -> Result<Model> {
        self.require(Family::Generator)?;
        let tensors = self.with_output_scale();
        let weights = &mut Weights::new(backend, &tensors);
        let mut variants = Vec::new();
        for long in [false].into_iter().chain(self.spec.decoder.rotation_changes().map(|_| true)) {
            for logits in [false, true] {
                variants.push(self.decoder(weights, Side::Generator { long }, logits)?);
            }
        }
        weights.finish()?;
        Ok(Model { decoder: Some(variants.remove(0)), variants, ..Model::default() })
    }

    /// Loads an encoder-only model into `backend`, and gives each [`EncoderGraph`].
    pub(crate) fn build_encoder(&self, backend: &mut dyn Backend) -> Result<Vec<Graph>> {
        self.require(Family::Encoder)?;
        let weights = &mut Weights::new(backend, &self.tensors);
        let stack = Stack { spec: &self.spec.encoder, side: Side::Encoder };
        let graph = |(typed, pooling): (bool, Option<Pooling>)| {
            Network::build(weights, |net| {
                let x = self.embed_factors(net, typed)?;
                let x = stack.layers(net, x)?;
                let x = stack.final_norm(net, x)?;
                let output = pooling.map_or(x, |pooling| net.graph.pool(x, pooling));
                net.graph.output(output);
                if pooling.is_none() && net.weights.has("pooler_dense/weight") {
                    let first = net.graph.pool(x, Pooling::First);
                    let pooled = net.linear(first, "pooler_dense", None)?;
                    let pooled = net.graph.activate(pooled, Activation::Tanh);
                    net.graph.output(pooled);
                }
                Ok(())
            })
        };
        let kinds = [
            (false, None),
            (true, None),
            (false, Some(Pooling::First)),
            (false, Some(Pooling::Mean)),
        ];
        let graphs = kinds.into_iter().map(graph).collect::<Result<_>>()?;
        weights.finish().map(|()| graphs)
    }

    /// Loads a wav2vec2 into `backend`. Its output is logits, or without a head the last states.
    pub(crate) fn build_wav2vec2(&self, backend: &mut dyn Backend) -> Result<Graph> {
        self.require(Family::Wav2Vec2)?;
        let tensors = conformer::with_half_steps(&self.tensors);
        let weights = &mut Weights::new(backend, &tensors);
        let stack = Stack { spec: &self.spec.encoder, side: Side::Encoder };
        let graph = Network::build(weights, |net| {
            let x = if let Some(own) = self.spec.conformer {
                stack.conformer(net, own)?
            } else {
                let x = stack.hear(net, &self.spec.stem)?;
                let x = stack.layers(net, x)?;
                stack.final_norm(net, x)?
            };
            let x = net.optional_linear(x, "encoder/lm_head", None)?;
            net.graph.output(x);
            Ok(())
        })?;
        weights.finish().map(|()| graph)
    }
}
