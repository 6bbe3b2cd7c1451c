//! Queues the kernels of each node of a graph.
//!
//! What is queued here may be captured as a graph and replayed for another batch of the same
//! [`Shape`](crate::tables::Shape), so it must depend on nothing else about the batch.

mod arguments;
mod attention;
mod convolution;
mod epilogue;
mod matmul;
mod method;
mod norm;
mod recurrent;
mod rows;
mod transducer;
mod tuning;

pub(crate) use method::{MAX_STEP_ROWS, usual_kernels};
pub(crate) use tuning::Tuning;

use arguments::{Argument, Arguments};
use latimer_engine_core::backend::Layout;
use latimer_engine_core::graph::{Index, Node, Op, Rows, Value, Weight};
use latimer_engine_core::passes::Plan;
use latimer_engine_core::{Result, ensure_request};
use norm::DeferredEpilogue;

use crate::kernels::{Kernel, MAX_INDEX, OCTET};
use crate::memory::{Format, Heap, Stored, Weights, Workspace};
use crate::platform::{Address, Grid, Matrix};
use crate::precision::Precision;
use crate::program::{Fusion, KvWrite, Program, Results, Table};
use crate::tables::Tables;

/// One walk over a program, whose tables and features are on the device already.
pub(crate) struct Enqueue<'a> {
    program: &'a Program,
    layout: &'a Layout,
    tables: &'a Tables<'a>,
    results: &'a Results,
    weights: &'a Weights,
    heap: &'a mut Heap,
    workspace: &'a mut Workspace,
    tuning: &'a mut Tuning,
    plan: Plan,
}

/// The size of a matrix.
#[derive(Clone, Copy)]
struct Extent {
    rows: usize,
    width: usize,
}

impl<'a> Enqueue<'a> {
    /// Gives each node's result its place in the arena.
    pub(crate) fn new(
        program: &'a Program,
        layout: &'a Layout,
        tables: &'a Tables<'a>,
        results: &'a Results,
        weights: &'a Weights,
        (heap, workspace): (&'a mut Heap, &'a mut Workspace),
        tuning: &'a mut Tuning,
    ) -> Result<Self> {
        let (plan, bytes) = program.place(|rows| method::padded_rows(layout.rows(rows)));
        workspace.arena.reserve(heap, bytes)?;
        Ok(Self { program, layout, tables, results, weights, heap, workspace, tuning, plan })
    }

    pub(crate) fn all(mut self) -> Result<()> {
        for (index, node) in self.program.graph.nodes().iter().enumerate() {
            let is_done = index > 0 && self.program.fusions[index - 1].is_some();
            if self.layout.rows(node.rows) > 0 && !is_done {
                self.node(index, node)?;
            }
        }
        Ok(())
    }

    fn node(&mut self, index: usize, node: &Node) -> Result<()> {
        let y = self.result(index);
        let extent = self.extent(node.rows, node.width);
        match &node.op {
            Op::Input => {
                self.copy(floats(self.workspace.features.address(), node.width), y, extent)
            }
            Op::Embed { table, index, scale } => {
                let entries = match index {
                    Index::Token => Table::Tokens,
                    Index::Position => Table::Positions(node.rows),
                };
                match self.weights.stored(table)? {
                    Stored { matrix, format: Format::Reals, .. } => {
                        self.gather(matrix, &entries, *scale, y, extent)
                    }
                    stored => self.launch_cells(
                        Kernel::Dequantise,
                        extent,
                        &[&stored, &y, &self.table(&entries), scale],
                    ),
                }
            }
            Op::Norm { x, norm } => self.norm(*x, norm, y, DeferredEpilogue::default()),
            Op::Linear { x, weight, epilogue } => self.linear(index, *x, weight, epilogue),
            Op::Conv1d { x, weight, window, groups, epilogue } => {
                self.convolve(index, *x, weight, *window, *groups, epilogue)
            }
            Op::Conv2d { x, conv, epilogue } => self.convolve_2d(index, *x, conv, epilogue),
            Op::Depthwise { x, conv, epilogue } => self.depthwise(index, *x, conv, epilogue),
            Op::Pointwise { x, epilogue } => self.pointwise(self.value(*x), epilogue, y, extent),
            Op::Rope { x, rope } => match self.program.fusions[index] {
                Some(Fusion::RotatedKvWrite(write)) => {
                    self.write_cache(write, Some(rope), Some((*x, y)))
                }
                _ => self.rotate(*x, rope, y),
            },
            &Op::KvWrite { k, v, cache, layer, ref rope, .. } => {
                self.write_cache(KvWrite { k, v, cache, layer }, rope.as_ref(), None)
            }
            Op::Attention { q, keys, attention } => self.attend(index, *q, *keys, attention),
            Op::CausalConv { x, filter, offset } => self.causal_conv(*x, filter, *offset, y),
            Op::DeltaRule { x, gates, rule, offset } => {
                self.delta_rule([*x, *gates], rule, *offset, y)
            }
            Op::GatherRows { x } => {
                self.gather(self.value(*x), &Table::SelectedRows, 1.0, y, extent)
            }
            Op::Pool { x, pooling } => self.pool(*x, *pooling, y),
            Op::Broadcast { x } => {
                self.gather(self.value(*x), &Table::Sequences(node.rows), 1.0, y, extent)
            }
            Op::Concat { left, right } => {
                self.copy(self.value(*left), y, Extent { width: left.width, ..extent })?;
                self.copy(
                    self.value(*right),
                    y.skip(left.width),
                    Extent { width: right.width, ..extent },
                )
            }
            Op::Select { logits } => self.select(*logits),
            Op::Transduce { x, transducer } => self.transduce(index, *x, transducer),
            Op::Store { x } => self.store(*x),
            Op::Output { x } => {
                let results = floats(self.workspace.results.address(), x.width);
                let place = results.skip(self.results.start_of(index));
                self.copy(self.value(*x), place, self.extent(x.rows, x.width))
            }
        }
    }

    /// Where the result of a node lies.
    fn result(&self, node: usize) -> Matrix {
        Matrix {
            address: self.workspace.arena.address().plus(self.plan.range(node).start),
            stride: Matrix::padded(self.program.graph.nodes()[node].width),
            precision: self.program.precisions[node],
        }
    }

    fn value(&self, value: Value) -> Matrix {
        self.result(value.node).skip(value.offset)
    }

    /// That of a weight in floats, or null.
    fn address(&self, weight: Option<&Weight>) -> Result<Address> {
        weight.map_or(Ok(Address::NULL), |weight| Ok(self.weights.get(weight)?.address))
    }

    fn extent(&self, rows: Rows, width: usize) -> Extent {
        Extent { rows: self.layout.rows(rows), width }
    }

    fn table(&self, table: &Table) -> Address {
        self.workspace.tables.address().plus(self.tables.find(table).offset)
    }

    fn lists(&self) -> Address {
        self.workspace.tables.address().plus(self.tables.lists())
    }

    /// Memory for the current node alone.
    fn scratch(&mut self, bytes: usize) -> Result<Address> {
        self.workspace.scratch.reserve(self.heap, bytes)
    }

    fn launch(&self, kernel: Kernel, grid: Grid, arguments: &[&dyn Argument]) -> Result<()> {
        self.heap.platform().launch(kernel, grid, &Arguments::of(kernel, arguments))
    }

    /// Launches a thread for each cell of `extent`, which becomes the last argument.
    fn launch_cells(&self, kernel: Kernel, extent: Extent, others: &[&dyn Argument]) -> Result<()> {
        self.launch_per_cell(kernel, extent, 1, others)
    }

    /// The same with several `threads` for each cell.
    fn launch_per_cell(
        &self,
        kernel: Kernel,
        extent: Extent,
        threads: usize,
        others: &[&dyn Argument],
    ) -> Result<()> {
        const CELL_THREADS: usize = 256;
        let cells = extent.rows * extent.width.div_ceil(OCTET);
        ensure_request!(cells * threads <= MAX_INDEX, "the batch is too large for a GPU; split it");
        let grid = Grid::new([(cells * threads).div_ceil(CELL_THREADS), 1, 1], CELL_THREADS);
        self.launch(kernel, grid, &[others, &[&extent.rows, &extent.width]].concat())
    }
}

fn floats(address: Address, stride: usize) -> Matrix {
    Matrix { address, stride, precision: Precision::F32 }
}
