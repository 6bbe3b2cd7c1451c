//! Launches the kernels of a matmul.

use latimer_engine_core::Result;
use latimer_engine_core::graph::{Epilogue, Op, Value, Weight};

use super::arguments::Struct;
use super::epilogue::Sink;
use super::method::{Method, PIPELINED, Patch};
use super::norm::DeferredEpilogue;
use super::{Enqueue, Extent};
use crate::kernels::{Kernel, OCTET, WIDEST_WAVE, is_in_octets};
use crate::launch_limit::slices;
use crate::memory::{Format, Stored};
use crate::platform::{Address, Grid, Matmul, Matrix};
use crate::precision::Precision;
use crate::program::{Fusion, Table};

// As in the kernels.
const GEMV_OUTPUTS: usize = 4;
const GEMV_MAX_THREADS: usize = 512;
const SPLIT_THREADS: usize = 256;
const PANEL_THREADS: usize = 256;

/// What only a split GEMM is told.
struct Split {
    weight: Stored,
    /// Null, or where each part's sums go.
    parts: Address,
    part_inputs: usize,
    /// Whether the kernel before has read x too, which is therefore complete.
    has_old_x: bool,
}

impl Enqueue<'_> {
    /// Queues the linear layer at `node`, and its [`Fusion`].
    pub(super) fn linear(
        &mut self,
        node: usize,
        x: Value,
        weight: &Weight,
        epilogue: &Epilogue,
    ) -> Result<()> {
        let (program, stored) = (self.program, self.weights.stored(weight)?);
        let mut matmul = Matmul {
            x: self.value(x),
            weight: stored.matrix,
            y: self.result(node),
            rows: self.layout.rows(x.rows),
            inputs: weight.cols,
            outputs: weight.rows,
            groups: 1,
        };
        let mut sink = self.sink(matmul.y, epilogue)?;
        if let Some(Fusion::KvWrite { cache, layer, first }) = program.fusions[node] {
            let layer = program.layer(cache, layer);
            sink = sink.caching(self.table(&Table::Entries(cache, x.rows)), layer, first);
        }
        let first_launch = matmul.slice(0..self.rows_per_launch(&matmul));
        let usual =
            Method::of_linear(self.heap.platform(), &first_launch, is_in_octets(x), stored.format);
        if stored.format != Format::Reals && !matches!(usual, Method::Split(_)) {
            matmul.weight = self.dequantise(&matmul, &stored)?;
        }
        let method = self.tuned(usual, &matmul, &sink)?;

        let follows_its_like =
            matches!(program.graph.nodes()[node - 1].op, Op::Linear { x: same, .. } if same == x);
        let split = Split {
            weight: stored,
            parts: Address::NULL,
            part_inputs: matmul.inputs,
            has_old_x: follows_its_like,
        };
        let Some(Fusion::Norm(sums, norm)) = &program.fusions[node] else {
            return self.complete(method, &matmul, &sink, &split);
        };
        let unfinished = DeferredEpilogue {
            count: 1,
            bias: self.address(epilogue.bias.as_ref())?,
            residual: epilogue.residual.map(|residual| self.value(residual)),
            ..DeferredEpilogue::default()
        };
        let deferred = self.begin(method, &matmul, &sink, split, unfinished)?;
        self.norm(*sums, norm, self.result(node + 1), deferred)
    }

    /// A matmul of any size and alignment.
    pub(super) fn multiply(&self, matmul: &Matmul, sink: &Sink) -> Result<()> {
        self.multiply_by(Method::of_any(self.heap.platform(), matmul), matmul, sink)
    }

    /// `method` must take a weight in floats.
    pub(super) fn multiply_by(&self, method: Method, matmul: &Matmul, sink: &Sink) -> Result<()> {
        self.in_slices(matmul, sink, |slice, sink| match method {
            Method::Gemv(kernel) => self.gemv(kernel, slice, sink),
            Method::Tiles(tile) => self.gemm_tiled(tile, slice, sink),
            Method::Blas(padded) => {
                // A slice has no spare rows after it.
                let rows = if slice.rows == matmul.rows { padded } else { slice.rows };
                self.heap.platform().multiply(&Matmul { rows, ..*slice })?;
                let extent = Extent { rows: slice.rows, width: slice.groups * slice.outputs };
                self.finish_matmul(sink, extent)
            }
            Method::Split(_) => unreachable!("it takes a stored weight"),
        })
    }

    pub(super) fn rows_per_launch(&self, matmul: &Matmul) -> usize {
        let &Matmul { rows, inputs, outputs, groups, .. } = matmul;
        self.program.launch_limit.per_launch(rows, inputs * outputs * groups)
    }

    fn in_slices(
        &self,
        matmul: &Matmul,
        sink: &Sink,
        launch: impl Fn(&Matmul, &Sink) -> Result<()>,
    ) -> Result<()> {
        slices(matmul.rows, self.rows_per_launch(matmul))
            .try_for_each(|rows| launch(&matmul.slice(rows.clone()), &sink.skip_rows(rows.start)))
    }

    /// Dequantises the matmul's weight into the node's scratch memory.
    fn dequantise(&mut self, matmul: &Matmul, weight: &Stored) -> Result<Matrix> {
        let &Matmul { x, inputs, outputs, .. } = matmul;
        let stride = Matrix::padded(inputs);
        let numbers =
            Matrix { address: self.scratch(outputs * stride * x.precision.size())?, stride, ..x };
        let extent = Extent { rows: outputs, width: stride };
        self.launch_cells(
            Kernel::Dequantise,
            extent,
            &[weight, &numbers, &Address::NULL, &1.0f32],
        )?;
        Ok(numbers)
    }

    /// Launches a matmul that a norm follows. Returns what is left for the norm's kernel to finish.
    fn begin(
        &mut self,
        method: Method,
        matmul: &Matmul,
        sink: &Sink,
        split: Split,
        unfinished: DeferredEpilogue,
    ) -> Result<DeferredEpilogue> {
        let is_one_launch = self.rows_per_launch(matmul) == matmul.rows;
        match method {
            Method::Blas(rows) if is_one_launch => {
                self.heap.platform().multiply(&Matmul { rows, ..*matmul }).map(|()| unfinished)
            }
            Method::Split(patch) if is_one_launch => {
                let part_inputs = patch.part_inputs(&self.heap.platform().card, matmul);
                let (count, part_stride) =
                    (matmul.inputs.div_ceil(part_inputs), matmul.rows * matmul.outputs);
                let parts = self.scratch(count * part_stride * size_of::<f32>())?;
                self.gemm_split(patch, matmul, sink, &Split { parts, part_inputs, ..split })?;
                Ok(DeferredEpilogue { parts, count, part_stride, ..unfinished })
            }
            _ => self.complete(method, matmul, sink, &split).map(|()| DeferredEpilogue::default()),
        }
    }

    /// Launches a matmul and its epilogue.
    fn complete(&self, method: Method, matmul: &Matmul, sink: &Sink, split: &Split) -> Result<()> {
        let Method::Split(patch) = method else { return self.multiply_by(method, matmul, sink) };
        self.in_slices(matmul, sink, |slice, sink| self.gemm_split(patch, slice, sink, split))
    }

    fn gemv(&self, kernel: Kernel, matmul: &Matmul, sink: &Sink) -> Result<()> {
        let Matmul { x, weight, rows, inputs, outputs, .. } = *matmul;
        let octets = inputs / OCTET;
        let rounds = octets.div_ceil(GEMV_MAX_THREADS);
        let threads = octets.div_ceil(rounds).next_multiple_of(WIDEST_WAVE);
        self.launch(
            kernel,
            Grid::new([outputs.div_ceil(GEMV_OUTPUTS), 1, 1], threads),
            &[&Struct(&[&x, &weight, sink, &rows, &inputs, &outputs, &threads])],
        )
    }

    fn gemm_split(&self, patch: Patch, matmul: &Matmul, sink: &Sink, split: &Split) -> Result<()> {
        let (Matmul { x, rows, inputs, outputs, .. }, [down, across]) =
            (*matmul, patch.grid(matmul));
        let Split { weight, parts, part_inputs, has_old_x } = split;
        self.launch(
            patch.kernel(*part_inputs),
            Grid::new([down, across, inputs.div_ceil(*part_inputs)], SPLIT_THREADS),
            &[&Struct(&[
                &x,
                weight,
                sink,
                parts,
                &rows,
                &inputs,
                &outputs,
                part_inputs,
                has_old_x,
            ])],
        )
    }

    fn gemm_tiled(&self, tile: Patch, matmul: &Matmul, sink: &Sink) -> Result<()> {
        let Matmul { x, weight, rows, inputs, outputs, groups, .. } = *matmul;
        // As `PIPELINED_THREADS`.
        let reads_ahead =
            self.heap.platform().card.has_async_copies && x.precision != Precision::F32;
        let threads = match PIPELINED.contains(&tile) {
            true => tile.2 * if reads_ahead { 1 } else { 2 },
            false => PANEL_THREADS,
        };
        self.launch(
            tile.0,
            Grid::new([tile.grid(matmul).iter().product(), groups, 1], threads),
            &[&Struct(&[&x, &weight, sink, &rows, &inputs, &outputs])],
        )
    }
}
