//! What turns the encoder's frames into tokens.

use latimer_engine_core::backend::Role;
use latimer_engine_core::graph::{InputRounding, Lstm, Transducer, Value, Weight};
use latimer_engine_core::tensor::Tensor;
use latimer_engine_core::{Result, TokenId};

use super::Network;
use crate::config::{Config, Head};

impl Network<'_> {
    pub(super) fn ctc_head(&mut self, x: Value, config: &Config) -> Result<()> {
        let logits = self.linear("ctc_head", x, &[config.vocabulary(), x.width, 1], true, 1.0)?;
        self.g.output(logits);
        Ok(())
    }

    pub(super) fn transducer(&mut self, x: Value, config: &Config) -> Result<Transducer> {
        let (width, vocabulary) = (config.decoder_hidden_size, config.vocabulary());
        let frames = self.linear("encoder_projector", x, &[width, x.width], false, 1.0)?;
        let bias = self.sum(["encoder_projector.bias", "decoder.decoder_projector.bias"], width)?;
        let frames = self.g.bias(frames, &bias);

        let layer = |index| {
            let name = |part| format!("decoder.lstm.{part}_l{index}");
            Ok(Lstm {
                input: self.matrix(&name("weight_ih"), [4 * width, width])?,
                recurrent: self.matrix(&name("weight_hh"), [4 * width, width])?,
                bias: self.sum([&name("bias_ih"), &name("bias_hh")], 4 * width)?,
            })
        };
        let layers = (0..config.num_decoder_layers).map(layer).collect::<Result<_>>()?;
        let durations = config.durations.iter().filter(|_| config.model_type == Head::Tdt);
        let durations = Vec::from_iter(durations.map(|&frames| frames as f32));
        let outputs = vocabulary + durations.len();
        let durations = Tensor::from_values(&[durations.len()], &durations);
        let transducer = Transducer {
            embedding: self.matrix("decoder.embedding.weight", [vocabulary, width])?,
            layers,
            projection: self.matrix("decoder.decoder_projector.weight", [width, width])?,
            head: self.matrix("joint.head.weight", [outputs, width])?,
            head_bias: self.vector("joint.head.bias", outputs)?,
            durations: durations.map(|it| self.load("durations", Role::Table, &it)).transpose()?,
            blank: TokenId(config.blank() as u32),
            max_symbols: config.max_symbols_per_step,
        };
        self.g.transduce(frames, transducer.clone());
        Ok(transducer)
    }

    /// A step waits for memory, so a second pass costs it little.
    fn matrix(&mut self, name: &str, shape: [usize; 2]) -> Result<Weight> {
        let role = Transducer::role(self.backend.capabilities().compute_type);
        self.load(name, role, self.tensor(name, &shape)?)
            .map(|it| it.with(InputRounding::TwoPasses))
    }

    fn sum(&mut self, [first, second]: [&str; 2], len: usize) -> Result<Weight> {
        let sources = [self.tensor(first, &[len])?, self.tensor(second, &[len])?];
        let sum = Tensor::derived("sum", sources, &[len], |[a, b]| {
            a.iter().zip(b).map(|(a, b)| a + b).collect()
        });
        self.load(first, Role::Table, &sum)
    }
}
