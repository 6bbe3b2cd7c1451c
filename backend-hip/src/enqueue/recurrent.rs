//! Launches the kernels of linear attention.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{DeltaRule, Value, Weight};

use super::Enqueue;
use super::arguments::Struct;
use crate::kernels::Kernel;
use crate::platform::{Grid, Matrix};
use crate::program::Table;

// As in `recurrent.hip`.
const DELTA_THREADS: usize = 256;
const DELTA_COLUMNS: usize = 32;

impl Enqueue<'_> {
    pub(super) fn causal_conv(
        &self,
        x: Value,
        filter: &Weight,
        offset: usize,
        y: Matrix,
    ) -> Result<()> {
        let (states, sequences) =
            (self.table(&Table::Recurrences), self.table(&Table::Sequences(x.rows)));
        self.launch_cells(
            Kernel::CausalConv,
            self.extent(x.rows, x.width),
            &[
                &self.value(x),
                &self.weights.get(filter)?,
                &y,
                &states,
                &sequences,
                &offset,
                &filter.rows,
            ],
        )
    }

    pub(super) fn delta_rule(
        &self,
        inputs: [Value; 2],
        rule: &DeltaRule,
        offset: usize,
        y: Matrix,
    ) -> Result<()> {
        let ([x, gates], DeltaRule { keys, values, .. }) = (inputs.map(|it| self.value(it)), rule);
        let (rates, biases) = (self.address(Some(&rule.rates))?, self.address(Some(&rule.biases))?);
        let states = self.table(&Table::Recurrences);
        #[rustfmt::skip]
        let arguments = Struct(&[
            &x, &gates, &y, &rates, &biases, &states,
            &offset, &keys.count, &keys.dim, &values.count, &values.dim, &DeltaRule::EPSILON,
        ]);
        let blocks = [self.layout.sequences(), values.count, values.dim.div_ceil(DELTA_COLUMNS)];
        self.launch(Kernel::DeltaRule, Grid::new(blocks, DELTA_THREADS), &[&arguments])
    }
}
