//! Launches a transducer's search.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Transducer, Value};

use super::Enqueue;
use super::arguments::{Argument, Struct};
use crate::kernels::{Kernel, MAX_LSTM_LAYERS, MAX_LSTM_WIDTH};
use crate::launch_limit::slices;
use crate::platform::{Grid, Matrix};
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
        let saved = self.scratch(sequences * stride * size_of::<f32>())?;
        let layer = |index: usize| {
            let weights = layers.get(index).map(|it| [&it.input, &it.recurrent, &it.bias]);
            weights.map_or([None; 3], |all| all.map(Some))
        };
        let weights = [[embedding, projection, head].map(Some), layer(0), layer(1)].concat();
        let weights = weights.into_iter().chain([Some(head_bias), durations.as_ref()]);
        let weights = weights.map(|weight| self.address(weight)).collect::<Result<Vec<_>>>()?;
        let (frames, searches) = (self.value(x), self.table(&Table::Searches(x.rows)));
        let output =
            self.workspace.results.address().plus(self.results.start_of(node) * size_of::<f32>());

        // As `TRANSDUCER_THREADS`.
        let threads = if self.heap.platform().card.wave == 64 { 512 } else { 1024 };
        // A sequence has one compute unit, however many more the card has.
        let units = sequences.max(self.heap.platform().card.compute_units / WEIGHT_COST);
        let most = self.tables.longest(x.rows) * transducer.max_symbols;
        let cost = WEIGHT_COST * units * transducer.step_macs();
        for steps in slices(most, self.program.launch_limit.per_launch(most, cost)) {
            let (lists, count, resumes) = (self.lists(), steps.len(), steps.start > 0);
            #[rustfmt::skip]
            let others: [&dyn Argument; 13] = [
                &frames.address, &saved, &searches, &lists, &output, &x.width, &embedding.rows,
                &head.rows, &frames.stride, &transducer.blank.index(), &transducer.max_symbols,
                &count, &resumes,
            ];
            let fields = Vec::from_iter(weights.iter().map(|it| it as &dyn Argument).chain(others));
            let grid = Grid { early: false, ..Grid::new([sequences, 1, 1], threads) };
            self.launch(Kernel::Transduce, grid, &[&Struct(&fields)])?;
        }
        Ok(())
    }
}
