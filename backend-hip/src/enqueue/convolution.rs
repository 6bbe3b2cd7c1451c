//! Convolutions.

mod library;

use latimer_engine_core::Result;
use latimer_engine_core::graph::{ConvShape, Depthwise, Epilogue, Value, Weight};

use super::arguments::Struct;
use super::{Enqueue, Extent};
use crate::kernels::Kernel;
use crate::platform::{Matmul, Matrix};
use crate::program::Table;

impl Enqueue<'_> {
    /// Queues the convolution at `node`.
    pub(super) fn convolve(
        &mut self,
        node: usize,
        x: Value,
        filter: &Weight,
        window: ConvShape,
        groups: usize,
        epilogue: &Epilogue,
    ) -> Result<()> {
        let (y, output) = (self.result(node), self.program.graph.nodes()[node].rows);
        if self.heap.platform().convolver().is_some() {
            self.convolve_by_library(x, filter, window, groups, output, y)?;
            return self.finish_matmul(&self.sink(y, epilogue)?, self.extent(output, filter.rows));
        }
        let (rows, channels) = (self.layout.rows(output), x.width / groups);
        let address = self.scratch(rows * groups * filter.cols * y.precision.size())?;
        let patches = |stride| Matrix { address, stride, ..y };
        let windows = self.table(&Table::Windows { input: x.rows, output, window });
        self.launch_cells(
            Kernel::Unfold,
            Extent { rows: rows * groups * window.taps, width: channels },
            &[&self.value(x), &patches(channels), &windows, &groups, &window.taps],
        )?;
        let matmul = Matmul {
            x: patches(groups * filter.cols),
            weight: self.weights.get(filter)?,
            y,
            rows,
            inputs: filter.cols,
            outputs: filter.rows / groups,
            groups,
        };
        self.multiply(&matmul, &self.sink(y, epilogue)?)
    }

    /// Queues the depthwise convolution at `node`.
    pub(super) fn depthwise(
        &self,
        node: usize,
        x: Value,
        conv: &Depthwise,
        epilogue: &Epilogue,
    ) -> Result<()> {
        let Depthwise { filter, time, frequency, bins } = conv;
        let (output, output_bins) = (self.program.graph.nodes()[node].rows, conv.output_bins());
        let windows = self.table(&Table::Windows { input: x.rows, output, window: *time });
        #[rustfmt::skip]
        let arguments = Struct(&[
            &self.value(x), &self.weights.get(filter)?, &self.result(node),
            &self.epilogue_args(epilogue)?, &windows, &(x.width / bins), bins, &output_bins,
            &time.taps, &frequency.taps, &frequency.stride, &frequency.padding,
        ]);
        let extent = Extent { rows: self.layout.rows(output) * output_bins, width: filter.cols };
        self.launch_cells(Kernel::Depthwise, extent, &[&arguments])
    }
}
