//! Launches a transducer's search.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Transducer, Value, Weight};

use super::arguments::Struct;
use super::{Enqueue, floats};
use crate::kernels::{Kernel, MAX_LSTM_LAYERS, MAX_LSTM_WIDTH};
use crate::launch_limit::slices;
use crate::platform::{Address, Grid, Matrix};
use crate::program::Table;

/// The words of a `SearchState`.
const STATE_WORDS: usize = (2 * MAX_LSTM_LAYERS + 1) * MAX_LSTM_WIDTH + 4;
/// The multiply-adds of a matmul that take as long as reading one weight for a single product.
const WEIGHT_COST: usize = 16;

impl Enqueue<'_> {
    /// Queues enough launches for the most steps that a search can take. Once every sequence has
    /// ended, the rest return at once.
    pub(super) fn transduce(
        &mut self,
        node: usize,
        x: Value,
        transducer: &Transducer,
    ) -> Result<()> {
        let Transducer { embedding, layers, projection, head, head_bias, durations, .. } =
            transducer;
        let (sequences, stride) =
            (self.layout.sequences(), Matrix::padded(STATE_WORDS + head.rows));
        let saved = floats(self.scratch(sequences * stride * size_of::<f32>())?, stride);
        let matrix = |weight: Option<&Weight>| weight.map(|it| self.weights.get(it)).transpose();
        let vector = |weight| matrix(weight).map(|it| it.map_or(Address::NULL, |it| it.address));
        let layer = |index: usize| -> Result<_> {
            let layer = layers.get(index);
            let (input, recurrent) = (layer.map(|it| &it.input), layer.map(|it| &it.recurrent));
            Ok((matrix(input)?, matrix(recurrent)?, vector(layer.map(|it| &it.bias))?))
        };
        let (lower, upper) = (layer(0)?, layer(1)?);
        let output =
            self.workspace.results.address().plus(self.results.start_of(node) * size_of::<f32>());

        // A sequence has one compute unit, however many more the card has.
        let units = sequences.max(self.heap.platform().card.compute_units / WEIGHT_COST);
        let most = self.tables.longest(x.rows) * transducer.max_symbols;
        let cost = WEIGHT_COST * units * transducer.step_macs();
        for steps in slices(most, self.program.launch_limit.per_launch(most, cost)) {
            #[rustfmt::skip]
            let arguments = Struct(&[
                &self.value(x), &matrix(Some(embedding))?, &matrix(Some(projection))?,
                &matrix(Some(head))?, &saved,
                &lower.0, &lower.1, &lower.2, &upper.0, &upper.1, &upper.2,
                &vector(Some(head_bias))?, &vector(durations.as_ref())?,
                &self.table(&Table::Searches(x.rows)), &self.lists(), &output,
                &x.width, &embedding.rows, &head.rows, &transducer.blank.index(),
                &transducer.max_symbols, &steps.len(), &(steps.start > 0),
            ]);
            let grid = Grid { early: false, ..Grid::new([sequences, 1, 1], MAX_LSTM_WIDTH) };
            self.launch(Kernel::Transduce, grid, &[&arguments])?;
        }
        Ok(())
    }
}
