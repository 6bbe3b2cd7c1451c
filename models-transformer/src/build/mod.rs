//! From a spec and its tensors to the graphs that an engine runs.

mod attention;
mod conformer;
mod embeddings;
mod linear_attention;
mod logits;
mod network;
mod per_layer;
mod positions;
mod single;
mod stack;
mod stem;
mod weights;

use latimer_engine_core::Result;
use latimer_engine_core::backend::Backend;
use latimer_engine_core::engine::{EncoderGraphs, Model};
use latimer_engine_core::formats::Checkpoint;
use latimer_engine_core::graph::{Graph, InputRounding, Value};

pub use network::Network;
pub(crate) use single::{EncoderGraph, GeneratorGraph};
use stack::{Side, Stack};
use weights::Weights;

use crate::{Alignment, Family, Transformer};

/// One head of the decoder's cross-attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    /// The decoder layer.
    pub layer: usize,
    /// The head within it.
    pub head: usize,
}

impl Transformer {
    /// Loads a text model into `backend`. Requests can ask for the weights of its alignment heads.
    pub fn build_text(&self, backend: &mut dyn Backend) -> Result<Model> {
        self.require(Family::Text)?;
        let Alignment { layer, heads } = self.spec.alignment;
        let heads = if self.spec.decoder.merges_cross { 0 } else { heads };
        let exposed: Vec<Head> = (0..heads).map(|head| Head { layer, head }).collect();
        self.build(backend, &exposed, |net| self.embed_source(net))
    }

    /// Loads the weights into `backend`, and describes the model over them.
    ///
    /// `stem` makes the encoder's input, before positions are added. Requests can ask for the
    /// weights of the `exposed` heads, which come by layer and then by head.
    pub fn build(
        &self,
        backend: &mut dyn Backend,
        exposed: &[Head],
        stem: impl FnOnce(&mut Network<'_, '_>) -> Result<Value>,
    ) -> Result<Model> {
        let tensors = self.with_output_scale();
        let weights = &mut Weights::new(backend, &tensors);
        // The decoder goes first, so that its embeddings, the largest tensor to pass through
        // memory, do so while little else is there.
        let decoder = self.decoder(weights, Side::Decoder { exposed: &[] }, false)?;
        let exposing = || self.decoder(weights, Side::Decoder { exposed }, false);
        let exposing_decoder = (!exposed.is_empty()).then(exposing).transpose()?;

        let encoder = Stack { spec: &self.spec.encoder, side: Side::Encoder };
        let reader = Stack { spec: &self.spec.decoder, side: Side::Decoder { exposed } };
        let encode = Network::build(weights, |net| {
            self.choose_precision(net);
            let x = stem(net)?;
            let x = encoder.layers(net, x)?;
            let x = encoder.final_norm(net, x)?;
            reader.remember(net, x)
        })?;
        let restore = Network::build(weights, |net| {
            self.choose_precision(net);
            let x = net.graph.input(encoder.spec.width);
            reader.remember(net, x)
        })?;
        weights.finish()?;
        let encoder = Some(EncoderGraphs { encode, restore });
        Ok(Model { encoder, decoder: Some(decoder), exposing_decoder, ..Model::default() })
    }

    /// Says where 8-bit arithmetic may be coarser than usual, and where it must be finer.
    fn choose_precision(&self, net: &mut Network<'_, '_>) {
        match self.spec.family {
            // Only its sequences are long enough to gain by this.
            Family::Whisper => net.graph.allow_quantised_attention(),
            Family::Generator => net.rounding = InputRounding::Inliers,
            Family::Text | Family::Encoder | Family::Wav2Vec2 => {}
        }
    }

    /// The tensors, with the scale of the output folded into them. A norm takes it if there is one
    /// to hand, so that the output layer can stay tied to the embeddings.
    fn with_output_scale(&self) -> Checkpoint {
        let (mut tensors, scale) = (self.tensors.clone(), self.spec.output_scale);
        let has = |name| self.tensors.get(name).is_some();
        let names: &[&str] = if scale == 1.0 {
            &[]
        } else if has("decoder/project_out/weight") {
            &["decoder/project_out/weight", "decoder/project_out/bias"]
        } else if has("decoder/layer_norm/gamma") {
            &["decoder/layer_norm/gamma", "decoder/layer_norm/beta"]
        } else {
            &["decoder/projection/weight"]
        };
        for &name in names {
            if let Some(tensor) = tensors.take(name) {
                tensors.insert(name, tensor.times(scale));
            }
        }
        tensors
    }

    /// It selects from its logits, and may also have them as its `output`.
    fn decoder(&self, weights: &mut Weights<'_>, side: Side<'_>, output: bool) -> Result<Graph> {
        let stack = Stack { spec: &self.spec.decoder, side };
        Network::build(weights, |net| {
            self.choose_precision(net);
            // This reads the embeddings, whose pages are given back once they are loaded.
            let correction = self.correction(net)?;
            let x = self.embed_target(net)?;
            let x = stack.layers(net, x)?;
            let x = net.graph.gather_rows(x);
            let x = stack.final_norm(net, x)?;
            let x = net.optional_linear(x, "decoder/project_out", None)?;
            let logits = self.logits(net, x, correction)?;
            if output {
                net.graph.output(logits);
            }
            net.graph.select(logits);
            Ok(())
        })
    }
}
