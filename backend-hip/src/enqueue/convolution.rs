//! Convolutions.

mod library;

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Conv2d, ConvShape, Epilogue, Rows, Value, Weight};

use super::arguments::Struct;
use super::{Enqueue, Extent};
use crate::kernels::Kernel;
use crate::memory::ALIGNMENT;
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
        let rows = self.layout.rows(output);
        let address = self.scratch(rows * groups * filter.cols * y.precision.size())?;
        let conv = Conv2d { bins: groups, ..Conv2d::over_time(filter.clone(), window) };
        self.unfold(x, &conv, output, Matrix { address, ..y })?;
        let matmul = Matmul {
            x: Matrix { address, stride: groups * filter.cols, ..y },
            weight: self.weights.get(filter)?,
            y,
            rows,
            inputs: filter.cols,
            outputs: filter.rows / groups,
            groups,
        };
        self.multiply(&matmul, &self.sink(y, epilogue)?)
    }

    /// Queues the convolution over time and frequency at `node`: a matmul with a row for each bin.
    pub(super) fn convolve_2d(
        &mut self,
        node: usize,
        x: Value,
        conv: &Conv2d,
        epilogue: &Epilogue,
    ) -> Result<()> {
        let (y, output) = (self.result(node), self.program.graph.nodes()[node].rows);
        let (inputs, outputs) = (conv.filter.cols, conv.filter.rows);
        let rows = self.layout.rows(output) * conv.output_bins();
        let patch_bytes = (rows * inputs * y.precision.size()).next_multiple_of(ALIGNMENT);
        let address = self.scratch(patch_bytes + rows * outputs * y.precision.size())?;
        let patches = Matrix { address, stride: inputs, ..y };
        let sums = Matrix { address: address.plus(patch_bytes), stride: outputs, ..y };
        self.unfold(x, conv, output, patches)?;
        let weight = self.weights.get(&conv.filter)?;
        let matmul = Matmul { x: patches, weight, y: sums, rows, inputs, outputs, groups: 1 };
        self.multiply(&matmul, &self.sink(sums, &Epilogue::default())?)?;
        let width = conv.output_bins() * outputs;
        self.pointwise(Matrix { stride: width, ..sums }, epilogue, y, self.extent(output, width))
    }

    /// Copies the windows of `x` to `patches`, end to end.
    fn unfold(&self, x: Value, conv: &Conv2d, output: Rows, patches: Matrix) -> Result<()> {
        let Conv2d { time, frequency, bins, .. } = conv;
        let (output_bins, taps) = (conv.output_bins(), time.taps * frequency.taps);
        let windows = self.table(&Table::Windows { input: x.rows, output, window: *time });
        let width = x.width / bins;
        #[rustfmt::skip]
        let arguments = Struct(&[
            &self.value(x), &Matrix { stride: width, ..patches }, &windows, bins, &output_bins,
            &taps, &frequency.taps, &frequency.stride, &frequency.padding,
        ]);
        let extent = Extent { rows: self.layout.rows(output) * output_bins * taps, width };
        self.launch_cells(Kernel::Unfold, extent, &[&arguments])
    }

    /// Queues the depthwise convolution at `node`.
    pub(super) fn depthwise(
        &self,
        node: usize,
        x: Value,
        conv: &Conv2d,
        epilogue: &Epilogue,
    ) -> Result<()> {
        let Conv2d { filter, time, frequency, bins } = conv;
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
