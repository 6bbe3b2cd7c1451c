//! A transducer's greedy search. All sequences step together, so each step reads a weight once.

use latimer_engine_core::biasing::{Biasing, first_largest};
use latimer_engine_core::graph::{Emission, Transducer, Value, Weight};
use latimer_engine_core::{Result, TokenId};

use super::{Operands, Run};
use crate::buffer::floats;
use crate::epilogue::Epilogue;
use crate::matmul::Matmul;
use crate::simd::Simd;
use crate::simd::math::{capped, largest, log_sum_exp, sigmoid};
use crate::view::View;

/// One sequence's search.
struct Search<'a> {
    frames: View<'a>,
    biasing: Option<&'a Biasing>,
    output: &'a mut [f32],
    frame: usize,
    biasing_state: usize,
    /// The last token, until the prediction network has seen it.
    unseen: Option<TokenId>,
    /// Each layer's hidden state and cell state.
    lstm: Vec<[Vec<f32>; 2]>,
    predicted: Vec<f32>,
}

impl Run<'_, '_> {
    pub(super) fn transduce<S: Simd>(
        &mut self,
        s: S,
        operands: &Operands<'_>,
        x: Value,
        transducer: &Transducer,
    ) -> Result<()> {
        let (layout, width) = (self.layout, transducer.output_width());
        let (mut output, _) = floats(self.workspace.keys.budget(), layout.rows(x.rows) * width)?;
        let mut rest = &mut output[..];
        let start = |(index, biasing)| {
            let (rows, zeros) = (layout.span(x.rows, index), vec![0.0; x.width]);
            Some(Search {
                output: rest.split_off_mut(..rows.len() * width)?,
                frames: operands.value(x).slice_rows(rows),
                biasing,
                frame: 0,
                biasing_state: 0,
                unseen: Some(transducer.blank),
                lstm: vec![[zeros.clone(), zeros.clone()]; transducer.layers.len()],
                predicted: zeros,
            })
        };
        let biasings = self.batch.sequences.iter().map(|sequence| sequence.biasing);
        let mut searches = Vec::from_iter(biasings.enumerate().filter_map(start));
        let durations = transducer.durations.as_ref().map(|it| operands.vector(it)).transpose()?;

        while !searches.is_empty() {
            self.predict(s, operands, transducer, &mut searches)?;
            let joint = Vec::from_iter(searches.iter().flat_map(|search| {
                let frame = search.frames.row(search.frame);
                frame.iter().zip(&search.predicted).map(|(a, b)| (a + b).max(0.0))
            }));
            let bias = Some(operands.vector(&transducer.head_bias)?);
            let logits = self.product(s, operands, &joint, &transducer.head, bias, None)?;
            for (search, logits) in searches.iter_mut().zip(logits.chunks(transducer.head.rows)) {
                enter!(s, search.step(s, transducer, durations, logits));
            }
            searches.retain(|search| search.frame < search.frames.rows());
        }
        self.outputs.values.push(output);
        Ok(())
    }

    /// Feeds the unseen tokens of `searches` to the prediction network.
    fn predict<S: Simd>(
        &mut self,
        s: S,
        operands: &Operands<'_>,
        transducer: &Transducer,
        searches: &mut [Search<'_>],
    ) -> Result<()> {
        let (embedding, width) = (operands.weight(&transducer.embedding)?, transducer.head.cols);
        let mut searches = Vec::from_iter(searches.iter_mut().filter(|it| it.unseen.is_some()));
        if searches.is_empty() {
            return Ok(());
        }
        let mut x = vec![0.0; searches.len() * width];
        let tokens = searches.iter_mut().filter_map(|search| search.unseen.take());
        tokens.zip(x.chunks_mut(width)).for_each(|(token, x)| embedding.read_row(token.index(), x));

        for (index, layer) in transducer.layers.iter().enumerate() {
            let hidden = Vec::from_iter(searches.iter().map(|it| &it.lstm[index][0][..])).concat();
            let bias = Some(operands.vector(&layer.bias)?);
            let of_input = self.product(s, operands, &x, &layer.input, bias, None)?;
            let of_input = Some(View::new(&of_input, 4 * width));
            let gates = self.product(s, operands, &hidden, &layer.recurrent, None, of_input)?;
            let rows = gates.chunks(4 * width).zip(x.chunks_mut(width));
            for (search, (gates, x)) in searches.iter_mut().zip(rows) {
                let [hidden, cell] = &mut search.lstm[index];
                enter!(s, update(s, View::new(gates, width), hidden, cell));
                x.copy_from_slice(hidden);
            }
        }
        let predicted = self.product(s, operands, &x, &transducer.projection, None, None)?;
        for (search, predicted) in searches.iter_mut().zip(predicted.chunks(width)) {
            search.predicted.copy_from_slice(predicted);
        }
        Ok(())
    }

    fn product<S: Simd>(
        &mut self,
        s: S,
        operands: &Operands<'_>,
        x: &[f32],
        weight: &Weight,
        bias: Option<&[f32]>,
        residual: Option<View<'_>>,
    ) -> Result<Vec<f32>> {
        let x = View::new(x, weight.cols);
        let epilogue = &Epilogue { bias, activation: None, gate: None, residual };
        let (workers, mut out) = (&mut *self.workers, vec![0.0; x.rows() * weight.rows]);
        let op = Matmul { workers, x, weight, epilogue, rows: 0..x.rows(), out: &mut out };
        self.workspace.linear(s, op, operands.weight(weight)?)?;
        Ok(out)
    }
}

impl Search<'_> {
    #[inline(always)]
    fn step<S: Simd>(
        &mut self,
        s: S,
        transducer: &Transducer,
        durations: Option<&[f32]>,
        logits: &[f32],
    ) {
        let (logits, of_durations) = logits.split_at(transducer.vocabulary());
        let duration = durations.map_or(0, |all| all[first_largest(of_durations)] as usize);
        let token = match self.biasing {
            Some(biasing) => biasing.choose(logits, transducer.blank, &mut self.biasing_state),
            None => TokenId(first_largest(logits) as u32),
        };
        let mut may_stay = false;
        if token != transducer.blank {
            let most = largest(s, logits, f32::MIN);
            let log_prob = logits[token.index()] - most - log_sum_exp(s, logits, most);
            let emission = Emission { token, frame: self.frame, duration, log_prob };
            may_stay = transducer.record(emission, self.output) < transducer.max_symbols;
            self.unseen = Some(token);
        }
        self.frame += if may_stay { duration } else { duration.max(1) };
    }
}

/// One LSTM cell. `gates` has a row for each gate, before its activation.
#[inline(always)]
fn update<S: Simd>(s: S, gates: View<'_>, hidden: &mut [f32], cell: &mut [f32]) {
    inlined!(s.each_vector(cell.len()), |lanes| {
        let input = sigmoid(s, s.load(&gates.row(0)[lanes.clone()]));
        let forget = sigmoid(s, s.load(&gates.row(1)[lanes.clone()]));
        let new = capped(s, s.load(&gates.row(2)[lanes.clone()]), 1.0);
        let output = sigmoid(s, s.load(&gates.row(3)[lanes.clone()]));
        let state = s.mul_add(forget, s.load(&cell[lanes.clone()]), s.mul(input, new));
        s.store(state, &mut cell[lanes.clone()]);
        s.store(s.mul(output, capped(s, state, 1.0)), &mut hidden[lanes]);
    });
}
