//! A transducer's greedy search of one sequence.

use super::Matrix;
use super::ops::activate;
use super::run::Run;
use super::select::log_sum_exp;
use crate::biasing::{Biasing, first_largest};
use crate::graph::{Activation, Emission, Transducer, Weight};
use crate::{Result, TokenId};

/// Each layer's hidden state and cell state.
type LstmState = Vec<(Vec<f32>, Vec<f32>)>;

impl Run<'_> {
    pub(super) fn transduce(
        &self,
        frames: &Matrix,
        transducer: &Transducer,
        biasing: Option<&Biasing>,
    ) -> Result<Vec<f32>> {
        let zeros = vec![0.0; frames[0].len()];
        let mut lstm = vec![(zeros.clone(), zeros); transducer.layers.len()];
        let mut predicted = self.predict(transducer, transducer.blank, &mut lstm)?;
        let mut output = vec![0.0; frames.len() * transducer.output_width()];
        let (mut frame, mut state) = (0, 0);
        while frame < frames.len() {
            let joint = sum(&frames[frame], &predicted).into_iter().map(|x| x.max(0.0)).collect();
            let logits = self.product(&transducer.head, joint)?;
            let logits = sum(&logits, &self.weight(&transducer.head_bias)?[0]);
            let (logits, of_durations) = logits.split_at(transducer.vocabulary());
            let duration = match &transducer.durations {
                Some(durations) => self.weight(durations)?[0][first_largest(of_durations)] as usize,
                None => 0,
            };
            let token = match biasing {
                Some(biasing) => biasing.choose(logits, transducer.blank, &mut state),
                None => TokenId(first_largest(logits) as u32),
            };
            let mut may_stay = false;
            if token != transducer.blank {
                let total = log_sum_exp(&Vec::from_iter(logits.iter().map(|&x| f64::from(x))));
                let log_prob = (f64::from(logits[token.index()]) - total) as f32;
                let emission = Emission { token, frame, duration, log_prob };
                may_stay = transducer.record(emission, &mut output) < transducer.max_symbols;
                predicted = self.predict(transducer, token, &mut lstm)?;
            }
            frame += if may_stay { duration } else { duration.max(1) };
        }
        Ok(output)
    }

    /// Feeds `token` to the prediction network.
    fn predict(
        &self,
        transducer: &Transducer,
        token: TokenId,
        lstm: &mut LstmState,
    ) -> Result<Vec<f32>> {
        let mut x = self.weight(&transducer.embedding)?[token.index()].clone();
        for (layer, (hidden, cell)) in transducer.layers.iter().zip(lstm) {
            let gates = sum(&self.product(&layer.input, x)?, &self.weight(&layer.bias)?[0]);
            let gates = sum(&gates, &self.product(&layer.recurrent, hidden.clone())?);
            for (unit, (hidden, cell)) in hidden.iter_mut().zip(cell).enumerate() {
                let [input, forget, new, output] =
                    [0, 1, 2, 3].map(|gate| gates[gate * gates.len() / 4 + unit]);
                let [input, forget, output] =
                    [input, forget, output].map(|x| activate(x, Activation::Sigmoid));
                *cell = forget * *cell + input * new.tanh();
                *hidden = output * cell.tanh();
            }
            x = hidden.clone();
        }
        self.product(&transducer.projection, x)
    }

    fn product(&self, weight: &Weight, x: Vec<f32>) -> Result<Vec<f32>> {
        Ok(self.linear(&vec![x], weight)?.concat())
    }
}

fn sum(a: &[f32], b: &[f32]) -> Vec<f32> {
    a.iter().zip(b).map(|(a, b)| a + b).collect()
}
